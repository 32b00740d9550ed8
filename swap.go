package pace

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

type verdict uint8

const (
	undecided verdict = iota // take the lock and ask the line
	granted
	refused
)

// swapper decides calls on states that fit one word, without a lock.
type swapper struct {
	clock
	contended atomic.Bool // a swap has been lost since the last refusal
}

// swap decides a call with one clock read and one compare-and-swap, or with no
// write at all if it is refused. It returns the word as the call left it.
//
// A grant stands only if the word is unchanged, so it may read the clock first,
// which in a crowd loses far fewer swaps. A refusal must read the word first:
// after a stall, others' later grants would look like debt at the old time.
func (s *swapper) swap(frame *model.Frame, word *atomic.Int64, n int64) (left, now int64, _ verdict) {
	if !frame.Counts(n) {
		if frame.Free() && n >= 0 && word.Load() < model.Reserved {
			return 0, 0, granted // with no limit and no pause, the time does not matter
		}
		return 0, 0, undecided
	}
	for {
		var seen int64
		contended := s.contended.Load()
		if contended {
			now = s.now()
			seen = word.Load()
		} else if seen = word.Load(); seen < model.Reserved {
			now = s.now()
		}
		if seen >= model.Reserved || !frame.Covers(now) {
			return 0, 0, undecided
		}
		switch charged, ok := frame.Try(seen, n, now); {
		case ok && word.CompareAndSwap(seen, charged):
			return charged, now, granted
		case !ok && !contended:
			return seen, now, refused
		case ok != contended:
			s.contended.Store(ok)
		}
	}
}

// fillFromWord makes g the grant of n permits that swap has just made.
func (g *Grant) fillFromWord(by issuer, key uint64, packing *queue.Packing, word, n, now int64) {
	g.issuer, g.key, g.receipt.Era = by, key, packing.Era
	packing.Frame.Record(&g.receipt.Receipt, word, n, now)
	g.describe(packing.Frame.Room(word, now), packing.Rule.Piece)
}

// tooLate returns the refusal for a call that swap found short of permits, or
// nil if it may wait for them.
func tooLate(ctx context.Context, frame *model.Frame, word, n int64, maxWait time.Duration, now int64) error {
	wait := frame.Wait(word, n, now)
	if deadline, cause := deadlineOf(ctx, maxWait, now); model.After(now, wait) > deadline {
		return refusal(wait, frame.Room(word, now), cause)
	}
	return nil
}
