package storetest

import (
	"time"

	"github.com/pace/pace"
)

var changing = []behaviour{
	{"SetLimit keeps the usage", func(s *scene) {
		for _, c := range []struct {
			from      string
			used      int
			to        string
			remaining int
		}{
			{"10/day", 10, "30/day", 20},
			{"10/day", 4, "5/h", 1},
			{"10/day", 8, "5/day", 0},
			{"1/h burst 10", 4, "2/h burst 100", 6},
			{"1/h burst 10", 4, "1/h burst 3", 3},
			{"10/day, 1/h burst 20", 8, "1/h burst 20, 30/day", 12},
			{"10/day", 10, "100/s, 30/30day", 20},
			{"10/day", 10, "30/30day, 100/s", 20},
			{"10/day", 10, "1/h burst 7", 7},
			{"unlimited", 1000, "1/h burst 7", 7},
		} {
			l := s.fresh(c.from)
			s.take(l, c.used)
			s.setLimit(l, c.to)
			equal(s, "Limit", l.Limit(), s.parse(c.to))
			equal(s, "from "+c.from+" to "+c.to, s.status(l).Remaining, c.remaining)
		}
	}},
	{"an equal or an invalid limit changes nothing", func(s *scene) {
		l := s.fresh("10/h")
		grant := s.take(l, 8)
		s.setLimit(l, "10/h")
		equal(s, "it is an error", l.SetLimit(pace.Window(-1, time.Hour)) != nil, true)
		equal(s, "Limit", l.Limit(), s.parse("10/h"))
		s.settle(grant, 3)
		s.remains(l, 7)
	}},
	{"a refusal does not outlive its limit", func(s *scene) {
		l := s.fresh("10/h")
		s.take(l, 10)
		s.refusal(l, 1)
		s.setLimit(l, "11/h")
		s.take(l, 1)
	}},
	{"a pause survives SetLimit", func(s *scene) {
		l := s.fresh("10/h")
		s.pause(l, time.Hour)
		s.setLimit(l, "1/s burst 5")
		s.refusedFor(l, 1, time.Hour)
	}},
	{"a grant is refunded after SetLimit unless its part has started anew", func(s *scene) {
		l := s.fresh("10/h")
		kept, lost := s.take(l, 4), s.take(l, 4)
		s.setLimit(l, "20/h")
		s.cancel(kept)
		s.remains(l, 16)
		s.setLimit(l, "1/h burst 10")
		s.take(l, 7)
		s.cancel(lost)
		s.remains(l, 3)
	}},
	{"a cut in rate does not make a regained grant refundable", func(s *scene) {
		l := s.fresh("1000/s burst 5, 100/day") // the Window keeps the key from lapsing
		old := s.take(l, 5)
		time.Sleep(50 * ms)
		s.setLimit(l, "1/h burst 5, 100/day")
		s.take(l, 5)
		s.cancel(old)
		s.remains(l, 0)
	}},
	{"a lower rate never lengthens a debt and a higher one shortens it", func(s *scene) {
		for to, wait := range map[string]time.Duration{"1/day smooth burst 0": time.Hour, "2/min smooth burst 0": 30 * time.Minute} {
			l := s.fresh("1/min smooth burst 0")
			s.take(l, 60)
			s.setLimit(l, to)
			s.refusedFor(l, 1, wait)
		}
		l := s.fresh("1/min burst 10")
		s.settle(s.take(l, 10), 70)
		s.setLimit(l, "1/h burst 10")
		s.refusedFor(l, 1, 2*time.Hour) // the debt, and then one permit at the new rate
	}},
}

