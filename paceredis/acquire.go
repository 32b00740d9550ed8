package paceredis

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/maxwait"
	"github.com/pace/pace/internal/core/model"
)

// forever is the maxWait that sets no bound.
const forever = time.Duration(math.MaxInt64)

// lastLook is how long a waiter whose time has come waits to hear of a pause.
const lastLook = 100 * time.Millisecond

// errPaused says that a waiter's time came during a pause.
var errPaused = errors.New("paceredis: paused")

// Acquire waits for n permits, as [pace.Limiter.Acquire] does. It reserves a slot
// and sleeps until then; if ctx is cancelled meanwhile it gives the slot back.
func (k Key) Acquire(ctx context.Context, n int) (pace.Grant, error) {
	return k.AcquireWithin(ctx, n, forever)
}

// AcquireWithin is Acquire that waits at most maxWait, besides the round trip.
// If that is not enough it returns a [*pace.RefusedError] at once.
func (k Key) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	if n < 0 {
		return pace.Grant{}, fmt.Errorf("paceredis: permits must be 0 or more, not %d", n)
	}
	for waited := time.Duration(0); ; {
		left := maxWait
		if left != forever {
			left = max(left, waited) - waited
		}
		grant, err := k.attempt(ctx, n, left)
		if errors.Is(err, errPaused) {
			waited += grant.Waited
			continue
		}
		if k.keyed.fallback != nil && errors.Is(err, ErrUnavailable) && ctx.Err() == nil {
			grant, err = k.fallBack(ctx, n, left, err)
		}
		if err != nil {
			return pace.Grant{}, err
		}
		grant.Waited += waited
		return grant, nil
	}
}

// fallBack decides in memory a call that Redis has failed.
func (k Key) fallBack(ctx context.Context, n int, maxWait time.Duration, outage error) (pace.Grant, error) {
	grant, err := k.keyed.fallback.For(k.text).AcquireWithin(ctx, n, maxWait)
	if errors.Is(err, pace.ErrTooLarge) {
		return grant, outage // not "never": it fits the shared limit
	}
	grant.Fallback = true
	return grant, err
}

// attempt reserves one slot and waits for it. With errPaused, the grant tells
// only how long that took.
func (k Key) attempt(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	if err := ctx.Err(); err != nil {
		return pace.Grant{}, err
	}
	t := k.keyed.terms.Load()
	if n > t.largest {
		return pace.Grant{}, pace.ErrTooLarge
	}
	maxWait, cause := maxwait.Of(ctx, maxWait)
	a, err := k.reserve(ctx, t, n, maxWait)
	switch {
	case err != nil:
		return pace.Grant{}, err
	case a.verdict == late:
		return pace.Grant{}, t.refusal(a, cause)
	case a.verdict == crowded:
		return pace.Grant{}, t.refusal(a, errTooManyWaiters)
	}

	held := &holding{k, n, a.receipt}
	grant := pace.NewGrant(held)
	if a.wait > 0 {
		start := time.Now()
		a, err = k.sleep(ctx, t, a)
		if err != nil {
			_ = held.Cancel(ctx) // if this fails the slot goes unused, which is safe
			return pace.Grant{Waited: time.Since(start)}, err
		}
		grant.Waited = time.Since(start)
	}
	grant.Remaining, grant.Refill, grant.Rate, grant.Piece = a.remaining, a.refill, t.rates[a.tightest], t.piece
	return grant, nil
}

// reserve asks Redis for a slot, unless it has just refused the same call.
func (k Key) reserve(ctx context.Context, t *terms, n int, maxWait time.Duration) (answer, error) {
	hash := k.hash()
	place := k.keyed.memos.of(hash)
	last := place.Load()
	if a, refused := last.recall(hash, t, n, maxWait); refused {
		return a, nil
	}
	asked := time.Now()
	a, err := k.ask(ctx, t, request{verb: acquire, permits: n, span: maxWait})
	if a.verdict == late {
		place.CompareAndSwap(last, &memo{hash, t, n, asked, time.Now(), a})
	} else if last != nil && last.hash == hash {
		k.keyed.memos.forget(hash)
	}
	return a, err
}

// sleep waits for the slot that Redis gave, and returns what is known of the key
// by then. It counts from the reply, so it is never early.
func (k Key) sleep(ctx context.Context, t *terms, slot answer) (answer, error) {
	if end, ok := ctx.Deadline(); ok && slot.wait != forever && time.Until(end) <= slot.wait {
		slot.remaining = 0
		return slot, t.refusal(slot, context.DeadlineExceeded) // the round trip took the margin
	}
	timer := time.NewTimer(slot.wait)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return slot, ctx.Err()
	case <-timer.C:
	}
	if slot.wait <= time.Duration(model.Lateness) {
		return slot, nil
	}
	// Any process may have paused the key meanwhile. The slot is paid for, so if
	// Redis does not say so soon, the waiter goes.
	ctx, stop := context.WithTimeout(ctx, lastLook)
	defer stop()
	switch latest, err := k.ask(ctx, t, request{verb: status}); {
	case errors.Is(err, context.Canceled):
		return slot, err
	case latest.verdict == paused:
		return slot, errPaused
	case latest.verdict == passed:
		return latest, nil
	}
	return slot, nil
}

func (t *terms) refusal(a answer, cause error) error {
	return &pace.RefusedError{RetryAfter: a.wait, Remaining: a.remaining, Rate: t.rates[a.tightest], Cause: cause}
}

// holding is the [pace.Settler] of a grant.
type holding struct {
	key     Key
	permits int
	receipt receipt
}

func (h *holding) Settle(ctx context.Context, actual int) error {
	switch {
	case actual > h.permits:
		return h.key.amend(ctx, request{verb: overrun, permits: actual - h.permits})
	case actual < h.permits:
		return h.key.amend(ctx, request{verb: refund, permits: h.permits - actual, receipt: h.receipt})
	}
	return nil
}

func (h *holding) Cancel(ctx context.Context) error {
	return h.key.amend(ctx, request{verb: cancel, permits: h.permits, receipt: h.receipt})
}
