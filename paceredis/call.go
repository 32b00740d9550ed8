package paceredis

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A call is a request on its way to Redis and back.
type call struct {
	request
	key    string
	terms  *terms
	posted time.Time
	lease  *lease

	// over is set by whichever comes first, the outcome or the caller's leaving,
	// so a grant is either used or given back.
	over   atomic.Bool
	done   chan struct{}
	answer answer
	err    error
}

func (l *link) newCall(key string, t *terms, r request) *call {
	now := time.Now()
	return &call{request: r, key: key, terms: t, posted: now, lease: l.leaseAt(now), done: make(chan struct{})}
}

// do returns a call's answer, unless ctx or the timeout ends first. A socket does
// not heed a cancellation, so it is left to another goroutine if one can come.
func (l *link) do(ctx context.Context, c *call) (answer, error) {
	if ctx.Done() == nil && c.lease.punctual != nil && l.entry.carryAlone(c) {
		return c.outcome()
	}
	l.entry.submit(c)
	err := l.errTimeout
	select {
	case <-c.done:
		return c.outcome()
	case <-c.lease.Done():
	case <-ctx.Done():
		if err = ctx.Err(); errors.Is(err, context.DeadlineExceeded) {
			err = unavailable(err)
		}
	}
	if c.over.CompareAndSwap(false, true) {
		return answer{}, err
	}
	<-c.done
	return c.outcome()
}

func (c *call) outcome() (answer, error) { return c.answer, c.err }

// finish reports whether the caller is still there to take the outcome.
func (c *call) finish(err error) bool {
	if !c.over.CompareAndSwap(false, true) {
		return false
	}
	c.err = err
	close(c.done)
	return true
}

// needless reports whether sending the call would serve nobody. Corrections and
// pauses matter to others, even after their caller has left.
func (c *call) needless() bool {
	return (c.verb == acquire || c.verb == status || c.verb == reset) && c.over.Load()
}
