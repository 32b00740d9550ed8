package storetest

import (
	"context"
	"math"
	"sync"
	"time"
)

var settling = []behaviour{
	{"Settle corrects the cost for every process", func(s *scene) {
		for _, limit := range quotas {
			here, there := s.pair(limit)
			s.settle(s.take(here, 8), 3)
			s.remains(there, 7)
			s.settle(s.take(there, 2), 5)
			s.remains(here, 2)
			s.settle(s.take(here, 1), 1)
			s.cancel(s.take(there, 1))
			s.remains(here, 1)
		}
	}},
	{"a refund lets in a call that was just refused", func(s *scene) {
		l := s.fresh("10/h")
		grant := s.take(l, 10)
		s.refusal(l, 4)
		s.settle(grant, 6)
		s.take(l, 4)
	}},
	{"only the first of Settle and Cancel acts", func(s *scene) {
		l := s.fresh("10/h")
		grant := s.take(l, 8)
		equal(s, "a cost of -1 is an error", grant.Settle(s.Context(), -1) != nil, true)
		grant.Done()
		s.remains(l, 2)
		s.settle(grant, 5)
		s.settle(grant, 1)
		s.cancel(grant)
		s.remains(l, 5)
	}},
	{"Settle leaves PerCall parts and Cancel refunds them", func(s *scene) {
		l := s.fresh("3 calls/day, 100/h")
		s.settle(s.take(l, 10), 0)
		s.remains(l, 2)
		s.settle(s.take(l, 10), 20)
		s.remains(l, 1)
		s.cancel(s.take(l, 10))
		s.remains(l, 1)
		equal(s, "permits", s.usage(l)[1].Remaining, 80)
	}},
	{"corrections that come together all count", func(s *scene) {
		l := s.fresh("100 calls/day, 1000/day")
		var callers sync.WaitGroup
		for caller := range 60 {
			callers.Go(func() {
				grant, err := l.Acquire(s.Context(), 5)
				switch {
				case err != nil:
				case caller < 40:
					err = grant.Cancel(s.Context())
				default:
					err = grant.Settle(s.Context(), 2+caller%2*6)
				}
				if err != nil {
					s.Error(err)
				}
			})
		}
		callers.Wait()
		usage := s.usage(l)
		equal(s, "calls and permits", [2]int{usage[0].Remaining, usage[1].Remaining}, [2]int{80, 1000 - 10*2 - 10*8})
	}},
	{"a correction counts even if its context is done", func(s *scene) {
		here, there := s.pair("10/h")
		over, cancel := context.WithCancel(s.Context())
		cancel()
		// It may report that it could not wait for the answer.
		_ = s.take(here, 8).Settle(over, 3)
		s.comesToRemain(there, 7)
		_ = here.Pause(over, time.Hour)
		s.comesToRemain(there, 0)
	}},
	{"a waiter's grant can be settled", func(s *scene) {
		l := s.fresh("10/day")
		grant := s.take(l, 10)
		first, second := s.queue(l, 4), s.queue(l, 5)
		s.cancel(grant)
		s.settle(first.passes(), 1)
		s.cancel(second.passes())
		s.remains(l, 9)
	}},
	{"an overrun becomes debt", func(s *scene) {
		l := s.fresh("1/h burst 10")
		s.settle(s.take(l, 10), 35)
		s.refusedFor(l, 1, 26*time.Hour)
		l = s.fresh("1/h smooth burst 0")
		s.settle(s.take(l, 1), 35)
		s.refusedFor(l, 1, 35*time.Hour)
	}},
	{"an overrun is paid in full in a Window", func(s *scene) {
		here, there := s.pair("10/h")
		s.settle(s.take(here, 10), 35)
		s.refusedFor(there, 5, 3*time.Hour)
		s.refusedFor(there, 6, 4*time.Hour)
	}},
	{"a Window's overrun is still owed when the period has passed", func(s *scene) {
		l := s.fresh("10/300ms")
		s.settle(s.take(l, 10), 10_000)
		time.Sleep(time.Second)
		s.refusedFor(l, 1, 300*time.Second)
	}},
	{"a huge overrun saturates", func(s *scene) {
		for _, limit := range quotas {
			l := s.fresh(limit)
			s.settle(s.take(l, 1), math.MaxInt)
			if wait := s.refusal(l, 1).RetryAfter; wait < 100*365*day {
				s.Fatalf("%s: RetryAfter is %v", limit, wait)
			}
			s.reset(l)
			s.take(l, 10)
		}
	}},
	{"an old grant cannot be turned into a burst", func(s *scene) {
		for _, limit := range []string{"10/s burst 10", "10/s"} {
			l := s.fresh(limit)
			old := s.take(l, 10)
			time.Sleep(time.Second + 2*leaseLife)
			emptied := time.Now()
			s.take(l, 10)
			s.cancel(old)
			if remaining, since := s.status(l).Remaining, time.Since(emptied); float64(remaining) > 10*since.Seconds() {
				s.Fatalf("%s: %d remain, %v after it was emptied", limit, remaining, since)
			}
		}
	}},
	{"a refund gives what has not been regained", func(s *scene) {
		l := s.fresh("10/s burst 1000")
		grant := s.take(l, 1000)
		time.Sleep(time.Second)
		s.take(l, 10)
		s.cancel(grant) // at least 10 of its permits have come back by themselves
		if remaining := s.status(l).Remaining; remaining < 990 || s.store.inMemory() && remaining != 990 {
			s.Fatalf("%d remain, want 990", remaining)
		}
	}},
	{"a grant from before Reset is not refunded but its overrun is charged", func(s *scene) {
		for _, limit := range quotas {
			here, there := s.pair(limit)
			refunded, overrun := s.take(here, 5), s.take(here, 1)
			s.reset(there)
			s.take(there, 6)
			s.cancel(refunded)
			s.remains(here, 4)
			s.settle(overrun, 3)
			s.remains(here, 2)
		}
	}},
}
