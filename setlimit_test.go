package pace_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

func TestSetLimitKeepsUsage(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, c := range []struct {
			why, from, to string
			remaining     int // after 4 permits were taken under from
		}{
			{"Smooth stays as full", "10/s smooth", "100/s smooth", 60 + 1},
			{"WarmUp stays as full", "1000/s warmup 0s", "2000/s warmup 0s", 12 + 1},
			{"Bucket keeps its balance", "10/s burst 10", "100/s burst 100", 6},
			{"up to the new burst", "10/s burst 10", "10/s burst 3", 3},
			{"Window keeps its log", "10/min", "100/h", 96},
			{"though it is now overfull", "10/min", "3/min", 0},
			{"a new kind starts as new", "10/min", "10/min burst 10", 10},
			{"an added part leaves the old alone", "10/min", "99/s, 10/min", 6},
			{"so does a dropped one", "5 calls/min, 10/min", "10/min", 6},
			{"a new Window counts what any old one remembers", "10/day", "100/s, 30/30day", 26},
			{"in either order", "10/day", "30/30day, 100/s", 26},
			{"and so does a Calendar", "10/day", "30/calendar month", 26},
			{"which hands its count on too", "10/calendar month", "30/day", 26},
			{"parts may change places", "10/s burst 10, 99/s burst 50", "99/s burst 50, 10/s burst 20", 6},
		} {
			s := newSubject(c.from)
			s.take(4)
			s.set(c.to)
			equal(t, c.why, s.Status().Remaining, c.remaining)
		}
	})
}

func TestSetLimitKeepsWarmth(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("2/s warmup 4s")
		s.wantWaits(0, 1375*ms) // coldness is 6 of 8, and 2.25 permits are owed
		s.set("1/s warmup 4s")  // coldness is 3 of 4, and the debt ends when it would have
		s.wantWaits(1125*ms, 1500*ms, second)
	})
}

func TestLongerWindowDoesNotReviveExpiredGrants(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("10/s")
		s.take(7)
		time.Sleep(500 * ms)
		s.take(1)
		time.Sleep(500 * ms)
		s.set("10/min")
		s.wantRemaining(9)
	})
}

func TestNewRateAppliesToDebtAndWaiters(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("0.01/s smooth burst 0")
		waiter := s.joinMany(2)[1]
		time.Sleep(second)
		s.set("100/s smooth burst 0")
		waiter.endsAt(second+9900*time.Microsecond, nil) // 0.99 permits were still owed
	})
}

func TestSettingAnEqualLimitChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("10/s burst 10")
		granted := s.drain()
		for range 100 {
			s.set("10/s burst 10")
			time.Sleep(100 * ms)
			granted += s.drain()
		}
		equal(t, "grants", granted, 110)
	})
}

func TestSetLimitTurnsAwayWaitersThatItCannotServe(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("1/s burst 10")
		s.take(10)
		hasty, large, patient := s.join(1, 30*second), s.join(10, forever), s.join(1, time.Minute)
		s.set("1/min burst 5")
		hasty.endsAt(0, pace.ErrRefused)
		large.endsAt(0, pace.ErrTooLarge)
		patient.endsAt(time.Minute, nil)
	})
}

func TestInfiniteRateClearsDebtAndFreesWaiters(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, infinite := range []string{"unlimited", "unlimited smooth"} {
			s := newSubject("10/s smooth")
			s.take(1_000_000)
			waiter := s.join(1, forever)
			s.set(infinite)
			waiter.endsAt(0, nil)
			s.take(math.MaxInt)
			s.set("10/s smooth")
			equal(t, "remaining after "+infinite, s.Status().Remaining, 10+1)
		}
	})
}

func TestAfterAnInfiniteRateBucketIsFullAndWarmUpIsWarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newLimiter(t, parse(t, "1/s burst 5"))
		s.drain()
		s.set("unlimited burst 5")
		s.set("1/s burst 5")
		s.wantRemaining(5)

		s.set("unlimited")
		s.set("2/s warmup 4s")
		s.wantWaits(0, 500*ms, 500*ms)
	})
}

func TestInvalidLimitIsNotSet(t *testing.T) {
	l := pace.New(pace.Window(5, second))
	says(t, l.SetLimit(pace.Smooth(pace.PerSecond(0))), "above zero")
	equal(t, "limit", l.Limit(), pace.Window(5, second))

	both := pace.All(pace.Window(5, second).PerCall(), pace.Smooth(pace.PerSecond(2)))
	must(t, l.SetLimit(both))
	equal(t, "limit", l.Limit(), both)
}
