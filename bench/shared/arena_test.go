// Package shared measures one limit that real processes share, beside the same
// load on a Keyed in memory.
//
// Each benchmark runs once, for a length of its own, whatever -benchtime says.
// Loads that mostly sleep run on all stores at the same time.
package shared

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/internal/test/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	ms = time.Millisecond

	inMemory, inRedis, inFile = "memory", "pace-redis", "pace-file"
)

var stores = []string{inMemory, inRedis, inFile}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func parse(b *testing.B, text string) pace.Limit {
	limit, err := pace.ParseLimit(text)
	check(b, err)
	return limit
}

// A worker offers one load: a process, or in memory some goroutines.
type worker interface {
	Go()
	Stop()
	Kill()
	Records() []storetest.Record
}

// An arena is one store with a new state, and the workers on it.
type arena struct {
	b       *testing.B
	job     storetest.Job // without a load
	server  *redistest.Server
	keys    storetest.Keys // in memory
	limiter storetest.Limiter
	workers []worker
}

func newArena(b *testing.B, store string, job storetest.Job) *arena {
	a := &arena{b: b, job: job}
	switch store {
	case inMemory:
		a.keys = storetest.NewKeyed(job.Limit, job.Bounds)
		a.limiter = a.keys.For("")
		return a
	case inRedis:
		a.server = redistest.Start(b, "slowlog-log-slower-than 100", "slowlog-max-len 100000")
		a.job.At = storetest.Address{Servers: []string{a.server.Addr}, Name: "bench"}
		b.Cleanup(a.job.At.Disconnect)
	case inFile:
		a.job.At = storetest.Address{Name: filepath.Join(b.TempDir(), "state")}
	}
	var err error
	a.limiter, err = a.job.At.Open(job.Limit, job.Bounds)
	check(b, err)
	return a
}

// hire adds count workers with one load, who wait for start.
func (a *arena) hire(count int, load storetest.Load) *arena {
	job := a.job
	job.Load = load
	for range count {
		if a.keys == nil {
			a.workers = append(a.workers, storetest.Start(a.b, job))
		} else {
			a.workers = append(a.workers, &goroutines{b: a.b, keys: a.keys, job: job, id: len(a.workers)})
		}
	}
	return a
}

func (a *arena) start() {
	for _, w := range a.workers {
		w.Go()
	}
}

func (a *arena) stop() {
	for _, w := range a.workers {
		w.Stop()
	}
}

func (a *arena) waiters() int {
	status, err := a.limiter.Status(a.b.Context())
	check(a.b, err)
	return status.Waiters
}

// grants returns the times of the workers' grants in a span, in order.
func grants(workers []worker, from time.Time, length time.Duration) (times []time.Duration) {
	for _, w := range workers {
		for _, r := range w.Records() {
			if at := time.Duration(r.Granted - from.UnixNano()); 0 <= at && at < length {
				times = append(times, at)
			}
		}
	}
	slices.Sort(times)
	return times
}

type goroutines struct {
	storetest.Log
	b       *testing.B
	keys    storetest.Keys
	job     storetest.Job
	id      int
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (g *goroutines) Go() {
	limiterOf := func(caller int) pace.Acquirer {
		if g.job.OwnKeys {
			return g.keys.For(fmt.Sprint(g.id, "-", caller))
		}
		return g.keys.For("")
	}
	var ctx context.Context
	ctx, g.cancel = context.WithCancel(g.b.Context())
	g.running.Go(func() {
		if err := g.job.Run(ctx, limiterOf, g.Add); err != nil {
			g.b.Error(err)
		}
	})
}

func (g *goroutines) Stop() { g.cancel(); g.running.Wait() }
func (g *goroutines) Kill() { g.Stop() }

// figures are a contender's results, by unit.
type figures map[string]float64

func (f figures) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range f {
		b.ReportMetric(value, unit)
	}
}

// sideBySide runs a case that measures every store at once, in the order of stores.
func sideBySide(b *testing.B, name string, measure func(*testing.B) []figures) {
	b.Run(name, func(b *testing.B) {
		for i, f := range measure(b) {
			b.Run(stores[i], f.report)
		}
	})
}

// race runs the same workers on every store for a length of time. It returns the arenas, and when each began.
func race(b *testing.B, limit string, length time.Duration, hire func(*arena)) (arenas []*arena, began []time.Time) {
	for _, store := range stores {
		a := newArena(b, store, storetest.Job{Limit: parse(b, limit)})
		hire(a)
		arenas = append(arenas, a)
	}
	for _, a := range arenas {
		began = append(began, time.Now())
		a.start()
	}
	time.Sleep(length)
	for _, a := range arenas {
		a.stop()
	}
	return arenas, began
}

func percent(part int, whole float64) float64 { return 100 * float64(part) / whole }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
