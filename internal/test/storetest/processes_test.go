package storetest

import (
	"slices"
	"testing"
	"time"

	"github.com/pace/pace"
)

// A Cluster differs from a node in where a call goes, and not in how processes share a key.
var acrossProcesses = []*store{aFile, aNode}

func TestProcessesThatFail(t *testing.T) {
	t.Parallel()
	runTogether(t, group{acrossProcesses, failing})
}

func TestProcessesThatCompete(t *testing.T) {
	runInTurn(t, group{acrossProcesses, competing}, group{[]*store{aNode}, competingInRedis})
}

// launch starts a process for each load on the scene's state, and lets them go together.
func (s *scene) launch(loads ...Load) []*Process {
	s.Helper()
	var processes []*Process
	for _, load := range loads {
		processes = append(processes, Start(s.T, s.job(load)))
	}
	for _, p := range processes {
		p.Go()
	}
	return processes
}

func (s *scene) job(load Load) Job {
	return Job{At: s.at, Limit: s.first.Limit(), Bounds: s.bounds, Load: load}
}

func recordsOf(processes ...*Process) (records []Record) {
	for _, p := range processes {
		records = append(records, p.Records()...)
	}
	return records
}

// comeToGet waits for as long as grants keep coming.
func (s *scene) comeToGet(grants int, processes ...*Process) {
	s.Helper()
	for got := 0; got < grants; got = len(recordsOf(processes...)) {
		s.eventually(func() string {
			return unless(len(recordsOf(processes...)) > got, "%sstill %d grants, want %d", label(s.first), got, grants)
		})
	}
}

func stop(processes []*Process) []Record {
	for _, p := range processes {
		p.Stop()
	}
	return recordsOf(processes...)
}

// onTime checks a bound that a busy machine can make any one attempt miss.
func (s *scene) onTime(bound time.Duration, attempt func() (took time.Duration)) {
	s.Helper()
	var times []time.Duration
	for range 3 {
		if times = append(times, attempt()); slices.Min(times) <= bound {
			return
		}
	}
	s.Fatalf("it took %v, want at most %v", times, bound)
}

// hammering is what callers do who try as fast as they can.
var hammering = Load{Callers: 3, Permits: 1, Rest: 20 * ms}

var competing = []behaviour{
	{"eight get exactly a quota, though half of them go quiet", func(s *scene) {
		const quota = 3000
		quiet := hammering
		quiet.Calls = quota / 2 / 8 / quiet.Callers
		for _, limit := range []string{"3000/day", "1/day burst 3000, 3000 calls/calendar month in " + s.midday().Location().String()} {
			l := s.fresh(limit)
			processes := s.launch(slices.Repeat([]Load{hammering, quiet}, 4)...)
			s.comeToGet(quota, processes...)
			time.Sleep(moment)
			equal(s, limit+": grants", len(stop(processes)), quota)
			s.remains(l, 0)
		}
	}},
	{"a Window holds by the callers' clocks", func(s *scene) {
		const permits, period = 600, 400 * ms
		s.fresh("600/400ms")
		brisk := Load{Callers: 2, Permits: 1, Rest: ms}
		patient := Load{Callers: 2, Permits: 1, MaxWait: 5 * ms, Rest: 10 * ms}
		processes := s.launch(brisk, brisk, brisk, patient)
		s.comeToGet(4*permits, processes...)
		if most := fullestPeriod(stop(processes), period); most > permits {
			s.Fatalf("%d calls in one period", most)
		}
	}},
	{"one that is killed loses at most its lease", func(s *scene) {
		const calls = 3000
		l := s.fresh("10k/day")
		job := s.job(Load{Callers: 1, Calls: calls, Permits: 1})
		job.Dies = true
		p := Start(s.T, job)
		p.Go()
		<-p.Ended()
		// A lease is a small share of what remains.
		if left, remaining := 10_000-calls, s.status(l).Remaining; remaining > left || remaining < left-left/8 {
			s.Fatalf("%d remain of %d", remaining, left)
		}
	}},
	{"a large call is not starved by others' small calls and tries", func(s *scene) {
		l := s.fresh("200/s burst 50")
		waiters := Load{Callers: 8, Permits: 1, MaxWait: pace.Forever}
		processes := s.launch(waiters, waiters, Load{Callers: 2, Permits: 1, Rest: ms})
		s.comeToGet(100, processes...)
		for range 3 {
			s.begin(l, 50, pace.Forever).passes()
		}
		stop(processes)
	}},
	{"no process is starved", func(s *scene) {
		s.fresh("200/s burst 5")
		crowd := Load{Callers: 50, Permits: 1, MaxWait: pace.Forever}
		lone := Load{Callers: 1, Permits: 1, MaxWait: pace.Forever}
		busy := s.launch(crowd, crowd)
		s.comeToGet(20, busy...)
		all := append(busy, s.launch(crowd, lone)...)
		// By turns of callers or of processes, each gets these in a few seconds.
		for _, p := range all {
			s.comeToGet(len(p.Records())+5, p)
		}
		keepsBucket(s, stop(all), 200, 5)
	}},
}

