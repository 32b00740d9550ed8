package pace_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

func TestLimiterStartsEmptyButKeyStartsRested(t *testing.T) {
	for _, c := range []struct {
		text         string
		limiter, key int // calls that pass at once
	}{
		{"10/s smooth", 1, 11},
		{"1000/s warmup 1h cold 1", 1, 11},
		{"10/s warmup 1s", 1, 1},
		{"10/s burst 7", 7, 7},
		{"7/s", 7, 7},
	} {
		synctest.Test(t, func(t *testing.T) {
			equal(t, c.text+" on a Limiter", newLimiter(t, parse(t, c.text)).drain(), c.limiter)
			equal(t, c.text+" on a Key", newKey(t, parse(t, c.text)).drain(), c.key)
		})
	}
}

func TestIdleTimeIsStoredOnlyUpToTheBurst(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		// Under pay-later, one more call passes than is stored.
		for text, want := range map[string]int{
			"10/s smooth":                   10 + 1,
			"10/min smooth":                 0 + 1,
			"10/s smooth burst 3":           3 + 1,
			"10/s smooth burst 0":           0 + 1,
			"99/s warmup 1s cold 1":         0 + 1,
			"100/s warmup 1s cold 1":        1 + 1,
			"599/s warmup 1s cold 1":        5 + 1,
			"10/s warmup 1s cold 1 burst 4": 4 + 1,
			"10/s burst 3":                  3,
			"3/s":                           3,
		} {
			s := newSubject(text)
			equal(t, text+": remaining", s.Status().Remaining, want)
			equal(t, text+": calls that passed", s.drain(), want)
		}
	})
}

func TestSmoothLetsAnyCallGoAndDelaysTheNext(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("5kB/s smooth burst 0")
		equal(t, "wait of a large packet", s.take(50_000).Waited, 0)
		s.wantWaits(10*second, 200*time.Microsecond)
	})
}

func TestBucketWaitsForTheCallsOwnPermits(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("2/s burst 10")
		s.take(8)
		equal(t, "wait for 6 with 2 in the bucket", s.take(6).Waited, 2*second)
		s.wantWaits(500*ms, 500*ms)
	})
}

func TestCallThatCanNeverFitIsTooLargeNotRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"1/s burst 10", "10/min", "1/s smooth burst 99, 20/s, 10/min"} {
			s := newSubject(text)
			for _, n := range []int{11, math.MaxInt} {
				_, err := s.Acquire(t.Context(), n)
				is(t, err, pace.ErrTooLarge)
				isNot(t, err, pace.ErrRefused)
				equal(t, "try", s.TryAcquire(n), false)
			}
			s.wantRemaining(10)
		}
	})
}

func TestWarmUpPricesFallAndIdlenessRaisesThem(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("2/s warmup 4s")
		s.wantWaits(0, 1375*ms, 1125*ms, 875*ms, 625*ms, 500*ms, 500*ms, 500*ms)
		time.Sleep(500*ms + second + 3*second) // the last call's debt, what it stores, and 6 of the 8 steps of coldness
		s.wantWaits(0, 0, 500*ms, 500*ms)      // the stored second pays for 875ms and part of 625ms
		time.Sleep(time.Minute)
		s.wantWaits(0, 1375*ms)
	})
}

func TestColdFactorOfOneHasNoRamp(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		newSubject("2/s warmup 4s cold 1").wantWaits(0, 500*ms, 500*ms)
	})
}

func TestWarmUpOfNoTimeStillLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"1/s warmup 0s", "1/s warmup 999ns"} {
			s := newSubject(text)
			for range 5 {
				s.take(1)
			}
			near(t, text, s.elapsed(), 4*second, time.Microsecond)
		}
	})
}

func TestClumpsOfArrivalsDoNotKeepWarmUpCold(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("50000/s warmup 1s")
		passed := 0
		for range 1200 {
			time.Sleep(ms)
			passed = s.drain()
		}
		equal(t, "calls in the last millisecond", passed, 50)
	})
}

