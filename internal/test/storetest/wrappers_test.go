package storetest

import (
	"time"

	"github.com/pace/pace"
)

var wrappers = []behaviour{
	{"a Chain refunds its earlier links when a later one refuses", withPlaces(1, func(s *scene) {
		l, local := s.fresh("10/day"), pace.New(pace.Window(4, time.Hour))
		equal(s, "Link", s.refusal(pace.Chain(l, pausedLimiter(s)), 3).Link, 1)
		s.remains(l, 10)
		s.take(l, 8).Done()
		refusal := s.refusal(pace.Chain(local, nil, l), 3)
		equal(s, "Link", refusal.Link, 2)
		s.leftOf("RetryAfter", refusal.RetryAfter, day)
		equal(s, "the local link's Remaining", local.Status().Remaining, 4)
	})},
	{"a Chain passes on Settle, Done and Pause", withPlaces(1, func(s *scene) {
		l := s.fresh("10/day")
		chain := pace.Chain(l, pace.New(pace.Window(100, time.Hour)))
		s.settle(s.take(chain, 8), 3)
		s.take(chain, 1).Done()
		s.must(chain.Wait(s.Context()))
		equal(s, "Remaining", s.take(chain, 1).Remaining, 4)
		s.pause(chain, 2*day)
		s.refusedFor(l, 1, 2*day)
	})},
	{"WithCost charges its own cost", func(s *scene) {
		l := s.fresh("10/day")
		requests := pace.WithCost(l, 2)
		s.settle(s.take(requests, 500), 9)
		s.remains(l, 8)
		s.cancel(s.take(requests, 500))
		s.remains(l, 8)
	}},
	{"Fair shares by weight and leaves no permit unused", punctual(func(s *scene) {
		l := s.fresh("24/day")
		var grants []*pace.Grant
		for range 24 {
			grants = append(grants, s.take(l, 1))
		}
		fair := pace.NewFair(l)
		var light, heavy []*call
		for range 30 {
			light = append(light, s.begin(fair.For("light"), 1, pace.Forever))
		}
		for range 30 {
			heavy = append(heavy, s.begin(fair.For("heavy").WithWeight(3), 1, pace.Forever))
		}
		s.eventually(func() string { return unless(s.status(l).Waiters > 0, "nobody waits") })
		time.Sleep(time.Second) // Fair does not tell who has joined it
		// One at a time, as calls that Fair sends together reach the store in any order.
		for i, grant := range grants {
			s.cancel(grant)
			s.eventually(func() string {
				served := countPassed(light) + countPassed(heavy)
				return unless(served == i+1, "%d of %d permits were used", served, i+1)
			})
		}
		if served := countPassed(heavy); served < 16 || served > 20 {
			s.Fatalf("three times the weight got %d of 24", served)
		}
	})},
	{"Fair passes on refusals, Settle, Done and Pause", withPlaces(1, func(s *scene) {
		l := s.fresh("10/day")
		share := pace.NewFair(l).For("ada")
		s.settle(s.take(share, 8), 3)
		s.take(share, 1).Done()
		s.refusedFor(share, 7, day)
		s.begin(share, 11, pace.Forever).failsWith(pace.ErrTooLarge)
		c := s.begin(share, 7, pace.Forever)
		s.comesToCount(l, 1)
		c.leaves()
		s.comesToRemain(l, 6)
		s.pause(share, time.Hour)
		s.refusedFor(l, 1, time.Hour)
	})},
}

func pausedLimiter(s *scene) *pace.Limiter {
	l := pace.New(pace.Unlimited())
	s.pause(l, time.Hour)
	return l
}

func countPassed(calls []*call) (passed int) {
	for _, c := range calls {
		if c.hasEnded() && c.err == nil {
			passed++
		}
	}
	return passed
}
