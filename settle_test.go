package pace_test

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

func TestSettleRefundsAnOverestimate(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"10000/min burst 10000", "10000/min", "10000/min smooth burst 9999"} {
			s := newSubject(text)
			must(t, s.take(8000).Settle(cancelled(), 500))
			s.wantRemaining(9500)
		}
	})
}

func TestOverrunBecomesDebtEvenPastTheBurst(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for text, want := range map[string]time.Duration{
			"1/s burst 10":       91 * second,
			"1/s smooth burst 0": 100 * second,
			"10/min":             10 * time.Minute, // from the settling, not from the grant
		} {
			s := newSubject(text)
			grant := s.take(0)
			time.Sleep(time.Hour)
			must(t, grant.Settle(t.Context(), 100))
			equal(t, text, s.refusal(1), want)
		}
	})
}

func TestHugeOverrunsDoNotWrapAWindow(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("10/min")
		for i, grant := range []*pace.Grant{s.take(1), s.take(1), s.take(1), s.take(1)} {
			time.Sleep(time.Duration(i % 2))
			must(t, grant.Settle(t.Context(), math.MaxInt))
			equal(t, "retry after", s.refusal(1), forever)
		}
		time.Sleep(100 * year)
		s.wantRemaining(0)
	})
}

func TestRefundNeverFillsPastTheBurst(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, refilled := range []time.Duration{3 * second, time.Minute} {
			s := newSubject("1/s burst 10")
			grant := s.take(5)
			time.Sleep(refilled)
			must(t, grant.Cancel(t.Context()))
			equal(t, "calls that passed", s.drain(), 10)
		}
	})
}

func TestWindowRefundsOnlyWhileTheGrantCounts(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1000/min")
		old := s.take(1000)
		s.sleepUntil(61 * second)
		s.take(1000)
		s.sleepUntil(62 * second)
		must(t, old.Cancel(t.Context()))
		s.wantRemaining(0)
	})
}

func TestWindowRefundsOnlyItsOwnEntry(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("30/min")
		var grants []*pace.Grant
		for range 3 {
			grants = append(grants, s.take(10))
			time.Sleep(10 * second)
		}
		must(t, grants[1].Settle(t.Context(), 4))
		for i, want := range []int{6, 16, 20, 30} {
			s.sleepUntil(time.Duration(50+10*i) * second)
			s.wantRemaining(want)
		}
	})
}

func TestCancelledCallWarmsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("2/s warmup 4s")
		must(t, s.take(6).Cancel(t.Context()))
		s.wantWaits(0, 1375*ms)
	})
}

func TestSettleAndCancelActOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("100/min")
		settled, exact, undone := s.take(10), s.take(10), s.take(10)
		says(t, settled.Settle(t.Context(), -1), "0 or more") // and does not count
		must(t, settled.Settle(t.Context(), 3))
		must(t, exact.Settle(t.Context(), 10))
		must(t, undone.Cancel(t.Context()))
		for _, grant := range []*pace.Grant{settled, exact, undone, {}} {
			must(t, grant.Cancel(t.Context()))
			must(t, grant.Settle(t.Context(), 50))
			s.wantRemaining(87)
		}
	})
}

func TestSettlingMovesWaiters(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1/s burst 10")
		unused, exceeded := s.take(5), s.take(5)
		first, hasty, last := s.join(4, forever), s.join(1, 5*second), s.join(1, forever)
		must(t, unused.Cancel(t.Context()))
		first.endsAt(0, nil)
		hasty.endsAt(0, nil)

		hasty = s.join(1, 5*second)
		must(t, exceeded.Settle(t.Context(), 15))
		hasty.endsAt(0, pace.ErrRefused)
		last.endsAt(11*second, nil)
	})
}

func TestGrantThatWaitedCanBeRefunded(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(1)
		must(t, s.take(1).Cancel(t.Context()))
		s.wantWaits(0, second)
	})
}

