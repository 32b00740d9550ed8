package storetest

import (
	"slices"
	"time"
)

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
		const interval, run = 20 * ms, 4
		for _, limit := range []string{"50/s burst 1", "50/s smooth burst 0"} {
			l := s.fresh(limit)
			// If lateness were lost, every run of calls would be slow by the sum of it.
			s.eventually(func() string {
				var times []time.Time
				for range 7 * run {
					s.must(l.Wait(s.Context()))
					times = append(times, time.Now())
				}
				var spans []time.Duration
				for i := range times[run:] {
					spans = append(spans, times[i+run].Sub(times[i]))
				}
				slices.Sort(spans)
				quick := spans[len(spans)/4]
				return unless(quick <= run*interval, "%s: even a quick run of %d calls takes %v", limit, run, quick)
			})
		}
	}},
}
