// Package soak mixes every verb, store and wrapper on the real clock for minutes:
//
//	go test ./internal/test/soak -v -timeout 0 -soak 5m
package soak

import (
	"context"
	"flag"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/internal/test/storetest"
)

var length = flag.Duration("soak", 0, "how long to soak; 0 skips it")

const (
	round   = 5 * time.Second
	workers = 6 // for each subject
	largest = 3 // permits in a call
	places  = 3 // for the subjects that have MaxInFlight

	// No limit below grants more than burst + perSecond * t.
	burst, perSecond = 100, 500
)

// Each subject moves between the two limits of a pair.
var limitPairs = [][2]string{
	{"500/s burst 100", "400/s burst 80"},
	{"500/s smooth burst 97", "400/s smooth burst 97"},
	{"500/s warmup 1s burst 97", "400/s warmup 2s burst 97"},
	{"100/200ms", "80/200ms"},
	{"400 calls/s, 500/s burst 100", "300 calls/s, 400/s burst 100"},
	{"25k/calendar minute, 500/s burst 100", "400/s burst 100, 24k/calendar minute"},
}

func TestSoak(t *testing.T) {
	if *length == 0 {
		t.Skip("give -soak a length")
	}
	server := redistest.Start(t).Addr
	var subjects []*subject
	var tallies []*tally
	for i, store := range stores {
		for j, texts := range limitPairs {
			bounds := storetest.Bounds{MaxInFlight: (i + j) % 2 * places}
			subjects = append(subjects, &subject{state: newState(t, store, server, texts, bounds), places: bounds.MaxInFlight})
		}
		for _, texts := range tallyLimits {
			tallies = append(tallies, &tally{state: newState(t, store, server, texts, storetest.Bounds{})})
		}
	}

	for _, s := range subjects {
		s.meetStrangers(t)
	}

	var first usage
	for number := range int(max(*length/round, 3)) {
		seeds := rand.New(rand.NewPCG(uint64(number), 0))
		newRandom := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), 0)) }
		wrapperOf := func(subject int) wrapper { return wrappers[(subject+number)%len(wrappers)] }
		ctx, stop := context.WithTimeout(t.Context(), round)
		var all sync.WaitGroup
		for i, s := range subjects {
			for _, w := range s.hire(wrapperOf(i), newRandom) {
				all.Go(func() { w.work(ctx, t) })
			}
		}
		for _, y := range tallies {
			for worker := range y.limiters {
				random := newRandom()
				all.Go(func() { y.work(ctx, t, worker, random) })
			}
		}
		all.Wait()
		stop()
		time.Sleep(time.Second) // for the last refunds and leases to reach their stores

		granted, nearest, tallied := 0, 0.0, 0
		for i, s := range subjects {
			permits, share := s.ledger.audit()
			if share > 1 || permits < perSecond/2 {
				t.Errorf("%s through %s: %d permits in the round, and %.1f%% of the bound in one span", s.name, wrapperOf(i).name, permits, 100*share)
			}
			if status, err := s.limiters[0].Status(t.Context()); err != nil || status.Waiters > 0 || status.InFlight > 0 {
				t.Errorf("%s through %s: at rest, %+v and error %v", s.name, wrapperOf(i).name, status, err)
			}
			granted, nearest = granted+permits, max(nearest, share)
		}
		for _, y := range tallies {
			tallied += y.audit(t)
		}
		now := measure()
		t.Logf("round %d: %d permits, at most %.1f%% of the bound; %d tallied; %+v", number+1, granted, 100*nearest, tallied, now)
		if number < 2 {
			first = now // pools and tables have reached their size
		} else if now.goroutines > first.goroutines || now.heapKB > 2*first.heapKB {
			t.Errorf("grew from %+v to %+v", first, now)
		}
	}
}

type usage struct{ goroutines, heapKB int }

func measure() usage {
	time.Sleep(100 * time.Millisecond) // for the audits' own calls to end
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return usage{runtime.NumGoroutine(), int(stats.HeapAlloc / 1000)}
}