func TestRefundIsVoidOnceItsChargeIsWiped(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, wipe := range []func(*subject){
			(*subject).Reset,
			func(s *subject) { s.set("10/min") },
			func(s *subject) { s.set("unlimited"); s.set("1/s burst 10") },
		} {
			s := newSubject("1/s burst 10")
			old := s.take(5)
			wipe(s)
			s.take(10)
			must(t, old.Cancel(t.Context()))
			s.wantRemaining(0)
		}
	})
}

func TestRefundSurvivesANewRate(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1/s burst 10")
		grant := s.take(10)
		s.set("7/min burst 20")
		must(t, grant.Settle(t.Context(), 2))
		s.wantRemaining(8)
	})
}

func TestOldGrantsCannotBeTurnedIntoABurst(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("10/s burst 10")
		var hanging []*pace.Grant
		for s.elapsed() < time.Minute {
			hanging = append(hanging, s.take(1))
		}
		granted := 0
		for _, grant := range hanging {
			must(t, grant.Cancel(t.Context()))
			granted += s.drain()
		}
		time.Sleep(second)
		equal(t, "grants at once and in the next second are at most 20", granted+s.drain() <= 20, true)
	})
}

func TestACutInRateDoesNotReviveOldGrants(t *testing.T) {
	for _, cut := range [][2]string{{"25/s burst 5", "1/min burst 5"}, {"5/s smooth", "1/min smooth burst 5"}, {"25/s burst 5, 1M/day", "1/min burst 5"}} {
		onBoth(t, func(t *testing.T, newSubject maker) {
			s := newSubject(cut[0])
			var hanging []*pace.Grant
			for s.elapsed() < 30*second {
				hanging = append(hanging, s.take(1))
			}
			must(t, s.setLimit(parse(t, cut[1])))
			granted := 0
			for _, grant := range hanging {
				must(t, grant.Cancel(t.Context()))
				granted += s.drain()
			}
			if granted < 1 || granted > 7 {
				t.Errorf("%s, then %s: %d go at once, want those of the last burst", cut[0], cut[1], granted)
			}
		})
	}
}

func TestASlowerPlanDoesNotRefundWhatAFasterHasRegained(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users := pace.NewKeyed(parse(t, "5/s burst 5"))
		old, err := users.For("a").Acquire(t.Context(), 5)
		must(t, err)
		time.Sleep(2 * second)
		users.For("a").TryAcquire(5)
		slower := users.Under(parse(t, "1/h burst 5")).For("a")
		equal(t, "before the refund", slower.Status().Remaining, 0)
		must(t, old.Cancel(t.Context()))
		equal(t, "after it", slower.Status().Remaining, 0)
	})
}

// settling has workers take an estimate, work for a while and settle at the true
// cost. It returns the true cost of what they did in a minute, once under way.
func settling(s *subject, workers, estimate, actual int, work, span time.Duration) (perMinute float64) {
	var done atomic.Int64
	var group sync.WaitGroup
	ctx, stop := context.WithCancel(s.t.Context())
	for range workers {
		group.Go(func() {
			for {
				grant, err := s.Acquire(ctx, estimate)
				if err != nil {
					return
				}
				time.Sleep(work)
				if err := grant.Settle(ctx, actual); err == nil {
					done.Add(int64(actual))
				}
			}
		})
	}
	time.Sleep(span / 4)
	before := done.Load()
	time.Sleep(span)
	perMinute = float64(done.Load()-before) / span.Minutes()
	stop()
	group.Wait()
	return perMinute
}

func TestEstimateAndSettleKeepsABucketsRate(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		// Calls take a third of the time in which the bucket refills.
		if got := settling(newSubject("60000/min burst 60000"), 200, 2000, 400, 20*second, time.Hour); got < 0.95*60000 || got > 1.02*60000 {
			t.Fatalf("%v a minute", got)
		}
	})
}

func TestOverrunsArePaidInFull(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"60000/min", "60000/calendar minute"} {
			if got := settling(newSubject(text), 100, 1000, 3000, 5*second, time.Hour); math.Abs(got/60000-1) > 0.05 {
				t.Fatalf("%s: %v a minute", text, got)
			}
		}
	})
}
