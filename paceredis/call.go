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

	// over is set by whichever comes first, the outcome or the caller's leaving,
	// so a grant is either used or given back.
	over   atomic.Bool
	done   chan struct{}
	answer answer
	err    error
}

// post sends a request off. It does not block.
func (l *link) post(key string, t *terms, r request) *call {
	c := &call{request: r, key: key, terms: t, posted: time.Now(), done: make(chan struct{})}
	l.entry.submit(c)
	return c
}

// await returns a call's answer, unless ctx ends or patience runs out first.
// The client's socket heeds neither, so it is on another goroutine.
func (l *link) await(ctx context.Context, c *call, patience time.Duration) (answer, error) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	err := l.errTimeout
	select {
	case <-c.done:
		return c.outcome()
	case <-timer.C:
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
