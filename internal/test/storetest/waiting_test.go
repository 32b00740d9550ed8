package storetest

import (
	"context"
	"errors"
	"time"

	"github.com/pace/pace"
)

// byEither runs a test twice: the actor is the waiters' own process, and then another.
func byEither(limit string, test func(s *scene, waiters, actor Limiter)) func(*scene) {
	return func(s *scene) {
		l := s.fresh(limit)
		test(s, l, l)
		s.Log("by another process")
		punctual(func(s *scene) {
			here, there := s.pair(limit)
			test(s, here, there)
		})(s)
	}
}

var waiting = []behaviour{
	{"waiters go in order and at once when their process refunds", punctual(func(s *scene) {
		l := s.fresh("10/day")
		var grants []*pace.Grant
		var line []*call
		for range 10 {
			grants = append(grants, s.take(l, 1))
		}
		for range 10 {
			line = append(line, s.queue(l, 1))
		}
		prompt := 0
		for i, c := range line {
			s.cancel(grants[i])
			refunded := time.Now()
			c.passes()
			if time.Since(refunded) < moment {
				prompt++
			}
			equal(s, "Waiters", s.status(l).Waiters, len(line)-i-1)
			for _, behind := range line[i+1:] {
				behind.stillWaits()
			}
		}
		// A busy machine delays some. Waiting for the next look would delay all.
		if prompt < 3 {
			s.Fatalf("only %d of 10 went within %v of the refund", prompt, moment)
		}
	})},
	{"the waiters of several processes go in order of arrival", punctual(func(s *scene) {
		const limit = "6/day"
		processes := []Limiter{s.fresh(limit), s.another(limit), s.another(limit)}
		var grants []*pace.Grant
		var line []*call
		for range 6 {
			grants = append(grants, s.take(processes[0], 1))
		}
		for _, i := range []int{1, 1, 2, 0, 1, 2} {
			s.comesToCount(processes[i], len(line))
			line = append(line, s.queue(processes[i], 1))
		}
		for i, c := range line {
			s.cancel(grants[i])
			c.passes()
			s.keepWaiting(line[i+1:]...)
		}
	})},
	{"nobody returns early", func(s *scene) {
		for _, limit := range []string{"10/s burst 1", "1/100ms", "10/s smooth burst 0"} {
			l := s.fresh(limit)
			for i := range 6 {
				asked := time.Now()
				grant, err := l.Acquire(s.Context(), 1)
				s.must(err)
				if passed := time.Since(s.began); passed < time.Duration(i)*100*ms-ms || grant.Waited > time.Since(asked) {
					s.Fatalf("%s: call %d passed after %v, and says that it waited %v of %v", limit, i, passed, grant.Waited, time.Since(asked))
				}
			}
		}
	}},
	{"a waiter says how long it waited", func(s *scene) {
		l := s.fresh("1/day")
		grant := s.take(l, 1)
		c := s.queue(l, 1)
		s.keepWaiting(c)
		s.cancel(grant)
		if waited := c.passes().Waited; waited < moment || waited > time.Since(s.began) {
			s.Fatalf("Waited is %v", waited)
		}
	}},
	{"nobody overtakes a large call", byEither("10/day", func(s *scene, waiters, actor Limiter) {
		grant := s.take(waiters, 6)
		large := s.queue(waiters, 10)
		s.comesToCount(actor, 1)
		equal(s, "a try passes", s.try(actor, 1), false)
		s.remains(actor, 0)
		small := s.queue(actor, 1)
		s.keepWaiting(large, small)
		s.cancel(grant)
		large.passes()
		s.keepWaiting(small)
	})},
	{"RetryAfter counts those ahead", byEither("1/h burst 5", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 5)
		for _, n := range []int{2, 3, 1} {
			s.queue(waiters, n)
		}
		s.comesToCount(actor, 3)
		s.leftOf("NextPermit", s.status(actor).NextPermit, 7*time.Hour)
		s.leftOf("RetryAfter", s.begin(actor, 2, 7*time.Hour).isRefused().RetryAfter, 8*time.Hour)
		s.queueWithin(actor, 2, 8*time.Hour+time.Second)
	})},
	{"RetryAfter counts those ahead in a Window", byEither("10/h", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 10)
		for range 5 {
			s.queue(waiters, 5)
		}
		s.comesToCount(actor, 5)
		s.refusedFor(actor, 5, 3*time.Hour)
		s.refusedFor(actor, 6, 4*time.Hour)
	})},
	{"RetryAfter counts the calls ahead", byEither("2 calls/h, 1000/h", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 10)
		s.take(waiters, 10)
		for range 4 {
			s.queue(waiters, 10)
		}
		s.comesToCount(actor, 4)
		s.refusedFor(actor, 1, 3*time.Hour)
	})},
	{"waiters move up when one leaves", byEither("10/day", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 7)
		ahead := s.queue(actor, 5)
		s.comesToCount(waiters, 1)
		behind := s.queue(waiters, 2)
		ahead.leaves()
		behind.passes()
		equal(s, "Status", s.status(waiters), pace.Status{Remaining: 1})
	})},
	{"a waiter who leaves long before its turn does not pass it to a later one", byEither("10/day", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 5)
		leaving := s.queue(actor, 6)
		s.comesToCount(waiters, 1)
		small := s.queue(waiters, 1)
		s.comesToCount(actor, 2)
		later := s.queue(actor, 6)
		leaving.leaves()
		small.passes()
		later.stillWaits()
	})},
	{"a waiter who leaves from the middle is no longer counted", byEither("1/h burst 5", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 5)
		first, middle, last := s.queue(waiters, 1), s.queue(waiters, 4), s.queue(waiters, 1)
		s.comesToCount(actor, 3)
		middle.leaves()
		s.comesToCount(actor, 2)
		s.queueWithin(actor, 1, 3*time.Hour+time.Second)
		s.keepWaiting(first, last)
	})},
	{"the last waiter to leave leaves nothing owed", byEither("10/day", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 7)
		s.queue(waiters, 5).leaves()
		s.take(waiters, 1)
		s.comesToRemain(actor, 2)
		equal(s, "Waiters", s.status(actor).Waiters, 0)
	})},
	{"waiters move up after a refund", byEither("1/day burst 10", func(s *scene, waiters, actor Limiter) {
		grant := s.take(actor, 10)
		first, second, third := s.queue(waiters, 3), s.queue(waiters, 3), s.queue(waiters, 3)
		s.settle(grant, 2)
		first.passes()
		second.passes()
		s.keepWaiting(third)
	})},
	{"waiters move up after Reset and keep their places", byEither("10/day", func(s *scene, waiters, actor Limiter) {
		s.take(actor, 10)
		first, second, third := s.queue(waiters, 6), s.queue(waiters, 5), s.queue(waiters, 1)
		s.reset(actor)
		first.passes()
		s.keepWaiting(second, third)
	})},
	{"waiters move up under a higher limit", func(s *scene) {
		l := s.fresh("10/day")
		s.take(l, 10)
		first, second, third := s.queue(l, 6), s.queue(l, 4), s.queue(l, 1)
		s.setLimit(l, "20/day")
		first.passes()
		second.passes()
		s.keepWaiting(third)
		s.setLimit(l, "unlimited")
		third.passes()
	}},
	{"a pause holds those who already wait", byEither("10/day", func(s *scene, waiters, actor Limiter) {
		grant := s.take(waiters, 10)
		c := s.queue(waiters, 1)
		s.pause(actor, time.Hour)
		s.cancel(grant)
		s.keepWaiting(c)
		s.reset(actor)
		c.passes()
	})},
	{"a pause refuses the waiters that it makes late", byEither("1/h burst 1", func(s *scene, waiters, actor Limiter) {
		s.take(waiters, 1)
		head := s.queueWithin(waiters, 1, 2*time.Hour)
		patient := s.queue(waiters, 1)
		tail := s.queueWithin(waiters, 1, 4*time.Hour)
		s.pause(actor, 5*time.Hour)
		for _, c := range []*call{head, tail} {
			if wait := c.isRefused().RetryAfter; wait < 5*time.Hour-time.Since(s.began) {
				s.Fatalf("RetryAfter is %v", wait)
			}
		}
		s.keepWaiting(patient)
	})},
	{"an overrun refuses the waiters that it makes late", byEither("1/h burst 1", func(s *scene, waiters, actor Limiter) {
		grant := s.take(actor, 1)
		patient := s.queue(waiters, 1)
		late := s.queueWithin(waiters, 1, 3*time.Hour)
		inTime := s.queueWithin(waiters, 1, 5*time.Hour+time.Second)
		s.settle(grant, 4)
		late.isRefused()
		s.keepWaiting(patient, inTime)
	})},
	{"a lower limit refuses the waiters that it makes late or too large", func(s *scene) {
		l := s.fresh("10/h")
		s.take(l, 10)
		patient, large, late := s.queue(l, 1), s.queue(l, 8), s.queueWithin(l, 1, 5*time.Hour)
		s.setLimit(l, "5/day")
		large.failsWith(pace.ErrTooLarge)
		s.leftOf("RetryAfter", late.isRefused().RetryAfter, day)
		s.keepWaiting(patient)
	}},
	{"a waiter whom a pause pushes past its deadline is told why", func(s *scene) {
		l := s.fresh("1/h")
		s.take(l, 1)
		ctx, stop := context.WithTimeout(s.Context(), 2*time.Hour)
		defer stop()
		result := make(chan error, 1)
		go func() { result <- l.Wait(ctx) }()
		s.comesToCount(l, 1)
		s.pause(l, 3*time.Hour)
		s.comesToCount(l, 0)
		err := <-result
		s.leftOf("RetryAfter", s.asRefusal("Wait", err).RetryAfter, 3*time.Hour)
		equal(s, "it matches DeadlineExceeded", errors.Is(err, context.DeadlineExceeded), true)
	}},
	{"Status and MaxWaiters count the waiters of all processes", punctual(func(s *scene) {
		s.bounds.MaxWaiters = 4
		here, there := s.pair("1/h burst 1")
		s.take(here, 1)
		first := s.queue(here, 1)
		s.queue(here, 1)
		s.queue(here, 1)
		s.comesToCount(there, 3)
		s.queue(there, 1)
		for _, l := range []Limiter{here, there, s.another("1/h burst 1")} {
			s.comesToCount(l, 4)
			refusal := s.begin(l, 1, pace.Forever).isRefused()
			s.leftOf("RetryAfter", refusal.RetryAfter, 5*time.Hour)
			equal(s, "the refusal has a Cause", refusal.Cause != nil, true)
		}
		first.leaves()
		s.comesToCount(there, 3)
		s.queue(there, 1)
	})},
	{"a stale forecast refuses nobody", func(s *scene) {
		for _, limit := range quotas {
			l := s.fresh(limit)
			s.take(l, 10)
			var crowd []*call
			for range 100 {
				crowd = append(crowd, s.begin(l, 1, pace.Forever))
			}
			s.comesToCount(l, 100)
			s.refusal(l, 1)
			for _, c := range crowd {
				c.giveUp()
			}
			for _, c := range crowd {
				c.failsWith(context.Canceled)
			}
			s.queueWithin(l, 1, time.Hour+time.Second)
		}
	}},
	{"a cancellation that races a grant takes all or nothing", func(s *scene) {
		const permits = 60
		l := s.fresh("60/day")
		passed := 0
		for round := range permits / 2 {
			rest := s.take(l, permits-passed)
			c := s.queue(l, 1)
			defer time.AfterFunc(time.Duration(round)*50*time.Microsecond, c.giveUp).Stop()
			s.cancel(rest)
			if c.end() == nil {
				passed++
			} else {
				c.failsWith(context.Canceled)
			}
			s.comesToRemain(l, permits-passed)
		}
	}},
}

