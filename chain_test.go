package pace_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/pace/pace"
)

func TestChainRefusalRefundsEarlierLinks(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		total, user := newSubject("100/min"), newSubject("1/min")
		chain := pace.Chain(total, user)
		for i := range 100 {
			if _, err := chain.AcquireWithin(t.Context(), 1, 0); i > 0 {
				equal(t, "retry after", retryAfter(t, err), time.Minute)
			}
		}
		_, err := chain.AcquireWithin(t.Context(), 2, forever)
		is(t, err, pace.ErrTooLarge)
		total.wantRemaining(99)
	})
}

func TestChainLinksShareMaxWait(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		first, last := newSubject("10/h"), newSubject("10/h")
		chain := pace.Chain(first, last)
		first.pause(2 * second)
		last.pause(5 * second)
		_, err := chain.AcquireWithin(t.Context(), 1, 5*second-1)
		equal(t, "retry after", retryAfter(t, err), 3*second)

		first.pause(second)
		grant, err := chain.AcquireWithin(t.Context(), 1, 3*second)
		must(t, err)
		equal(t, "waited", grant.Waited, 3*second)
		first.wantRemaining(9)
	})
}

func TestChainGrantTellsOfTheTightestLinkAndSettlesAll(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		a, b, c := newSubject("50/s burst 99"), newSubject("20/10ms"), newSubject("300/s")
		grant, err := pace.Chain(a, nil, pace.Chain(b, c)).AcquireWithin(t.Context(), 10, 0)
		must(t, err)
		equal(t, "remaining", grant.Remaining, 10)
		equal(t, "rate", grant.Rate, pace.Per(20, 10*ms))
		equal(t, "piece", grant.Piece, 5)

		must(t, grant.Settle(t.Context(), 4))
		must(t, grant.Cancel(t.Context()))
		a.wantRemaining(95)
		b.wantRemaining(16)
		c.wantRemaining(296)
	})
}

func TestEmptyChainGrantsButChecksTheCall(t *testing.T) {
	grant, err := pace.Chain().AcquireWithin(t.Context(), 1, 0)
	must(t, err)
	equal(t, "remaining", grant.Remaining, math.MaxInt)
	_, err = pace.Chain().AcquireWithin(cancelled(), 1, 0)
	is(t, err, context.Canceled)
	_, err = pace.Chain().AcquireWithin(t.Context(), -1, 0)
	says(t, err, "0 or more")
}

// remoteLink grants everything and, like a shared limiter, needs a live context to settle.
type remoteLink struct {
	owed    int
	failure error
}

func (r *remoteLink) AcquireWithin(_ context.Context, n int, _ time.Duration) (pace.Grant, error) {
	r.owed = n
	grant := pace.NewGrant(r)
	grant.Fallback = true
	return grant, nil
}

func (r *remoteLink) Settle(ctx context.Context, actual int) error {
	if ctx.Err() == nil {
		r.owed = actual
	}
	return r.failure
}

func (r *remoteLink) Cancel(ctx context.Context) error { return r.Settle(ctx, 0) }

func TestChainRefundsAfterItsContextIsCancelled(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		remote, slow := &remoteLink{failure: errors.New("reply lost")}, newSubject("5/s")
		slow.pause(time.Hour)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(second, cancel)
		_, err := pace.Chain(remote, slow).AcquireWithin(ctx, 3, forever)
		is(t, err, context.Canceled)
		is(t, err, remote.failure)
		equal(t, "owed", remote.owed, 0)
	})
}

func TestChainSettlesPastALinkThatFails(t *testing.T) {
	failing, sound := &remoteLink{failure: errors.New("reply lost")}, &remoteLink{}
	grant, err := pace.Chain(failing, sound, pace.New(pace.Unlimited())).AcquireWithin(t.Context(), 3, 0)
	must(t, err)
	equal(t, "fallback", grant.Fallback, true)
	is(t, grant.Settle(t.Context(), 7), failing.failure)
	equal(t, "owed", sound.owed, 7)
}
