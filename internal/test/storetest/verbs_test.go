package storetest

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/pace/pace"
)

// quotas each grant 10 permits now, and the next one in an hour.
var quotas = []string{"10/h", "1/h burst 10", "100 calls/day, 10/h", "1/h burst 10, 50/day"}

var verbs = []behaviour{
	{"each kind grants what it has and says when there is more", func(s *scene) {
		for _, c := range []struct {
			limit string
			calls int
			wait  time.Duration
		}{
			{"5/h", 5, time.Hour},
			{"2/h burst 5", 5, 30 * time.Minute},
			{"1/h smooth burst 0", 1, time.Hour},
			{"1/h warmup 60h burst 0", 1, 2*time.Hour + 58*time.Minute},
			{"3 calls/day, 1/h burst 5", 3, day},
			{"4/h, 1/day burst 4", 4, day},
		} {
			l := s.fresh(c.limit)
			equal(s, c.limit+": Status", s.status(l), pace.Status{Remaining: c.calls})
			for left := c.calls - 1; left >= 0; left-- {
				grant := s.take(l, 1)
				equal(s, c.limit+": Remaining", grant.Remaining, left)
				equal(s, c.limit+": Waited", grant.Waited, 0)
				equal(s, c.limit+": Fallback", grant.Fallback, false)
			}
			s.refusedFor(l, 1, c.wait)
			s.refusedFor(s.another(c.limit), 1, c.wait)
			s.leftOf(c.limit+": NextPermit", s.status(l).NextPermit, c.wait)
		}
	}},
	{"every verb takes permits", func(s *scene) {
		l := s.fresh("10/h")
		_, err := l.Acquire(s.Context(), 3)
		s.must(err)
		_, err = l.AcquireWithin(s.Context(), 2, time.Minute)
		s.must(err)
		s.must(l.Wait(s.Context()))
		equal(s, "a try", s.try(l, 3), true)
		equal(s, "a try for too many", s.try(l, 2), false)
		s.remains(l, 1)
	}},
	{"a grant and a refusal describe the tightest part", func(s *scene) {
		l := s.fresh("100/day, 2/h burst 10")
		grant := s.take(l, 7)
		equal(s, "Remaining", grant.Remaining, 3)
		equal(s, "Rate", grant.Rate, pace.Per(2, time.Hour))
		equal(s, "Piece", grant.Piece, 1)
		s.leftOf("Refill", grant.Refill, 30*time.Minute)
		refusal := s.refusal(l, 5)
		equal(s, "the refusal's Remaining", refusal.Remaining, 3)
		equal(s, "the refusal's Rate", refusal.Rate, pace.Per(2, time.Hour))
		equal(s, "Cause", refusal.Cause, nil)
		s.leftOf("RetryAfter", refusal.RetryAfter, time.Hour)
	}},
	{"the parts are charged together or not at all", func(s *scene) {
		l := s.fresh("3 calls/day, 10/h")
		s.take(l, 8)
		s.refusedFor(l, 3, time.Hour)
		s.take(l, 1)
		s.take(l, 1)
		s.refusedFor(l, 1, day)
	}},
	{"Smooth lets a call of any size pay later", func(s *scene) {
		l := s.fresh("1/min smooth burst 0")
		s.take(l, 6000)
		s.refusedFor(l, 1, 100*time.Hour)
	}},
	{"Unlimited grants all but obeys a pause", func(s *scene) {
		here, there := s.pair("unlimited")
		s.take(here, math.MaxInt32)
		s.take(there, math.MaxInt32)
		s.pause(here, time.Hour)
		s.refusedFor(here, 1, time.Hour)
		time.Sleep(leaseLife)
		s.refusedFor(there, 1, time.Hour)
	}},
	{"a call that cannot be served in time is refused at once", func(s *scene) {
		for _, limit := range quotas {
			l := s.fresh(limit)
			s.take(l, 10)
			for _, maxWait := range []time.Duration{math.MinInt64, -1, 0, 50 * time.Minute} {
				refusal := s.begin(l, 1, maxWait).isRefused()
				s.leftOf(limit+": RetryAfter", refusal.RetryAfter, time.Hour)
				equal(s, limit+": Cause", refusal.Cause, nil)
			}
			ctx, stop := context.WithTimeout(s.Context(), 2*stall)
			_, err := l.Acquire(ctx, 1)
			equal(s, "the context's error", ctx.Err(), nil)
			stop()
			s.leftOf(limit+": RetryAfter", s.asRefusal(limit, err).RetryAfter, time.Hour)
			equal(s, "it matches DeadlineExceeded", errors.Is(err, context.DeadlineExceeded), true)
			equal(s, "Waiters", s.status(l).Waiters, 0)
		}
	}},
	{"waiting RetryAfter is enough", func(s *scene) {
		for _, limit := range []string{"3/400ms", "7/s burst 3", "7/s smooth burst 0", "7/s warmup 1s burst 0"} {
			l := s.fresh(limit)
			for refusals := 0; refusals < 3; {
				if _, err := l.AcquireWithin(s.Context(), 2, 0); err != nil {
					time.Sleep(s.asRefusal(limit, err).RetryAfter)
					s.take(l, 2)
					refusals++
				}
			}
		}
	}},
	{"a call for more than the limit holds is ErrTooLarge", func(s *scene) {
		for _, limit := range append([]string{"10/calendar month"}, quotas...) {
			l := s.fresh(limit)
			for _, n := range []int{11, math.MaxInt} {
				c := s.begin(l, n, pace.Forever)
				c.failsWith(pace.ErrTooLarge)
				equal(s, "it matches ErrRefused", errors.Is(c.err, pace.ErrRefused), false)
			}
			s.remains(l, 10)
		}
		s.take(s.fresh("10 calls/h"), 11)
	}},
	{"a wrong call takes nothing", func(s *scene) {
		l := s.fresh("10/h")
		if _, err := l.Acquire(s.Context(), -1); err == nil || errors.Is(err, pace.ErrRefused) {
			s.Fatalf("a call for -1: got error %v", err)
		}
		over, cancel := context.WithCancel(s.Context())
		cancel()
		_, err := l.Acquire(over, 1)
		equal(s, "a call whose context is done", errors.Is(err, context.Canceled), true)
		equal(s, "Wait", errors.Is(l.Wait(over), context.Canceled), true)
		s.remains(l, 10)
	}},
	{"a call for nothing costs nothing but waits its turn", func(s *scene) {
		l := s.fresh("5 calls/h, 10/h")
		s.take(l, 0)
		s.remains(l, 5)
		grant := s.take(l, 10)
		s.take(l, 0)
		ahead := s.queue(l, 1)
		s.refusedFor(l, 0, time.Hour)
		nothing := s.queue(l, 0)
		s.cancel(grant)
		ahead.passes()
		nothing.passes()
		s.remains(l, 4)
	}},
	{"a pause holds every process and only ever extends", func(s *scene) {
		here, there := s.pair("10/day")
		s.pause(here, -time.Hour)
		s.take(there, 1)
		s.pause(here, 2*time.Hour)
		s.pause(there, time.Hour)
		for _, l := range []Limiter{here, there} {
			s.refusedFor(l, 1, 2*time.Hour)
			s.refusedFor(l, 0, 2*time.Hour)
			s.remains(l, 0)
		}
		s.pause(there, pace.Forever)
		if wait := s.refusal(there, 1).RetryAfter; wait < 100*365*day {
			s.Fatalf("a pause for ever ends after %v", wait)
		}
	}},
	{"a pause ends by itself", func(s *scene) {
		here, there := s.pair("10/day")
		start := time.Now()
		s.pause(here, 500*ms)
		s.begin(there, 1, pace.Forever).passes()
		if waited := time.Since(start); waited < 500*ms {
			s.Fatalf("passed after %v", waited)
		}
		s.remains(there, 9)
	}},
	{"Reset forgets usage, debt and a pause", func(s *scene) {
		for _, limit := range quotas {
			here, there := s.pair(limit)
			s.settle(s.take(here, 10), 40)
			s.pause(here, day)
			s.refusal(there, 10)
			s.refusal(here, 10)
			s.reset(here)
			s.take(here, 4)
			s.eventually(func() string { return unless(s.try(there, 6), "%s: the other is still refused", limit) })
			s.remains(here, 0)
		}
	}},
	{"Usage tells of each part and takes nothing", func(s *scene) {
		const limit = "5 calls/day, 1/h burst 100, 50/2h"
		here, there := s.pair(limit)
		parts := s.parse(limit).Parts()
		for i, usage := range s.usage(here) {
			equal(s, "unused", usage, pace.Usage{Limit: parts[i], Remaining: []int{5, 100, 50}[i]})
		}
		s.take(here, 10)
		s.take(there, 20)
		for _, l := range []Limiter{here, there, here} {
			usage := s.usage(l)
			equal(s, "parts", len(usage), 3)
			for i, whole := range []time.Duration{day, 30 * time.Hour, 2 * time.Hour} {
				equal(s, "Limit", usage[i].Limit, parts[i])
				equal(s, parts[i].String()+": Remaining", usage[i].Remaining, []int{3, 70, 20}[i])
				s.leftOf(parts[i].String()+": until it is whole", usage[i].UntilFull, whole)
			}
		}
	}},
}

var likeAKey = []behaviour{
	{"a new state is like one that has long been idle", func(s *scene) {
		const limit = "1/h smooth burst 5"
		s.fresh(limit)
		for call := range 7 {
			equal(s, "a try by a new process passes", s.try(s.another(limit), 1), call < 6)
		}
	}},
}