func TestCostsAreNotCutToMicroseconds(t *testing.T) {
	for rate, want := range map[float64]time.Duration{80_000: 12_500_000, 600_000: 1_666_667, 2_000_000: 500_000} {
		synctest.Test(t, func(t *testing.T) {
			s := newLimiter(t, pace.Smooth(pace.PerSecond(rate)))
			for range 1001 {
				s.take(1)
			}
			equal(t, "time of the last", s.elapsed(), want)
		})
	}
}

func TestFractionsOfANanosecondDoNotPileUp(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"3/s smooth burst 0", "3/s burst 1", "0.3/100ms burst 1", "3/s warmup 0s"} {
			s := newSubject(text)
			for range 1 + 300 {
				s.take(1)
			}
			equal(t, text, s.elapsed(), 100*second)
		}
	})
}

func TestRateFromADivisionIsReadAsItsFraction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newLimiter(t, pace.Bucket(pace.PerSecond(1.0/3), 1)).wantWaits(0, 3*second, 3*second)
		newLimiter(t, pace.Bucket(pace.PerSecond(100.0/3), 1)).wantWaits(0, 30*ms, 30*ms)
	})
}

func TestRoundingDoesNotLeaveABucketShortOfItsBurst(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		equal(t, "calls that passed", newSubject("10/13s burst 1").drain(), 1)

		s := newSubject("5/min burst 5")
		s.drain()
		time.Sleep(time.Minute)
		equal(t, "remaining", s.take(1).Remaining, 4)
	})
}

func TestPollingDoesNotDropFractions(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1/10s burst 1")
		for i := range 100 {
			equal(t, "try at "+s.elapsed().String(), s.TryAcquire(1), i%10 == 0)
			time.Sleep(second)
		}
	})
}

func TestUnlimitedGrantsEverythingAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"unlimited", "unlimited smooth", "unlimited burst 1", "unlimited warmup 1h"} {
			s := newSubject(text)
			for range 3 {
				must(t, s.take(1).Settle(t.Context(), math.MaxInt))
				s.take(math.MaxInt)
			}
			equal(t, text, s.Status(), pace.Status{Remaining: math.MaxInt})
			equal(t, "time", s.elapsed(), 0)
		}
	})
}

func TestTinyRateGrantsOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"5e-324/s smooth", "5e-324/s burst 1", "5e-324/s warmup 1s"} {
			s := newSubject(text)
			equal(t, text, s.drain(), 1)
			time.Sleep(50 * year)
			equal(t, text+" after 50 years", s.TryAcquire(1), false)
		}
	})
}

func TestHugeDebtSaturates(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"1/365day smooth", "1/365day warmup 1s", "5e-324/s burst 1", "1/365day burst 1"} {
			s := newSubject(text)
			var grants []*pace.Grant
			for range 20 {
				grants = append(grants, s.take(0))
			}
			for _, grant := range grants {
				must(t, grant.Settle(t.Context(), math.MaxInt))
				equal(t, text, s.refusal(1), forever)
			}
		}
	})
}

func TestHugeLimitsDoNotWrap(t *testing.T) {
	for _, limit := range []pace.Limit{
		pace.Smooth(pace.Per(math.MaxFloat64, 1)).WithBurst(math.MaxInt),
		pace.Bucket(pace.Per(1, forever), math.MaxInt),
		pace.Bucket(pace.PerSecond(math.MaxFloat64), math.MaxInt),
		pace.WarmUp(pace.PerSecond(1e30), forever).WithColdFactor(math.MaxFloat64),
		pace.Window(math.MaxInt, forever),
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newLimiter(t, limit)
			time.Sleep(200 * year)
			equal(t, limit.String()+" has room", s.Status().Remaining > 0, true)
			equal(t, limit.String()+" grants the most", s.TryAcquire(math.MaxInt), true)
			equal(t, limit.String()+" has a next permit", s.Status().NextPermit >= 0, true)
		})
	}
}

func TestDebtTooLargeForAWordIsKeptExactly(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1/365day smooth burst 0")
		var grants []*pace.Grant
		for range 280 {
			grants = append(grants, s.take(0))
		}
		for i, grant := range grants {
			must(t, grant.Settle(t.Context(), 1))
			equal(t, "retry after", s.refusal(1), time.Duration(i+1)*year)
		}
	})
}
