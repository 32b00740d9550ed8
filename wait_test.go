package pace_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

func TestWaitersAreServedInOrder(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		for i, waiter := range s.joinMany(20) {
			waiter.endsAt(time.Duration(i)*second, nil)
			equal(t, "waited", waiter.grant.Waited, waiter.at)
		}
	})
}

func TestNobodyOvertakesAWaiter(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"1/10s burst 10", "10/10s"} {
			s := newSubject(text)
			s.take(1)
			large := s.join(10, forever)
			equal(t, "try for 1", s.TryAcquire(1), false)
			equal(t, "try for 0", s.TryAcquire(0), false)
			s.wantRemaining(0)
			nothing, small := s.join(0, forever), s.join(1, forever)
			large.endsAt(10*second, nil)
			nothing.endsAt(10*second, nil)
			small.endsAt(20*second, nil)
		}
	})
}

func TestCancelledWaiterTakesNothingAndOthersMoveUp(t *testing.T) {
	onEachKind(t, func(_ *testing.T, s *subject) {
		line := s.joinMany(6)
		time.Sleep(999 * ms)
		line[3].leave()
		line[1].leave()
		line[5].leave()
		line[2].endsAt(second, nil)
		line[4].endsAt(2*second, nil)
		s.wantWaits(second)
	})
}

func TestSmallWaiterPassesAsSoonAsALargeOneLeaves(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("10/min")
		s.take(1)
		large, small := s.join(10, forever), s.join(1, forever)
		time.Sleep(second)
		large.leave()
		small.endsAt(second, nil)
	})
}

func TestCancelledLineLeavesNoDebt(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("10/s burst 1")
		s.take(1)
		line := s.joinMany(1000)
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(line)) {
			line[i].leave()
		}
		s.wantWaits(100 * ms)
	})
}

func TestRetryAfterCountsTheWaiters(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		line := s.joinMany(4)
		equal(t, "behind three", s.refusal(1), 4*second)
		line[2].leave()
		equal(t, "behind two", s.refusal(1), 3*second)
		s.sleepUntil(3*second - 1)
		equal(t, "just before", s.refusal(1), 1)
		time.Sleep(time.Nanosecond)
		equal(t, "try", s.TryAcquire(1), true)
	})
}

func TestFullLineRefusesAtOnce(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		line := s.joinMany(4)
		line[3].endsAt(0, pace.ErrRefused)
		equal(t, "retry after", retryAfter(t, line[3].err), 3*second)
		line[1].leave()
		s.join(1, forever).endsAt(2*second, nil)
	}, pace.MaxWaiters(2))
}

func TestLargeCallIsNotStarvedBySmallOnes(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"100/s burst 100", "100/s", "500 calls/s, 100/s burst 100"} {
			s := newSubject(text)
			ctx, stop := context.WithCancel(t.Context())
			var small sync.WaitGroup
			for range 10 {
				small.Go(func() {
					for ctx.Err() == nil {
						s.TryAcquire(1)
						_, _ = s.Acquire(ctx, 1) // fails only once ctx is done
					}
				})
			}
			time.Sleep(3 * second)
			synctest.Wait()
			// It needs a period for itself, and at most one for the ten ahead.
			_, err := s.AcquireWithin(ctx, 100, 2*second)
			stop()
			small.Wait()
			must(t, err)
		}
	})
}

func TestPauseOnlyExtends(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.pause(10 * second)
		waiter := s.join(1, forever)
		s.sleepUntil(5 * second)
		s.pause(25 * second)
		s.sleepUntil(6 * second)
		for _, shorter := range []time.Duration{second, 0, -forever} {
			s.pause(shorter)
		}
		waiter.endsAt(30*second, nil)
		equal(t, "next permit", s.refusal(1), second)
	})
}

func TestPauseHoldsThoseAlreadyWaiting(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(1)
		hasty, exact, patient := s.join(1, 10*second-1), s.join(1, 10*second), s.join(1, forever)
		s.pause(10 * second)
		hasty.endsAt(0, pace.ErrRefused)
		equal(t, "retry after", retryAfter(t, hasty.err), 12*second)
		exact.endsAt(10*second, nil)
		patient.endsAt(11*second, nil)
	})
}

func TestWaiterPushedPastItsDeadlineIsRefusedAtOnce(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(1)
		time.AfterFunc(ms, func() { s.pause(time.Hour) })
		_, err := s.Acquire(within(t, time.Minute), 1)
		equal(t, "retry after", retryAfter(t, err), time.Hour)
		is(t, err, context.DeadlineExceeded)
		equal(t, "time", s.elapsed(), ms)
	})
}

func TestPauseHoldsUnlimitedAndSurvivesSetLimit(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("unlimited")
		must(t, s.Pause(cancelled(), time.Minute))
		for _, text := range []string{"unlimited", "5/s", "5/s burst 5", "unlimited"} {
			s.set(text)
			equal(t, text, s.Status(), pace.Status{NextPermit: time.Minute})
			equal(t, "try", s.TryAcquire(0), false)
		}
		s.wantWaits(time.Minute, 0)
	})
}

func TestEndlessPauseDoesNotWrap(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.pause(forever)
		waiter := s.join(1, forever)
		time.Sleep(100 * year)
		equal(t, "retry after", s.refusal(1), forever)
		waiter.leave()
	})
}

func TestGrantPromisesNothingThatBelongsToThoseBehind(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("10/min")
		s.take(10)
		small, large := s.join(1, forever), s.join(10, forever)
		small.endsAt(time.Minute, nil)
		equal(t, "remaining", small.grant.Remaining, 0)
		large.leave()
	})
}

// The bar is low enough for a busy machine. A line that lost the time by which each
// timer is late would grant about a thousand a second.
func TestSmallBurstOutrunsTheTimersOnTheRealClock(t *testing.T) {
	for _, build := range []builder{newLimiter, newKey} {
		s, granted := build(t, parse(t, "30000/s burst 1")), 0
		for ; s.elapsed() < 300*ms; granted++ {
			must(t, s.Wait(t.Context()))
		}
		if most := 1 + int(30_000*s.elapsed().Seconds()); granted < 1500 || granted > most {
			t.Errorf("%d were granted, of at most %d", granted, most)
		}
	}
}
