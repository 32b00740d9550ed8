package paceio

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/pace/pace"
)

// deadline turns a connection's deadline, which may move while a call waits,
// into contexts that end when it passes.
type deadline struct {
	parent context.Context

	mu     sync.Mutex
	ctx    context.Context
	expire context.CancelCauseFunc
	at     time.Time
	timer  *time.Timer
}

func newDeadline(parent context.Context) *deadline {
	d := &deadline{parent: parent}
	d.ctx, d.expire = context.WithCancelCause(parent)
	d.timer = time.AfterFunc(pace.Forever, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.check() // the deadline may have moved since the timer fired
	})
	d.timer.Stop()
	return d
}

// context returns a context that ends with the parent, or else with the cause
// os.ErrDeadlineExceeded.
func (d *deadline) context() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ctx
}

// set moves the deadline; the zero Time removes it.
func (d *deadline) set(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		d.ctx, d.expire = context.WithCancelCause(d.parent)
	}
	d.at = at
	d.check()
}

func (d *deadline) check() {
	if d.at.IsZero() || d.parent.Err() != nil {
		d.timer.Stop()
	} else if left := time.Until(d.at); left > 0 {
		d.timer.Reset(left)
	} else {
		d.expire(os.ErrDeadlineExceeded)
	}
}
