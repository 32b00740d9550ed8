package storetest

import (
	"testing"
	"time"

	"github.com/pace/pace"
)

const (
	plenty = 1_000_000
	// heat is how many calls in a row make a key hot.
	heat = 200
)

func TestLeases(t *testing.T) { runTogether(t, group{everyStore, leases}) }

// hot calls l so fast that a shared limiter takes leases, and returns one more grant.
func (s *scene) hot(l Limiter, n int) *pace.Grant {
	s.Helper()
	for range heat {
		s.take(l, n)
	}
	return s.take(l, n)
}

// onEachAmple runs a test on limits that hold plenty, and regain none of it meanwhile.
func onEachAmple(test func(s *scene, here, there Limiter)) func(*scene) {
	return func(s *scene) {
		for _, limit := range []string{"1M/day", "1/day burst 1M", "1M calls/day, 1M/calendar month in " + s.midday().Location().String()} {
			here, there := s.pair(limit)
			test(s, here, there)
		}
	}
}

var leases = []behaviour{
	{"what a hot caller has not used goes back", onEachAmple(func(s *scene, here, there Limiter) {
		equal(s, label(here)+"Remaining", s.hot(here, 1).Remaining, plenty-heat-1)
		s.remains(here, plenty-heat-1)
		s.comesToRemain(there, plenty-heat-1)
	})},
	{"a Window counts a leased permit from no sooner than its use", func(s *scene) {
		for range 5 {
			l := s.fresh("1M/day")
			s.hot(l, 1)
			time.Sleep(leaseLife / 4)
			asked := time.Now()
			s.take(l, 1)
			if wait := s.refusal(l, plenty).RetryAfter; wait < day-time.Since(asked)-10*time.Microsecond {
				s.Fatalf("the Window is empty after %v", wait)
			}
		}
	}},
	{"a hot caller can take all that remains", onEachAmple(func(s *scene, here, _ Limiter) {
		s.hot(here, 1)
		s.take(here, plenty-heat-1)
		s.refusal(here, 1)
	})},
	{"a hot caller's grants are settled", onEachAmple(func(s *scene, here, there Limiter) {
		s.settle(s.hot(here, 10), 3)
		s.settle(s.hot(here, 10), 500)
		s.cancel(s.hot(here, 10))
		late := s.hot(here, 10)
		s.comesToRemain(there, plenty-4*heat*10-3-500-10)
		s.settle(late, 4) // long after its lease
		s.remains(there, plenty-4*heat*10-3-500-4)
	})},
	{"a hot caller's overrun stops it at once", onEachAmple(func(s *scene, here, _ Limiter) {
		s.settle(s.hot(here, 1), 2*plenty)
		s.refusal(here, 1)
	})},
	{"a hot caller's Cancel refunds its call", func(s *scene) {
		here, there := s.pair("100k calls/day, 1M/day")
		s.cancel(s.hot(here, 2))
		s.settle(s.hot(here, 2), 0)
		s.comesToRemain(there, 100_000-2*heat-1)
		equal(s, "permits", s.usage(there)[1].Remaining, plenty-4*heat)
	}},
	{"a pause stops a hot caller", onEachAmple(func(s *scene, here, there Limiter) {
		s.hot(here, 1)
		s.pause(here, time.Hour)
		s.refusedFor(here, 1, time.Hour)
		s.reset(here)
		s.hot(here, 1)
		s.pause(there, time.Hour)
		time.Sleep(leaseLife)
		s.refusedFor(here, 1, time.Hour)
	})},
	{"after Reset a hot caller is charged anew and refunded nothing", onEachAmple(func(s *scene, here, there Limiter) {
		old := s.hot(here, 1)
		s.reset(here)
		s.take(here, 1)
		s.take(there, 5000)
		s.cancel(old)
		time.Sleep(moment)
		s.comesToRemain(there, plenty-5001)

		s.hot(here, 1)
		s.reset(there)
		s.take(there, 5000)
		time.Sleep(moment)
		s.remains(there, plenty-5000)
	})},
	{"SetLimit applies to a hot caller at once, and to what it has used", func(s *scene) {
		l := s.fresh("1M/day")
		s.hot(l, 1)
		s.setLimit(l, "203/day")
		s.take(l, 1)
		s.take(l, 1)
		s.refusal(l, 1)
	}},
	{"what a hot caller has not used goes back though its limit gains a part", func(s *scene) {
		l := s.fresh("1M/day")
		s.hot(l, 1)
		s.setLimit(l, "1M/day, 1M calls/h")
		equal(s, "Remaining", s.usage(l)[0].Remaining, plenty-heat-1)
	}},
	{"a hot caller does not keep overtaking a waiter", onEachAmple(func(s *scene, here, there Limiter) {
		s.hot(here, 1)
		large := s.begin(there, plenty, pace.Forever)
		for start := time.Now(); s.try(here, 1); time.Sleep(20 * time.Microsecond) {
			if time.Since(start) > stall {
				s.Fatal("its tries still pass")
			}
		}
		large.stillWaits()
	})},
}