// overload has the loads under which a line of fixed slots does far worse than one that moves.
var overload = []behaviour{
	{"estimates that settle low keep a Bucket busy", func(s *scene) {
		// These take 3 s. If refunds freed nothing they would take 39.
		load := Load{Callers: 50, Calls: 4, Permits: 4000, MaxWait: pace.Forever, Work: 50 * ms, Cost: 400}
		equal(s, "calls", len(s.offer(s.fresh("20000/s burst 20000"), load, stall)), 200)
	}},
	{"estimates that settle low keep a Window busy", func(s *scene) {
		load := Load{Callers: 6, Calls: 1, Permits: 50, MaxWait: pace.Forever, Work: 50 * ms, Cost: 1}
		l := s.fresh("100/h")
		equal(s, "calls", len(s.offer(l, load, stall)), 6)
		s.remains(l, 94)
	}},
	{"callers who give up leave the rate to the others", punctual(func(s *scene) {
		load := Load{Every: 10 * ms, Permits: 1, MaxWait: pace.Forever, GiveUp: time.Second}
		records := s.offer(s.fresh("50/s burst 5"), load, 6*time.Second)
		keepsBucket(s, records, 50, 5)
		if late := grantedSince(records, s.began.Add(3*time.Second)); late < 50 {
			s.Fatalf("%d grants in the last three seconds, want about 150", late)
		}
	})},
}
