package paceio

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
)

const (
	// pieceTime is the time that a whole piece is worth, as in [pace.Grant].
	pieceTime = 100 * time.Millisecond
	// A wait is suspect at twice the usual: a piece's time alone, a second in a line.
	patienceAlone, patienceInLine = 2 * pieceTime, 2 * time.Second
	// firstTurns are enough for a TLS handshake among 1,000 streams.
	firstTurns = 8
)

// turns asks a limiter for the permits of one stream, in the size that its last
// grant named. The limiter names less the longer its line is, so nobody stalls.
type turns struct {
	limiter pace.Acquirer
	bounds
	size     int // of the next turn; 0 before the first grant
	taken    int // turns so far, up to firstTurns
	patience time.Duration
	inLineAt time.Time // when others last waited too; zero for a stream that is alone

	last pace.Grant
	tab  pace.Grant // of no permits, to settle with bytes that could not wait
}

func (t *turns) alone() bool { return t.inLineAt.IsZero() }

// begin learns the size of the first turn.
func (t *turns) begin(ctx context.Context) (err error) {
	if t.size == 0 {
		err = t.ask(ctx, 0, pace.Forever)
		t.tab = t.last
	}
	return err
}

// acquire waits for want permits or a turn, whichever is less, and returns how many
// last has granted. If the limit has fallen, the size is stale: the grant names a far
// smaller one, or the call fails. It is then made again.
func (t *turns) acquire(ctx context.Context, want int) (int, error) {
	if err := t.begin(ctx); err != nil {
		return 0, err
	}
	if !t.alone() {
		runtime.Gosched() // a Window serves its whole line at once: share what it has left
	}
	for maxWait := t.patience; ; {
		n := min(want, t.size)
		err := t.ask(ctx, n, maxWait)
		if err == nil && (n <= t.size || n/2 <= t.wholePiece()) {
			t.taken = min(t.taken+1, firstTurns)
			return n, nil
		}
		refusal, refused := errors.AsType[*pace.RefusedError](err)
		if err == nil {
			_ = t.last.Cancel(context.WithoutCancel(ctx)) // failing only makes the limit stricter
		} else if refused && maxWait != pace.Forever || errors.Is(err, pace.ErrTooLarge) && n > 1 {
			err = t.ask(ctx, 0, pace.Forever)
		}
		switch {
		case err != nil:
			return 0, err
		case t.size < n:
			maxWait = t.patience
		case refused: // the size is right, and the wait is just long
			maxWait = max(twice(maxWait), refusal.RetryAfter)
		default: // the limiter, or a link of it, does not say what it can grant
			t.size, t.maxPiece = n/2, n/2
		}
	}
}

// ask calls the limiter, keeps the grant in last, and sizes the next turn by it.
func (t *turns) ask(ctx context.Context, n int, maxWait time.Duration) (err error) {
	if t.last, err = t.limiter.AcquireWithin(ctx, n, maxWait); err != nil {
		return endOr(ctx, err)
	}
	// Under MaxInFlight, a place held while bytes move could jam the stream's
	// other direction, or a paced stream beneath it.
	t.last.Done()
	piece, patience := t.last.Piece, patienceAlone
	if piece <= 0 {
		piece = t.wholePiece()
	}
	longLine := t.last.Waited > 0 && piece < t.wholePiece()/2 // any Acquirer can tell this
	if longLine {
		patience = patienceInLine
	}
	switch {
	case bridge.InLine(&t.last):
		t.inLineAt, patience = time.Now(), patienceInLine
		if longLine && t.taken == firstTurns {
			piece = (piece + 1) / 2 // leave newcomers twice as much
		}
	case !t.alone() && time.Since(t.inLineAt) < pieceTime: // those just served will be back
		t.size = min(t.size, piece)
		return nil
	default:
		t.inLineAt = time.Time{}
	}
	t.size, t.patience = min(piece, t.maxPiece), max(patience, twice(t.last.Waited))
	return nil
}

// wholePiece returns a piece of the last grant's Rate, if it has one.
func (t *turns) wholePiece() int {
	rate := t.last.Rate
	if rate.Period() <= 0 {
		return t.blindPiece
	}
	return int(max(1, min(rate.Permits()*float64(pieceTime)/float64(rate.Period()), math.MaxInt32)))
}

// owe charges n bytes as debt. Only the first call acts.
func (t *turns) owe(ctx context.Context, n int) {
	_ = t.tab.Settle(context.WithoutCancel(ctx), n) // the stream has an error of its own to report
}

// twice returns 2d, or Forever.
func twice(d time.Duration) time.Duration { return d + min(d, pace.Forever-d) }
