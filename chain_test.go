package pace_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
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
		_, err := chain.AcquireWithin(t.Context(), 2, pace.Forever)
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
		_, err := pace.Chain(remote, slow).AcquireWithin(ctx, 3, pace.Forever)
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

func TestChainHasTheVerbs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain, start := pace.Chain(pace.New(parse(t, "1/s")), pace.New(parse(t, "2/min"))), time.Now()
		must(t, chain.Wait(t.Context()))
		grant, err := chain.Acquire(t.Context(), 1)
		must(t, err)
		equal(t, "waited", grant.Waited, time.Second)
		must(t, chain.Wait(t.Context()))
		equal(t, "elapsed", time.Since(start), time.Minute)
	})
}

func TestChainPausesItsFirstPauser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, last, cannot := pace.New(pace.Unlimited()), pace.New(pace.Unlimited()), &remoteLink{}
		chain := pace.Chain(nil, cannot, pace.Chain(cannot), pace.WithCost(cannot, 1), pace.WithCost(first, 1), last)
		must(t, chain.Pause(t.Context(), time.Minute))
		equal(t, "the first's pause", first.Status().NextPermit, time.Minute)
		equal(t, "the last's pause", last.Status().NextPermit, 0)
		is(t, pace.Chain(cannot).Pause(t.Context(), time.Minute), errors.ErrUnsupported)
	})
}

func TestChainsOfEqualLinksAreEqual(t *testing.T) {
	keys := pace.NewKeyed(pace.Unlimited())
	for length := 1; length < 9; length++ {
		endingIn := func(key string) pace.Acquirer {
			return pace.Chain(append(make([]pace.Acquirer, length-1), pace.WithCost(keys.For(key), 2))...)
		}
		a, again, b := endingIn("a"), endingIn("a"), endingIn("b")
		equal(t, "the same links", a == again, true)
		equal(t, "other links", a == b, false)
	}
	chain := pace.Chain()
	for _, chain = range []pace.Links{pace.New(pace.Unlimited()), keys.For("a"), chain} {
		must(t, chain.Wait(t.Context()))
	}
}

// failingLink gives one error to all its callers.
type failingLink struct{ err error }

func (f failingLink) AcquireWithin(context.Context, int, time.Duration) (pace.Grant, error) {
	return pace.Grant{}, f.err
}

func TestChainNamesTheLinkThatRefused(t *testing.T) {
	shared := &pace.RefusedError{RetryAfter: time.Minute}
	wrapped, open := fmt.Errorf("billing: %w", shared), pace.New(pace.Unlimited())
	for _, refuser := range []pace.Acquirer{failingLink{shared}, failingLink{wrapped}, pace.Chain(open, open, failingLink{wrapped})} {
		for index := range 8 {
			links := make([]pace.Acquirer, 8)
			links[index/2], links[index] = open, refuser
			_, err := pace.Chain(links...).Acquire(t.Context(), 1)
			equal(t, "the refusal", *refused(t, err), pace.RefusedError{RetryAfter: time.Minute, Link: index})
		}
	}
	equal(t, "the shared error's link", shared.Link, 0)
	_, err := pace.Chain(open, failingLink{wrapped}).Acquire(t.Context(), 1)
	is(t, err, wrapped)
	equal(t, "text", err.Error(), wrapped.Error())
}

// placeLink counts the places that it has given and not got back.
type placeLink struct {
	remoteLink
	held int
}

func (p *placeLink) AcquireWithin(_ context.Context, n int, _ time.Duration) (pace.Grant, error) {
	p.owed = n
	p.held++
	return pace.NewGrant(p), nil
}

func (p *placeLink) Done() { p.held-- }

func TestEveryEndOfAChainsCallFreesItsPlacesOnce(t *testing.T) {
	ctx := t.Context()
	for name, end := range map[string]func(*pace.Grant){
		"Done":   (*pace.Grant).Done,
		"Settle": func(g *pace.Grant) { must(t, g.Settle(ctx, 2)) },
		"Cancel": func(g *pace.Grant) { must(t, g.Cancel(ctx)) },
	} {
		a, b := &placeLink{}, &placeLink{}
		chain := pace.Chain(a, pace.WithCost(pace.Chain(b), 3), &remoteLink{})
		grant, err := chain.Acquire(ctx, 1)
		must(t, err)
		equal(t, "places before "+name, a.held+b.held, 2)
		end(&grant)
		equal(t, "places after "+name, [2]int{a.held, b.held}, [2]int{})
		grant.Done()
		must(t, chain.Wait(ctx))
		_, err = pace.Chain(chain, failingLink{pace.ErrRefused}).Acquire(ctx, 1)
		is(t, err, pace.ErrRefused)
		equal(t, "places in the end", [2]int{a.held, b.held}, [2]int{})
	}
}

func TestWithCostChargesItsOwnAmount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, input, output := t.Context(), pace.New(parse(t, "1000/min")), pace.New(parse(t, "500/min"))
		chain := pace.Chain(pace.WithCost(input, 300), pace.WithCost(nil, 1), output)
		left := func() [2]int { return [2]int{input.Status().Remaining, output.Status().Remaining} }

		grant, err := chain.Acquire(ctx, 200)
		must(t, err)
		must(t, grant.Settle(ctx, 50))
		equal(t, "left after Settle", left(), [2]int{700, 450})

		grant, err = chain.Acquire(ctx, 0)
		must(t, err)
		equal(t, "left after a call for nothing", left(), [2]int{400, 450})
		must(t, grant.Cancel(ctx))
		equal(t, "left after Cancel", left(), [2]int{700, 450})

		_, err = chain.AcquireWithin(ctx, 451, 0)
		equal(t, "link", refused(t, err).Link, 2)
		equal(t, "left after a refusal", left(), [2]int{700, 450})
	})
}

func TestWithCostDoesNotCutAStreamsPieces(t *testing.T) {
	grant, err := pace.Chain(pace.WithCost(pace.New(parse(t, "10/s")), 1), pace.New(parse(t, "1000/s"))).Acquire(t.Context(), 1)
	must(t, err)
	equal(t, "piece", grant.Piece, 100)
}

func TestWithCostChecksBothAmounts(t *testing.T) {
	_, err := pace.WithCost(&remoteLink{}, -2).AcquireWithin(t.Context(), 1, 0)
	says(t, err, "0 or more, not -2")
	_, err = pace.WithCost(&remoteLink{}, 2).AcquireWithin(t.Context(), -1, 0)
	says(t, err, "0 or more, not -1")
}
