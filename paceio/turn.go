package paceio

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/queue"
)

// A limiter serves calls in order, so 1,000 streams that each asked for a piece
// would each wait 100 s. A stream therefore asks for a turn: a piece while the
// line is short, and less the longer it is.
//
//	wait      0.2 s   0.3 s   0.5 s   0.9 s   1.2 s
//	turn      1       1/2     1/8     1/128   1/1024   of a piece
//	streams   2       6       40      1,150   12,000   make such a wait
//
// It learns the wait before it joins: it asks with a maxWait of shortLine, and a
// refusal's RetryAfter tells it. Streams know nothing of each other, but all see
// the same line, so all take the same turn, in one process or in many.
const (
	// pieceTime is the time that a piece is worth, as in [pace.Grant].
	pieceTime = 100 * time.Millisecond
	// shortLine is twice what a lone stream waits, so it is never refused.
	shortLine = 2 * pieceTime
	// halving is how much more wait halves a turn. Less would make turns tiny and
	// many, for the same rate; more would lengthen the silences.
	halving = 100 * time.Millisecond
	// memory is for how many turns a stream assumes that others are still there.
	// A turn needs 20 to double from a byte to a megabyte; a stream that is left
	// alone should soon stop yielding.
	memory = 32
	// A stream's first turns are larger, as a TLS handshake waits in line for each
	// of its few steps. A crowd of newcomers lengthens the line by two halvings.
	firstTurns, firstBoost = 4, 4
)

// turns asks a limiter for the permits of one stream.
type turns struct {
	limiter pace.Acquirer
	bounds
	piece   int // as the last grant named it; 0 before begin
	turn    int // the most to ask for at once
	taken   int // turns so far, up to firstTurns
	company int // counts down from memory, since others were last seen

	last pace.Grant
	// tab is the first grant, kept to settle with bytes that could not wait.
	tab        *pace.Grant
	tabPermits int
}

// begin learns the piece before the first turn.
func (t *turns) begin(ctx context.Context) (err error) {
	if t.piece == 0 {
		err = t.probe(ctx, shortLine)
		t.turn = t.piece
	}
	return err
}

// acquire waits for want permits or a turn, whichever is less, and returns how
// many last has granted. It follows begin.
func (t *turns) acquire(ctx context.Context, want int) (int, error) {
	if t.company == 0 {
		t.turn = t.piece
	} else {
		// A Window serves a whole line at one instant, and the streams then race
		// for what is left. To share that too, they yield, and grow step by step.
		runtime.Gosched()
		t.turn += min(t.turn, t.piece-t.turn)
		t.company--
	}
	for maxWait := shortLine; ; {
		if t.piece == 1 {
			maxWait = pace.Forever // there is nothing smaller to ask for
		}
		n := min(want, t.turn)
		err := t.ask(ctx, n, maxWait)
		if err == nil && n <= t.piece {
			t.taken = min(t.taken+1, firstTurns)
			if t.last.Waited > shortLine && t.last.Remaining == 0 {
				t.company = memory // the first in line learns so of those behind it
			}
			return n, nil
		}
		refusal, refused := errors.AsType[*pace.RefusedError](err)
		switch {
		case err == nil:
			// A piece of a higher rate would leave a long debt. A refund that
			// fails only makes the limit stricter.
			_ = t.last.Cancel(context.WithoutCancel(ctx))
		case errors.Is(err, pace.ErrTooLarge) && n > 1:
			if err = t.ask(ctx, 0, pace.Forever); err == nil && t.piece >= n {
				// The limiter, or a link of it, does not say what it can grant.
				t.piece, t.turn, t.maxPiece = n/2, n/2, n/2
			}
		case refused && maxWait != pace.Forever:
			maxWait, err = t.resize(ctx, refusal, max(refusal.RetryAfter, maxWait))
		}
		if err != nil {
			return 0, err
		}
	}
}

// resize fits a turn to the wait for which it was refused, and returns the next
// maxWait. That is little more, so that the turn is refused again if a crowd gets
// in first or the limit is lowered.
func (t *turns) resize(ctx context.Context, refusal *pace.RefusedError, wait time.Duration) (maxWait time.Duration, err error) {
	if refusal.Cause != nil && !errors.Is(refusal.Cause, queue.ErrNoPlace) || wait > pace.Forever/2 {
		return pace.Forever, nil // no size helps; if this is refused too, the stream fails
	}
	if piece := t.piece; pieceOf(refusal.Rate, piece) < piece {
		// The piece is not of this rate. Either the limit has been lowered, or this
		// is a PerCall part, under which smaller turns would only move less.
		if err = t.ask(ctx, 0, pace.Forever); t.piece < piece {
			return shortLine, err
		}
		t.turn = t.piece
	} else {
		// With nobody ahead the wait is the stream's own, as for a Window that it
		// has used up, and a smaller turn would not shorten it.
		if t.company == 0 {
			err = t.probe(ctx, 0)
		}
		if t.company > 0 {
			t.turn = max(1, int(min(float64(t.turn), t.share(wait)*float64(t.piece))))
		}
	}
	// Growing by a share soon outlasts a limiter whose forecasts fall short.
	return wait + max(wait/4, shortLine), err
}

// share returns the part of a piece that suits a wait.
func (t *turns) share(wait time.Duration) float64 {
	share := math.Exp2(-float64(wait-shortLine) / float64(halving))
	if t.taken < firstTurns {
		share *= firstBoost
	}
	return share
}

// probe looks for company with a call for no permits, which waits only for those
// ahead.
func (t *turns) probe(ctx context.Context, maxWait time.Duration) error {
	err := t.ask(ctx, 0, maxWait)
	refusal, refused := errors.AsType[*pace.RefusedError](err)
	if !refused {
		return err
	}
	if t.company = memory; t.piece == 0 { // a guess spares a newcomer a wait in line
		t.learn(0, refusal.Rate)
	}
	return nil
}

// ask calls the limiter, and keeps the grant in last.
func (t *turns) ask(ctx context.Context, n int, maxWait time.Duration) (err error) {
	if t.last, err = t.limiter.AcquireWithin(ctx, n, maxWait); err != nil {
		return err
	}
	// Under MaxInFlight, a place held while bytes move could jam the stream's
	// other direction, or a paced stream beneath it.
	t.last.Done()
	if t.tab == nil {
		t.tab, t.tabPermits = new(t.last), n
	}
	t.learn(t.last.Piece, t.last.Rate)
	return nil
}

func (t *turns) learn(piece int, rate pace.Rate) {
	if piece <= 0 {
		piece = pieceOf(rate, t.blindPiece)
	}
	t.piece = min(piece, t.maxPiece)
	t.turn = min(t.turn, t.piece)
}

// pieceOf returns a piece of rate, or blind for the zero Rate.
func pieceOf(rate pace.Rate, blind int) int {
	if rate.Period() <= 0 {
		return blind
	}
	return max(1, bytesIn(pieceTime, rate))
}

// bytesIn returns how many bytes rate lets through in d.
func bytesIn(d time.Duration, rate pace.Rate) int {
	return int(min(rate.Permits()*float64(d)/float64(max(rate.Period(), 1)), math.MaxInt32))
}
