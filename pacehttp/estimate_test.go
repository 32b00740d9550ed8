package pacehttp_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

func wantRemaining(t *testing.T, when string, limiter *pace.Limiter, want int) {
	t.Helper()
	if got := limiter.Status().Remaining; got != want {
		t.Errorf("%s: %d remain, want %d", when, got, want)
	}
}

func TestAnEstimateSettlesOnlyTheLastAttempt(t *testing.T) {
	first, second := limiterOf("1000/h"), limiterOf("1000/h")
	primary, standby := paced(answering(500, nil), first, costing(1)), paced(answering(200, nil), second)
	ctx, estimate := pace.WithEstimate(t.Context(), 100)
	settle := func(actual int) {
		if err := estimate.Settle(ctx, actual); err != nil {
			t.Fatal(err)
		}
	}
	settle(5) // before any attempt

	_, _ = get(ctx, primary, nowhere)
	_, _ = get(ctx, primary, nowhere)
	settle(30)
	settle(0)
	wantRemaining(t, "after a retry", first, 870)

	_, _ = get(ctx, primary, nowhere)
	_, _ = get(ctx, standby, nowhere)
	settle(300)
	wantRemaining(t, "at the server that failed", first, 770)
	wantRemaining(t, "at the one that answered", second, 700)

	_, _ = get(ctx, primary, nowhere)
	_, _ = get(ctx, paced(nil, &foreign{err: pace.ErrRefused}), nowhere)
	settle(0)
	wantRemaining(t, "after a retry that was not sent", first, 670)
}

func TestAnEstimateSettlesStackedTransportsAlike(t *testing.T) {
	outer, inner := limiterOf("1000/h"), limiterOf("1000/h")
	ctx, estimate := pace.WithEstimate(t.Context(), 100)
	_, _ = get(ctx, paced(paced(answering(200, nil), inner).Transport, outer), nowhere)
	_ = estimate.Settle(ctx, 30)
	wantRemaining(t, "outer", outer, 970)
	wantRemaining(t, "inner", inner, 970)
}

func TestANegativeEstimateIsAnError(t *testing.T) {
	ctx, estimate := pace.WithEstimate(t.Context(), -3)
	_, err := get(ctx, paced(answering(200, nil), limiterOf("unlimited")), nowhere)
	for _, err := range []error{err, estimate.Settle(ctx, -3)} {
		if err == nil || !strings.Contains(err.Error(), "0 or more, not -3") {
			t.Error(err)
		}
	}
}

func TestAnEstimateThatIsSharedSettlesOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := withPlaces("1000/h", 5)
		client := paced(inMemory(hello, time.Millisecond), limiter)
		ctx, estimate := pace.WithEstimate(t.Context(), 10)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { _, _ = get(ctx, client, nowhere) })
		}
		callers.Wait()
		_ = estimate.Settle(ctx, 0)
		wantRemaining(t, "afterwards", limiter, 810)
	})
}

func TestARefusalNamesTheUsersLinkWhileRequestsAreSpaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spent := answering(200, headerOf("RateLimit: api;r=0;t=1", "RateLimit-Policy: api;q=10;w=1"))
		client := paced(spent, pace.Chain(limiterOf("unlimited"), nil, limiterOf("1/h")), pacehttp.MaxWait(time.Minute))
		timeOf(t, 1, client, nowhere)
		_, err := get(t.Context(), client, nowhere)
		if refusal, ok := errors.AsType[*pace.RefusedError](err); !ok || refusal.Link != 2 {
			t.Errorf("%v, %+v", err, refusal)
		}
	})
}
