package paceio

import "fmt"

const (
	// defaultMaxPiece keeps even an unlimited stream asking, so that a new limit
	// takes hold in the middle of a large call.
	defaultMaxPiece = 1 << 20
	// defaultBlindPiece is for an Acquirer that tells neither Piece nor Rate.
	defaultBlindPiece = 4 << 10
)

// An Option sets a bound of a paced stream. None is needed for even pieces.
type Option func(*bounds)

type bounds struct{ maxPiece, blindPiece int }

func boundsOf(opts []Option) bounds {
	b := bounds{defaultMaxPiece, defaultBlindPiece}
	for _, opt := range opts {
		opt(&b)
	}
	return b
}

// MaxPiece bounds a piece at n bytes, where the limit would allow more. The
// default is 1 MiB, or 4 KiB with an Acquirer whose grants tell neither their
// Piece nor their Rate. It panics if n is less than 1.
func MaxPiece(n int) Option {
	if n < 1 {
		panic(fmt.Errorf("paceio: MaxPiece must be 1 or more, not %d", n))
	}
	return func(b *bounds) { b.maxPiece, b.blindPiece = n, n }
}
