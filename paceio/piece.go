package paceio

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/pace/pace"
)

const (
	forever = time.Duration(math.MaxInt64)
	// pieceTime is the most of the rate that a piece holds.
	pieceTime = 100 * time.Millisecond
	// leastPatience covers the wait of a lone stream for one piece.
	leastPatience = 2 * pieceTime
)

// pieces asks a limiter for permits in pieces of the size that its last grant
// named. The limit may have changed since, which shows in one of three ways: a
// grant names another size, the piece is ErrTooLarge, or its wait is too long.
type pieces struct {
	limiter pace.Acquirer
	bounds
	size     int // 0 until the first probe
	patience time.Duration
	// tab is a grant of no permits, to settle with bytes that could not wait.
	tab pace.Grant
}

// probe learns the size of a piece, at no cost but a turn in the line.
func (p *pieces) probe(ctx context.Context) error {
	grant, err := p.limiter.AcquireWithin(ctx, 0, forever)
	if err == nil {
		p.tab = grant
		p.learn(&grant)
	}
	return err
}

func (p *pieces) learn(grant *pace.Grant) {
	size := grant.Piece
	p.patience = leastPatience + doubled(grant.Waited)
	if size <= 0 {
		size, p.patience = pieceOf(grant.Rate), forever
	}
	if size <= 0 {
		size = p.blindPiece
	}
	p.size = min(size, p.maxPiece)
}

// acquire waits for want permits or a piece, whichever is less, and returns how
// many it put in grant. It follows a probe.
func (p *pieces) acquire(ctx context.Context, want int, grant *pace.Grant) (n int, err error) {
	for {
		n = min(want, p.size)
		if *grant, err = p.limiter.AcquireWithin(ctx, n, p.patience); err != nil {
			if err = p.reconsider(ctx, n, err); err != nil {
				return 0, err
			}
			continue
		}
		if p.learn(grant); n <= p.size {
			return n, nil
		}
		// A refund that fails only makes the limit stricter.
		_ = grant.Cancel(context.WithoutCancel(ctx))
	}
}

// reconsider prepares to ask again after a call for n permits has failed, or
// returns the failure if that cannot help.
func (p *pieces) reconsider(ctx context.Context, n int, failure error) error {
	if errors.Is(failure, pace.ErrTooLarge) && n > 1 {
		if err := p.probe(ctx); err != nil || p.size < n {
			return err
		}
		// The limiter, or a link of it, does not say what it can grant.
		p.size, p.maxPiece = n/2, n/2
		return nil
	}
	refusal, refused := errors.AsType[*pace.RefusedError](failure)
	if !refused || refusal.Cause != nil || p.patience == forever {
		return failure
	}
	// Either the line is long, or the piece is one of a higher rate, for which
	// a Bucket might be saving up for hours.
	patience := max(p.patience, refusal.RetryAfter)
	if n > pieceOf(refusal.Rate) {
		if err := p.probe(ctx); err != nil || p.size < n {
			return err
		}
	}
	if p.patience = forever; patience < longestDoubled {
		p.patience = doubled(patience)
	}
	return nil
}

const longestDoubled = forever / 4

func doubled(d time.Duration) time.Duration { return 2 * min(d, longestDoubled) }

// pieceOf returns a piece of rate, or 0 for the zero Rate.
func pieceOf(rate pace.Rate) int {
	if rate.Period() <= 0 {
		return 0
	}
	return int(max(1, min(permitsIn(pieceTime, rate), math.MaxInt32)))
}

func permitsIn(d time.Duration, rate pace.Rate) float64 {
	return rate.Permits() * float64(d) / float64(max(rate.Period(), 1))
}
