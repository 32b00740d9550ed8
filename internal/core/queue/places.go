package queue

import (
	"errors"
	"time"

	"github.com/pace/pace/internal/core/model"
)

// ErrNoPlace is the cause of a refusal while the line is Full.
var ErrNoPlace = errors.New("too many calls are in flight (MaxInFlight)")

// PlaceRetry is the least RetryAfter of such a refusal. Nobody knows when a place
// will be free, but a caller that sleeps for RetryAfter in a loop must not spin.
const PlaceRetry = int64(100 * time.Millisecond)

// InFlight returns how many places are in use.
func (l *Line) InFlight() int { return l.inFlight }

// Full reports whether every place is in use, so that no call can pass.
func (l *Line) Full() bool { return l.MaxInFlight > 0 && l.inFlight >= l.MaxInFlight }

// Occupy gives a place to the call that has just passed.
func (l *Line) Occupy() { l.inFlight++ }

// Release frees a place.
func (l *Line) Release(now int64) {
	l.inFlight = max(l.inFlight-1, 0) // a copy of a Grant can release it again
	l.Advance(now)
}

// SwapInFlight sets how many places are in use, for an owner that keeps the count
// while the line is otherwise Plain. It returns the count before.
func (l *Line) SwapInFlight(n int) (old int) {
	old, l.inFlight = l.inFlight, n
	return old
}

// RetryAfter returns what to tell a refused call whose permits are due at due.
func (l *Line) RetryAfter(due, now int64) int64 {
	if l.Full() {
		return max(model.Until(due, now), PlaceRetry)
	}
	return model.Until(due, now)
}
