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
	// turn is each store's time in a round. All at once, they would starve each other of the processor.
	turn = 3 * time.Second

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
	var all []*storeLoad
	for i, store := range stores {
		all = append(all, newStoreLoad(t, store, server, i))
	}
	var first usage
	for round := range max(int(*length/turn)/len(stores), 3) {
		for _, l := range all {
			l.run(t, round)
			time.Sleep(time.Second) // for the last refunds and leases to reach the store
			l.audit(t, round)
		}
		now := measure()
		t.Logf("round %d: %+v", round+1, now)
		if round < 2 {
			first = now // pools and tables have reached their size
		} else if now.goroutines > first.goroutines || now.heapKB > 2*first.heapKB {
			t.Errorf("grew from %+v to %+v", first, now)
		}
	}
}

// A storeLoad is all that is soaked in one store.
type storeLoad struct {
	store    string
	subjects []*subject
	tallies  []*tally
}

// newStoreLoad gives every other subject MaxInFlight, and number says which.
func newStoreLoad(t *testing.T, store, server string, number int) *storeLoad {
	l := &storeLoad{store: store}
	for i, texts := range limitPairs {
		bounds := storetest.Bounds{MaxInFlight: (number + i) % 2 * places}
		s := &subject{state: newState(t, store, server, texts, bounds), places: bounds.MaxInFlight}
		s.meetStrangers(t)
		l.subjects = append(l.subjects, s)
	}
	for _, texts := range tallyLimits {
		l.tallies = append(l.tallies, &tally{state: newState(t, store, server, texts, storetest.Bounds{})})
	}
	return l
}

func wrapperOf(subject, round int) wrapper { return wrappers[(subject+round)%len(wrappers)] }

func (l *storeLoad) run(t *testing.T, round int) {
	seeds := rand.New(rand.NewPCG(uint64(round), 0))
	newRandom := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), 0)) }
	ctx, stop := context.WithTimeout(t.Context(), turn)
	defer stop()
	var all sync.WaitGroup
	for i, s := range l.subjects {
		for _, w := range s.hire(wrapperOf(i, round), newRandom) {
			all.Go(func() { w.work(ctx, t) })
		}
	}
	for _, y := range l.tallies {
		for worker := range y.limiters {
			random := newRandom()
			all.Go(func() { y.work(ctx, t, worker, random) })
		}
	}
	all.Wait()
}

func (l *storeLoad) audit(t *testing.T, round int) {
	granted, nearest, tallied := 0, 0.0, 0
	for i, s := range l.subjects {
		name := s.name + " through " + wrapperOf(i, round).name
		permits, share := s.ledger.audit()
		if share > 1 || permits < perSecond/2 {
			t.Errorf("%s: %d permits in the turn, and %.1f%% of the bound in one span", name, permits, 100*share)
		}
		if status, err := s.limiters[0].Status(t.Context()); err != nil || status.Waiters > 0 || status.InFlight > 0 {
			t.Errorf("%s: at rest, %+v and error %v", name, status, err)
		}
		granted, nearest = granted+permits, max(nearest, share)
	}
	for _, y := range l.tallies {
		tallied += y.audit(t)
	}
	t.Logf("%s: %d permits, at most %.1f%% of the bound; %d tallied", l.store, granted, 100*nearest, tallied)
}

type usage struct{ goroutines, heapKB int }

func measure() usage {
	time.Sleep(100 * time.Millisecond) // for the audits' own calls to end
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return usage{runtime.NumGoroutine(), int(stats.HeapAlloc / 1000)}
}
