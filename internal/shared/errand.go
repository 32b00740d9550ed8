package shared

import (
	"context"
	"errors"
	"time"
)

// brief is how long a caller who has no time left still waits for its change to
// reach the store, in case the process is about to exit.
const brief = 50 * time.Millisecond

// An errand is a step that is not a waiter's. One with no verb only waits for the
// next visit.
type errand struct {
	Step
	view  *View    // if the answer depends on the limit
	frees *holding // whose work has ended

	arrived   int64
	abandoned bool
	done      chan struct{} // nil if nobody waits for it
	limit     *Limit
	summary   Summary
	err       error
}

func (e *errand) question() bool { return e.Verb == Status || e.Verb == Usage }

// needless reports whether sending e would serve nobody. Corrections and pauses
// matter to others, even after their caller has left.
func (e *errand) needless() bool { return e.abandoned && (e.view != nil || e.Verb == 0) }

func (e *errand) finish(err error) {
	if e.err = err; e.done != nil {
		close(e.done)
	}
}

// run has the key's line run an errand, and waits for it.
func (k Key) run(ctx context.Context, e *errand) error {
	l := k.lock()
	if e.frees != nil {
		l.free(e.frees)
	}
	if ctx.Err() != nil {
		return l.runBriefly(e)
	}
	return l.run(ctx, e)
}

// run unlocks the line, and returns once e is done or ctx is.
func (l *line) run(ctx context.Context, e *errand) error {
	e.done = make(chan struct{})
	l.add(e)
	l.unlock()
	select {
	case <-e.done:
		return e.err
	case <-ctx.Done():
	}
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	e.abandoned = true
	return l.client.interrupted(ctx)
}

func (l *line) runBriefly(e *errand) error {
	ctx, stop := context.WithTimeout(context.Background(), brief)
	defer stop()
	return l.run(ctx, e)
}

// flush unlocks the line, and gives it a moment to tell the store of a place or a
// ticket that it no longer needs. If that fails they soon lapse.
func (l *line) flush() { _ = l.runBriefly(&errand{}) }

// add queues an errand for the next visit.
func (l *line) add(e *errand) {
	e.arrived, l.wanted = l.client.now(), true
	if e.question() {
		l.endLease() // so that the answer counts only what was used
		l.questions = append(l.questions, e)
		return
	}
	switch e.Verb {
	case Overrun, Pause, Reset:
		l.change()
	case Refund:
		l.forgetRefusal()
	}
	l.changes = append(l.changes, e)
}

func (l *line) hasErrands() bool { return len(l.changes)+len(l.questions) > 0 }

// interrupted is the error of a call whose context ended before the store answered.
func (c *Client) interrupted(ctx context.Context) error {
	if err := ctx.Err(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return c.Unanswered(ctx.Err())
}
