// Package sleeper is how a goroutine waits in a line. No goroutine of ours serves
// a line: it sets the alarm of its first waiter, who then wakes to serve it.
package sleeper

import (
	"context"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// Sleeper is a Waiter and the [queue.Caller] that sleeps on its behalf.
type Sleeper struct {
	queue.Waiter
	ctx      context.Context
	timer    *time.Timer
	finished chan struct{}
}

// New returns a waiter for n permits, who has gone once ctx is done.
func New(ctx context.Context, n, deadline int64) *Sleeper {
	s := Untimed(ctx, n)
	s.Deadline, s.timer = deadline, time.NewTimer(model.Never)
	s.timer.Stop()
	return s
}

// Untimed is New for a waiter that has no deadline, and whose Alarm is never set.
func Untimed(ctx context.Context, n int64) *Sleeper {
	s := &Sleeper{ctx: ctx, finished: make(chan struct{})}
	s.Waiter = queue.Waiter{Caller: s, Permits: n, Deadline: model.Never}
	return s
}

// Alarm makes Sleep call wake in d nanoseconds, in place of any time set before.
func (s *Sleeper) Alarm(d int64) {
	if d == model.Never {
		s.timer.Stop()
	} else {
		s.timer.Reset(time.Duration(d))
	}
}

// Finished ends Sleep.
func (s *Sleeper) Finished() { close(s.finished) }

// Gone reports whether the context is done.
func (s *Sleeper) Gone() bool { return s.ctx.Err() != nil }

// Sleep returns once the waiter has its Outcome. At each alarm, and when the
// context is done, it calls wake, which must lock the line and tell it so. Only the
// line ends a wait, under its lock, so a grant and a cancellation cannot both win.
func (s *Sleeper) Sleep(wake func()) {
	var alarm <-chan time.Time
	if s.timer != nil {
		defer s.timer.Stop()
		alarm = s.timer.C
	}
	gone := s.ctx.Done()
	for {
		select {
		case <-s.finished:
			return
		case <-alarm:
		case <-gone:
			gone = nil // a line that cannot end the wait at once must not be asked in a loop
		}
		wake()
	}
}