// A busy process that is stopped may hold a file's lock, and so keep a pause from being made.
var competingInRedis = []behaviour{
	{"one that is stopped with a lease does not spend it later", func(s *scene) {
		l := s.fresh("1G/day")
		p := s.launch(Load{Callers: 1, Permits: 1, Rest: ms})[0]
		for range 4 {
			s.reset(l)
			s.comeToGet(len(p.Records())+1000, p)
			thaw := p.Freeze()
			s.pause(l, time.Hour)
			time.Sleep(2 * leaseLife)
			woke := time.Now().UnixNano()
			thaw()
			time.Sleep(moment)
			equal(s, "a call passed in the pause", slices.ContainsFunc(p.Records(), func(r Record) bool { return r.Asked > woke }), false)
		}
	}},
}

var failing = []behaviour{
	{"the ticket of one that is killed is passed on within a second of when it was due", func(s *scene) {
		s.onTime(time.Second, func() time.Duration {
			l := s.fresh("10/4s")
			p := Start(s.T, s.job(Load{Callers: 3, Permits: 10, MaxWait: pace.Forever}))
			s.take(l, 10)
			due := time.Now().Add(4 * time.Second)
			p.Go()
			s.eventually(func() string { return unless(s.status(l).Waiters > 0, "it does not wait") })
			behind := s.begin(l, 1, pace.Forever)
			time.Sleep(time.Until(due) - longestGap) // about its last look
			p.Kill()
			behind.passes()
			late := time.Since(due)
			s.comesToCount(l, 0)
			return late
		})
	}},
	{"the places of one that is killed come back within 15 s", withPlaces(3, func(s *scene) {
		l := s.fresh("100/day")
		p := s.launch(Load{Callers: 2, Calls: 1, Permits: 1, Keep: true})[0]
		s.comeToGet(2, p)
		s.take(l, 1)
		s.refusal(l, 1)
		p.Kill()
		waiter := s.begin(l, 1, pace.Forever)
		time.Sleep(15 * time.Second)
		equal(s, "InFlight is down to those of the living", s.status(l).InFlight <= 2, true)
		waiter.passes()
		s.take(l, 1)
		s.refusal(l, 1)
		equal(s, "Remaining", s.usage(l)[0].Remaining, 95)
	})},
	{"a live one keeps its places", withPlaces(1, func(s *scene) {
		// The limit forgets the call at once, and the place must not go with it.
		l := s.fresh("100/s burst 1")
		p := s.launch(Load{Callers: 1, Calls: 1, Permits: 1, Keep: true})[0]
		s.comeToGet(1, p)
		for start := time.Now(); time.Since(start) < 17*time.Second; time.Sleep(time.Second) {
			s.refusal(l, 1)
		}
	})},
	{"one that is stopped does not wake into a flood", func(s *scene) {
		s.fresh("20/s burst 1")
		p := s.launch(Load{Callers: 100, Permits: 1, MaxWait: pace.Forever})[0]
		s.comeToGet(5, p)
		thaw := p.Freeze()
		time.Sleep(3 * time.Second)
		before, woke := len(p.Records()), time.Now()
		thaw()
		s.comeToGet(before+20, p)
		p.Stop()
		passed := 0
		for _, r := range byGrant(p.Records()) {
			if since := time.Duration(r.Granted - woke.UnixNano()); since > 0 {
				// The burst, and two calls that may have been granted as it was stopped.
				if passed++; float64(passed) > 3+20*(since+lateness).Seconds() {
					s.Fatalf("%d calls passed within %v of waking", passed, since)
				}
			}
		}
	}},
}
