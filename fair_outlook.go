package pace

import (
	"errors"
	"math"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// outlook is what a Fair can tell of the future from its limiter's answers since
// calls began to wait. It counts calls and not permits, since the rate in an answer
// may be that of a PerCall part. Only refusals depend on it.
type outlook struct {
	largest int  // the most permits that were not ErrTooLarge
	noPlace bool // the last refusal was for want of a place, so the rate says nothing

	// The last answer.
	expires   int64
	rate      Rate
	remaining int
	due       int64 // when a call could pass, or 0 if the answer did not say
	permits   int   // the size of that call
	behind    int   // and how many of the waiters were ahead of it

	since, lastGrant int64
	grants           int
}

// covers reports whether a call can be judged without asking the limiter.
func (o *outlook) covers(n int, bounded bool, now int64) bool {
	return n <= o.largest && (!bounded || now < o.expires)
}

func (o *outlook) expire() { o.expires = 0 }

// admit notes a call that is not too large, with the limiter's refusal of it or nil.
func (o *outlook) admit(n int, answer *RefusedError, behind int, now int64) {
	o.largest = max(o.largest, n)
	if answer == nil {
		return
	}
	o.heard(answer.Rate, answer.Remaining, now)
	o.due, o.permits, o.behind = model.After(now, int64(answer.RetryAfter)), n, behind
	o.noPlace = errors.Is(answer.Cause, queue.ErrNoPlace)
}

func (o *outlook) granted(grant *Grant, now int64) {
	o.heard(grant.Rate, grant.Remaining, now)
	o.grants, o.lastGrant = o.grants+1, now
}

func (o *outlook) heard(rate Rate, remaining int, now int64) {
	o.expires, o.rate, o.remaining, o.due, o.behind = now+model.Lateness, rate, remaining, 0, 0
}

// earliest returns a time before which a call cannot be served, if it follows the
// head and some more calls. It counts whole periods, as a Window may free all its
// permits at once.
func (o *outlook) earliest(n, ahead int, now int64) int64 {
	if o.noPlace {
		return now
	}
	from := now
	if n >= o.permits {
		from = max(now, o.due)
	}
	if o.rate.Permits() <= 0 || ahead <= o.remaining {
		return from
	}
	periods := math.Floor(float64(ahead-o.remaining) / o.rate.Permits())
	return model.After(from, nanosOf(periods*float64(o.rate.Period())))
}

// retryAfter estimates how long it will be until all waiters are served and one
// more call would pass.
func (o *outlook) retryAfter(waiters int, now int64) time.Duration {
	var gap float64 // between two grants
	if o.rate.Permits() > 0 && !o.noPlace {
		gap = float64(o.rate.Period()) / o.rate.Permits()
	}
	if o.grants > 0 {
		gap = max(gap, float64(o.lastGrant-o.since)/float64(o.grants))
	}
	next := o.due
	if next == 0 {
		next = model.After(o.lastGrant, nanosOf(gap))
	}
	end := model.After(max(next, now), nanosOf(gap*float64(max(waiters-o.behind, 0))))
	// With nothing to go by, it is still not zero, which would invite a busy loop.
	if end == now {
		return time.Duration(model.Lateness)
	}
	return time.Duration(model.Until(end, now))
}

func (o *outlook) refusal(waiters int, cause error, now int64) error {
	return &RefusedError{RetryAfter: o.retryAfter(waiters, now), Rate: o.rate, Cause: causeOf(o.noPlace, cause)}
}

// restate returns the limiter's refusal of the head as its caller should see it. The
// limiter knew neither of the other waiters, nor why the wait was bounded.
func (o *outlook) restate(answer *RefusedError, waiters int, cause error, now int64) error {
	restated := *answer
	if noPlace := errors.Is(answer.Cause, queue.ErrNoPlace); noPlace || answer.Cause == nil {
		restated.Cause = causeOf(noPlace, cause)
	}
	if waiters > 0 {
		restated.RetryAfter, restated.Remaining = max(answer.RetryAfter, o.retryAfter(waiters, now)), 0
	}
	return &restated
}

// nanosOf rounds a number of nanoseconds up, and saturates.
func nanosOf(nanos float64) int64 {
	if nanos >= math.MaxInt64 {
		return model.Never
	}
	return int64(math.Ceil(nanos))
}
