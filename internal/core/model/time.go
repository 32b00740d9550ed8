package model

import (
	"math"
	"math/bits"
	"time"
)

const (
	// Never is the time at which sums of times saturate.
	Never = math.MaxInt64
	// Lateness is how late a timer may be without lowering the rate.
	Lateness = int64(10 * time.Millisecond)
)

// After returns t+d for d >= 0, or Never if either that or d is too large.
func After(t, d int64) int64 {
	if d == Never || t+d < t {
		return Never
	}
	return t + d
}

// Until returns the time from now to t, which for Never is the longest there is.
func Until(t, now int64) int64 {
	if t == Never {
		return Never
	}
	return t - now
}

// saturatingAdd returns a+b for numbers of 0 or more, or the largest there is.
func saturatingAdd(a, b int64) int64 { return int64(min(uint64(a)+uint64(b), math.MaxInt64)) }

// saturatingMul is the same for a*b.
func saturatingMul(a, b int64) int64 {
	over, product := bits.Mul64(uint64(a), uint64(b))
	if over != 0 {
		return math.MaxInt64
	}
	return int64(min(product, math.MaxInt64))
}

// A Wall tells what the wall clock reads, in Unix nanoseconds, at the model's
// time now. Only a Calendar asks, and not again for a millisecond. With none, the
// model's time is the wall clock's.
type Wall func(now int64) int64
