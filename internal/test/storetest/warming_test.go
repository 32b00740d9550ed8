package storetest

import "time"

var warming = []behaviour{
	{"a WarmUp that only sheds warms", func(s *scene) {
		l := s.fresh("10/s warmup 500ms")
		// A stall cools it, so any one run of passes will do. Cold, it passes one in three.
		for inARow := 0; inARow < 12; inARow++ {
			if !s.try(l, 1) {
				inARow = -1
			}
			if time.Since(s.began) > stall {
				s.Fatal("it has not warmed")
			}
			time.Sleep(120 * ms)
		}
	}},
	{"a cold WarmUp has no burst, nor has one that has cooled", func(s *scene) {
		l := s.fresh("20/s warmup 400ms")
		s.remains(l, 1)
		for range 15 {
			s.must(l.Wait(s.Context()))
		}
		time.Sleep(2 * time.Second)
		s.remains(l, 1)
	}},
	{"warmth is shared", func(s *scene) {
		here, there := s.pair("1000/s warmup 2s burst 0")
		s.take(here, 1500) // fully warm, after 2.5 s
		s.begin(there, 1_000_000, stall).passes()
		// Cold, these would cost a second more than at the full rate.
		idle := time.Since(s.began) - 2500*ms
		if debt := s.refusal(here, 1).RetryAfter; debt > 1000*time.Second+max(idle, 0)+ms {
			s.Fatalf("the debt is %v after at most %v of idleness", debt, idle)
		}
	}},
	{"a start rate climbs in a straight line", func(s *scene) {
		// In t hours that is 10t + 5t² permits.
		for permits, hours := range map[int]time.Duration{15: 1, 120: 4, 600: 10, 820: 12} {
			l := s.fresh("110/h warmup 10h from 10/h")
			s.take(l, permits)
			if wait, want := s.refusal(l, 1).RetryAfter, hours*time.Hour; (wait - want).Abs() > want/50 {
				s.Fatalf("%d permits take %v, want %v", permits, wait, want)
			}
		}
	}},
	{"oversleeping is not idleness", func(s *scene) {
		s.eventually(func() string {
			l := s.fresh("1M/s smooth burst 0")
			s.take(l, 20_000)
			_, err := l.Acquire(s.Context(), 0) // waits for that, and wakes late
			s.must(err)
			asked := time.Now()
			s.take(l, 100_000_000)
			// That call counts from when the waiter was due. It shows if the store answers quickly.
			wait := s.refusal(l, 1).RetryAfter
			paid := time.Since(asked) + wait
			return unless(paid <= 100*time.Second+time.Microsecond, "100 s of permits are paid for after %v", paid)
		})
	}},
}
