package pace_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
)

// oneASecond has a limit of each kind that grants one permit and the next a second later.
var oneASecond = []string{"1/s smooth burst 0", "1/s warmup 0s", "1/s burst 1", "1/s", "1/s burst 1, 1000/min"}

// onEachKind runs test on a Limiter and a Key with each of oneASecond.
func onEachKind(t *testing.T, test func(t *testing.T, s *subject), opts ...pace.Option) {
	for _, text := range oneASecond {
		t.Run(strings.ReplaceAll(text, "/", " per "), func(t *testing.T) {
			onBoth(t, func(t *testing.T, newSubject maker) { test(t, newSubject(text, opts...)) })
		})
	}
}

func TestMaxWaitIsInclusiveAndNegativeIsZero(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.join(1, math.MinInt64).endsAt(0, nil)
		for _, maxWait := range []time.Duration{math.MinInt64, -1, 0, second - 1} {
			_, err := s.AcquireWithin(t.Context(), 1, maxWait)
			equal(t, "retry after", retryAfter(t, err), second)
			isNot(t, err, context.DeadlineExceeded)
		}
		s.join(1, second).endsAt(second, nil)
		s.join(1, forever-1).endsAt(2*second, nil)
	})
}

func TestDeadlineThatIsTooNearRefusesAtOnce(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(1)
		for _, timeout := range []time.Duration{100 * ms, second} {
			_, err := s.Acquire(within(t, timeout), 1)
			equal(t, "retry after", retryAfter(t, err), second)
			is(t, err, context.DeadlineExceeded)
		}
		grant, err := s.Acquire(within(t, second+1), 1)
		must(t, err)
		equal(t, "wait", grant.Waited, second)
	})
}

func TestDeadlineIsNotBlamedForAShorterMaxWait(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(1)
		_, err := s.AcquireWithin(within(t, time.Minute), 1, ms)
		is(t, err, pace.ErrRefused)
		isNot(t, err, context.DeadlineExceeded)
	})
}

func TestDoneContextTakesNothing(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		_, err := s.Acquire(cancelled(), 1)
		equal(t, "error", err, context.Canceled)
		_, err = s.AcquireWithin(within(t, 0), 1, 0)
		equal(t, "error", err, context.DeadlineExceeded)
		s.wantRemaining(1)
	})
}

func TestNegativeCallIsAnErrorAndNoRefund(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(1)
		for _, n := range []int{-1, math.MinInt} {
			_, err := s.Acquire(t.Context(), n)
			says(t, err, "0 or more")
			isNot(t, err, pace.ErrRefused)
			equal(t, "try", s.TryAcquire(n), false)
		}
		s.wantWaits(second)
	})
}

func TestCallForNothingCostsNothing(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(0)
		equal(t, "try", s.TryAcquire(0), true)
		s.wantWaits(0, second)
	})
}

func TestStatusTakesNothing(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		equal(t, "unused", s.Status(), pace.Status{Remaining: 1})
		s.take(1)
		time.Sleep(300 * ms)
		equal(t, "used", s.Status(), pace.Status{NextPermit: 700 * ms})
		waiter := s.join(1, forever)
		equal(t, "behind a waiter", s.Status(), pace.Status{NextPermit: 1700 * ms, Waiters: 1})
		waiter.endsAt(second, nil)
	})
}

func TestResetForgetsDebtAndPause(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		must(t, s.take(1).Settle(t.Context(), 100))
		s.pause(time.Hour)
		first, next := s.join(1, forever), s.join(1, forever)
		s.Reset()
		first.endsAt(0, nil)
		next.endsAt(second, nil)
	})
}

func TestResetMakesWarmUpCold(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("2/s warmup 4s")
		s.take(100)
		s.Reset()
		s.wantWaits(0, 1375*ms)
	})
}

func TestGrantDescribesTheTightestPart(t *testing.T) {
	type description struct {
		remaining int
		refill    time.Duration
		rate      string
		piece     int
	}
	onBoth(t, func(t *testing.T, newSubject maker) {
		for text, want := range map[string]description{
			"100/s burst 5":               {3, 10 * ms, "100/s", 5},
			"100/s smooth":                {99, 10 * ms, "100/s", 10},
			"1/s smooth burst 0":          {0, 2 * second, "1/s", 1},
			"6000/min":                    {5998, time.Minute, "6000/min", 10},
			"9 calls/min, 500/s burst 99": {8, time.Minute, "9/min", 50},
			"unlimited":                   {math.MaxInt, 0, "unlimited", math.MaxInt},
		} {
			s := newSubject(text)
			for range 2 { // a key's first call takes the lock, and its next may not
				g := s.take(2)
				equal(t, text, description{g.Remaining, g.Refill, g.Rate.String(), g.Piece}, want)
				must(t, g.Cancel(t.Context()))
			}
		}
	})
}

func TestRefusalSaysWhyAndWhatIsLeft(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("2/s burst 5", pace.MaxWaiters(0))
		s.take(3)
		_, err := s.AcquireWithin(t.Context(), 5, 0)
		equal(t, "refusal", *refused(t, err), pace.RefusedError{RetryAfter: 1500 * ms, Remaining: 2, Rate: pace.PerSecond(2)})
		says(t, err, "retry after 1.5s")
		_, err = s.Acquire(within(t, ms), 5)
		says(t, err, "deadline", "retry after 1.5s")
		_, err = s.Acquire(t.Context(), 5)
		says(t, err, "MaxWaiters", "retry after 1.5s")
	})
}
