package pace

import (
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/roster"
)

// front is the waiters of a Fair whose turn has come, and who are asking its
// limiter. The limiter serves in order of arrival, so the fewer they are, the
// fairer. In memory one is enough: the head.
//
// If each call is a round trip, one at a time would leave permits unused. So the
// front widens while the limiter has permits ready, and narrows while it makes calls
// wait. Only the head may wait there for long; the others go back to the roster.
type front struct {
	head   *fairWaiter
	asking int           // the head and the others
	others float64       // how many may ask beside the head
	trip   time.Duration // how long the last grant took that did not wait
}

// shortestTrip is slower than a call in memory, and faster than one over a socket.
const shortestTrip = 20 * time.Microsecond

func (f *front) open() bool { return float64(f.asking) <= f.others }

func (f *front) enter(w *fairWaiter) {
	if f.asking++; f.head == nil {
		f.head = w
	}
}

func (f *front) leave(w *fairWaiter) {
	if f.asking--; f.head == w {
		f.head = nil
	}
	w.recalled, w.cancel = false, nil
}

// maxWait returns how long w may wait at the limiter, of the time that it has left.
func (f *front) maxWait(w *fairWaiter, left time.Duration) time.Duration {
	if w == f.head {
		return left
	}
	return min(left, 2*f.usefulWait())
}

// usefulWait is the wait at the limiter that keeps it busy: a trip to learn when
// permits are due and one to fetch them, with timers that are late.
func (f *front) usefulWait() time.Duration { return 2*f.trip + time.Duration(model.Lateness)/2 }

func (f *front) granted(took, waited time.Duration) {
	switch {
	case waited == 0 && took < shortestTrip:
		f.others = 0
	case waited == 0:
		f.trip, f.others = took, min(f.others, float64(f.asking))+1
	case took > f.usefulWait():
		// Once all have come back, the front is just wide enough for that wait.
		f.narrow(1 - float64(f.usefulWait())/float64(took))
	}
}

func (f *front) narrow(by float64) { f.others = max(min(f.others, float64(f.asking+1))-by, 0) }

// rival returns the head's call if that could be recalled, or nil.
func (f *front) rival() *roster.Call[*fairWaiter] {
	if f.head == nil || f.others >= 1 {
		return nil
	}
	return &f.head.call
}

// recall ends the head's wait at the limiter, for a call that should go before it.
// The head was picked at the instant of the last grant, so without this a key that
// makes its calls one at a time could never have two turns in a row.
func (f *front) recall() {
	if f.head.recalled = true; f.head.cancel != nil {
		f.head.cancel()
	}
}
