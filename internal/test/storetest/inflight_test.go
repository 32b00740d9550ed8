package storetest

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pace/pace"
)

// withPlaces sets MaxInFlight for a test.
func withPlaces(places int, test func(*scene)) func(*scene) {
	return func(s *scene) {
		s.bounds.MaxInFlight = places
		test(s)
	}
}

var inFlight = []behaviour{
	{"a call needs a free place and takes nothing without one", withPlaces(2, func(s *scene) {
		here, there := s.pair("100/day")
		grant := s.take(here, 1)
		s.take(there, 1)
		for _, l := range []Limiter{here, there} {
			equal(s, "the refusal says why", s.refusal(l, 5).Cause != nil, true)
			equal(s, "a try passes", s.try(l, 5), false)
		}
		grant.Done()
		equal(s, "Remaining", s.usage(here)[0].Remaining, 98)
		s.take(here, 1)
	})},
	{"each end of a grant frees its place once", withPlaces(2, func(s *scene) {
		l := s.fresh("100/day")
		s.take(l, 1)
		for _, end := range []func(*pace.Grant){
			(*pace.Grant).Done, s.cancel,
			func(g *pace.Grant) { s.settle(g, 5) },
			func(g *pace.Grant) { s.settle(g, 2) },
			func(g *pace.Grant) { s.settle(g, 9) },
			func(g *pace.Grant) { g.Done(); s.settle(g, 3) },
		} {
			grant := s.take(l, 5)
			s.refusal(l, 1)
			end(grant)
			grant.Done()
		}
		equal(s, "Remaining", s.usage(l)[0].Remaining, 100-1-5-0-5-2-9-3)
	})},
	{"a freed place goes to the first waiter", withPlaces(1, byEither("unlimited", func(s *scene, waiters, actor Limiter) {
		grant := s.take(actor, 1)
		first, second := s.queue(waiters, 1), s.queue(waiters, 1)
		grant.Done()
		first.passes()
		s.keepWaiting(second)
		first.grant.Done()
		second.passes()
	}))},
	{"the wait for a place runs to its bound", withPlaces(1, byEither("100/day", func(s *scene, waiters, actor Limiter) {
		s.take(actor, 1)
		start := time.Now()
		refusal := s.begin(waiters, 1, 400*ms).isRefused()
		if waited := time.Since(start); waited < 400*ms || refusal.Cause == nil {
			s.Fatalf("after %v: %+v", waited, refusal)
		}
		equal(s, "Remaining", s.usage(waiters)[0].Remaining, 99)
	}))},
	{"a call gets its place and its permits at one instant", withPlaces(1, func(s *scene) {
		l := s.fresh("10/day")
		spent := s.take(l, 8)
		spent.Done()
		s.queue(l, 5).leaves() // it waited for permits, and so held no place
		held := s.take(l, 1)
		c := s.queue(l, 5)
		s.settle(spent, 0)
		s.keepWaiting(c)
		equal(s, "Remaining while it waits for a place", s.usage(l)[0].Remaining, 9)
		held.Done()
		c.passes()
		equal(s, "Remaining", s.usage(l)[0].Remaining, 4)
	})},
	{"Wait needs a free place and holds none", withPlaces(1, func(s *scene) {
		l := s.fresh("100/day")
		for range 3 {
			s.must(l.Wait(s.Context()))
		}
		s.take(l, 1)
		ctx, stop := context.WithTimeout(s.Context(), moment)
		defer stop()
		equal(s, "Wait fails", l.Wait(ctx) != nil, true)
	})},
	{"places outlast SetLimit and Reset", withPlaces(1, func(s *scene) {
		l := s.fresh("100/day")
		grant := s.take(l, 1)
		s.setLimit(l, "1/s burst 5")
		s.refusal(l, 1)
		s.reset(l)
		s.refusal(l, 1)
		grant.Done()
		s.take(l, 1)
		s.refusal(l, 1)
	})},
	{"busy callers never exceed the places, and leak none", withPlaces(3, func(s *scene) {
		here, there := s.pair("1M/day")
		var working, served, excess atomic.Int32
		var callers sync.WaitGroup
		for caller := range 12 {
			callers.Go(func() {
				for turn := range 15 {
					ctx, cancel := context.WithCancel(s.Context())
					if turn%3 == 1 {
						time.AfterFunc(time.Duration(caller)*ms/2, cancel)
					}
					if grant, err := []Limiter{here, there}[caller%2].Acquire(ctx, 1); err == nil {
						if working.Add(1) > 3 {
							excess.Add(1)
						}
						served.Add(1)
						time.Sleep(2 * ms)
						working.Add(-1)
						grant.Done()
					} else if ctx.Err() == nil {
						s.Error(err)
					}
					cancel()
				}
			})
		}
		callers.Wait()
		equal(s, "calls beyond the places", excess.Load(), 0)
		s.comesToRemain(here, 1_000_000-int(served.Load()))
		for range 3 {
			s.begin(there, 1, pace.Forever).passes()
		}
	})},
}