// disagreeing is about processes that have different limits, as in a rolling deploy.
var disagreeing = []behaviour{
	{"usage follows a key to another limit", func(s *scene) {
		s.take(s.fresh("10/day"), 10)
		higher := s.another("30/day")
		s.remains(higher, 20)
		s.take(higher, 5)
		s.remains(s.another("18/day"), 3)
		s.refusedFor(s.another("5/day"), 1, day)
	}},
	{"taking turns between limits refills nothing", func(s *scene) {
		for _, limits := range [][2]string{
			{"10/day", "6/day"},
			{"10/day", "1/day burst 10"},
			{"1/day burst 10", "1/day burst 6"},
			{"1/day smooth burst 9", "1/day smooth burst 3"},
			{"10/day, 1/day burst 10", "10 calls/day"},
			{"10/calendar month", "10/day"},
		} {
			both := []Limiter{s.fresh(limits[0]), s.another(limits[1])}
			var granted [2]int
			for turn := range 60 {
				if s.try(both[turn%2], 1) {
					granted[turn%2]++
				}
			}
			if max(granted[0], granted[1]) > 10 || granted[0]+granted[1] < 6 {
				s.Fatalf("%q granted %v", limits, granted)
			}
		}
	}},
	{"a turn under no limit refills nothing", func(s *scene) {
		s.fresh("1/h")
		for _, turn := range []struct {
			limit  string
			passes bool
		}{{"1/h", true}, {"1/h", false}, {"unlimited", true}, {"1/h", false}} {
			equal(s, "a try under "+turn.limit, s.try(s.another(turn.limit), 1), turn.passes)
		}
	}},
	{"a key that has drained a slow limit refills at the rate of a faster one", func(s *scene) {
		s.take(s.fresh("10/day burst 10"), 10)
		const faster = "100/s burst 10"
		s.status(s.another(faster))
		for range 3 {
			time.Sleep(300 * ms) // long enough to be full, and so like a new key
			s.take(s.another(faster), 10)
		}
	}},
	{"tries under a drained slow limit do not hold back a faster one", func(s *scene) {
		slow := s.fresh("10/day burst 10")
		s.take(slow, 10)
		const faster = "100/s burst 10"
		s.status(s.another(faster))
		for range 3 {
			time.Sleep(300 * ms)
			s.refusal(slow, 1)
			s.take(s.another(faster), 10)
		}
	}},
	{"a look under a limit of another kind forgets nothing", func(s *scene) {
		s.take(s.fresh("10/day"), 10)
		s.status(s.another("1/h burst 5"))
		s.remains(s.another("30/day"), 20)
	}},
	{"a grant from before Reset stays void when the key changes its limit", func(s *scene) {
		here := s.fresh("10/day")
		old := s.take(here, 5)
		s.reset(here)
		s.take(s.another("20/day"), 6)
		s.remains(here, 4)
		s.cancel(old)
		s.remains(here, 4)
	}},
	{"a pause and Reset hold under every limit", func(s *scene) {
		here, there := s.fresh("10/day"), s.another("1/h burst 5")
		s.take(here, 3)
		s.take(there, 1)
		s.pause(here, time.Hour)
		s.refusedFor(there, 1, time.Hour)
		s.reset(there)
		s.remains(there, 5)
		s.remains(here, 10)
	}},
	{"SetLimit changes one process's limit alone", func(s *scene) {
		here, there := s.fresh("10/day"), s.another("20/day")
		s.take(here, 4)
		s.setLimit(there, "30/day")
		s.remains(there, 26)
		s.remains(here, 6)
		s.setLimit(here, "5/day")
		s.remains(here, 1)
		s.remains(there, 26)
		equal(s, "Limit", there.Limit(), s.parse("30/day"))
	}},
	{"a waiter is served by its own limit", func(s *scene) {
		here, there := s.fresh("10/day"), s.another("12/day")
		grant := s.take(there, 12)
		c := s.queue(here, 3)
		s.settle(grant, 7)
		c.passes()
		s.comesToRemain(there, 2)
	}},
}

var plans = []behaviour{
	{"keys are apart", func(s *scene) {
		keys := s.freshKeys("10/day")
		ada, grace := keys.For("ada"), keys.For("grace")
		s.take(ada, 10)
		c := s.queue(ada, 1)
		s.pause(ada, time.Hour)
		equal(s, "Status", s.status(grace), pace.Status{Remaining: 10})
		s.take(grace, 1)
		s.reset(grace)
		s.keepWaiting(c)
	}},
	{"an upgrade gives the difference and a downgrade takes it", func(s *scene) {
		free := s.freshKeys("10/day")
		s.take(free.For("ada"), 10)
		pro := func() Limiter { return free.Under(s.parse("30/day")).For("ada") } // made anew for each request
		equal(s, "Remaining", s.take(pro(), 1).Remaining, 19)
		s.cancel(s.take(pro(), 4))
		equal(s, "Usage", s.usage(pro())[0].Remaining, 19)
		s.refusedFor(free.For("ada"), 1, day)
		s.remains(free.For("grace"), 10)
	}},
	{"SetLimit on a plan leaves the other plans alone", func(s *scene) {
		free := s.freshKeys("10/day")
		pro, twin := free.Under(s.parse("30/day")).For("ada"), free.Under(s.parse("30/day")).For("grace")
		s.take(pro, 5)
		s.take(twin, 5)
		s.setLimit(free.For(""), "2/day")
		s.remains(pro, 25)
		s.setLimit(pro, "40/day")
		s.remains(pro, 35)
		s.remains(twin, 25)
		equal(s, "the Keyed's limit", free.For("").Limit(), s.parse("2/day"))
	}},
	{"a waiter keeps its place when its key changes plan", func(s *scene) {
		free := s.freshKeys("10/day")
		s.take(free.For("ada"), 10)
		s.queue(free.For("ada"), 1)
		if status := s.status(free.Under(s.parse("10/2day")).For("ada")); status.Waiters != 1 {
			s.Fatalf("under another plan: %+v", status)
		}
	}},
	{"places in flight are a key's, under any plan", func(s *scene) {
		s.bounds.MaxInFlight = 1
		free := s.freshKeys("10/day")
		pro := free.Under(s.parse("30/day"))
		grant := s.take(free.For("ada"), 1)
		s.refusal(pro.For("ada"), 1)
		s.take(pro.For("grace"), 1)
		grant.Done()
		s.begin(pro.For("ada"), 1, pace.Forever).passes()
	}},
}
