package pace

import (
	"sync/atomic"

	"github.com/pace/pace/internal/model"
)

type verdict uint8

const (
	undecided verdict = iota // take the lock and ask the line
	granted
	refused
)

// swap decides a call with one clock read and one compare-and-swap, or with no
// write at all if it is refused. It returns the word that a grant left behind.
func (c *clock) swap(frame *model.Frame, word *atomic.Int64, n int64) (charged, now int64, _ verdict) {
	if !frame.Counts(n) {
		return 0, 0, undecided
	}
	for {
		// The word is read before the clock. A refusal at that later time is then
		// also right for the moment of the read, however long this goroutine
		// stalls, and a grant stands only if the word is still the same.
		seen := word.Load()
		if seen >= model.Reserved {
			return 0, 0, undecided
		}
		if now = c.now(); !frame.Covers(now) {
			return 0, 0, undecided
		}
		charged, ok := frame.Try(seen, n, now)
		if !ok {
			return seen, now, refused
		}
		if word.CompareAndSwap(seen, charged) {
			return charged, now, granted
		}
	}
}
