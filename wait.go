package pace

import (
	"context"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// waiter is a goroutine asleep in a line. No goroutine of ours serves the line:
// the first waiter's timer is set for its due time, and whoever opens the line
// serves everyone who is due.
type waiter struct {
	queue.Waiter
	ctx      context.Context
	cause    error // of a refusal
	timer    *time.Timer
	finished chan struct{}
}

func newWaiter(ctx context.Context, n, deadline int64, cause error) *waiter {
	w := &waiter{ctx: ctx, cause: cause, timer: time.NewTimer(Forever), finished: make(chan struct{})}
	w.timer.Stop()
	w.Waiter = queue.Waiter{Caller: w, Permits: n, Deadline: deadline}
	return w
}

func (w *waiter) Alarm(d int64) {
	if d == model.Never {
		w.timer.Stop()
	} else {
		w.timer.Reset(time.Duration(d))
	}
}

func (w *waiter) Finished() { close(w.finished) }

func (w *waiter) Gone() bool { return w.ctx.Err() != nil }

// sleep returns nil once the waiter is granted. Only the line ends a wait, under
// its lock, so a grant and a cancellation cannot both win.
func (w *waiter) sleep(s store, key uint64) error {
	defer w.timer.Stop()
	for waiting := true; waiting; {
		select {
		case <-w.finished:
			return w.err()
		case <-w.timer.C:
		case <-w.ctx.Done():
		}
		line, now := s.open(key)
		line.Wake(&w.Waiter, now)
		waiting = w.Outcome == queue.Waiting
		s.close(key, line, now)
	}
	return w.err()
}

func (w *waiter) err() error {
	switch w.Outcome {
	case queue.Granted:
		return nil
	case queue.Late:
		return refusal(w.RetryAfter, w.Room, w.cause)
	case queue.TooLarge:
		return ErrTooLarge
	default:
		return w.ctx.Err()
	}
}
