//go:build unix

package limiter

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	uber "go.uber.org/ratelimit"
	"golang.org/x/time/rate"

	"github.com/pace/pace"
)

const warmUp = 100 * time.Millisecond

// BenchmarkAchievedRate saturates a limiter on the real clock. Every contender
// may store 10 ms of the rate, except Smooth, which keeps its default.
func BenchmarkAchievedRate(b *testing.B) {
	ours := func(limit pace.Limit) func() {
		l := pace.New(limit)
		return func() { _, _ = l.Acquire(context.Background(), 1) }
	}
	for _, perSecond := range []int{100, 10_000, 50_000, 1_000_000} {
		r := pace.PerSecond(float64(perSecond))
		for _, goroutines := range []int{1, 32} {
			for _, c := range []struct {
				name string
				make func() (wait func())
			}{
				{"xtime", func() func() {
					l := rate.NewLimiter(rate.Limit(perSecond), perSecond/100)
					return func() { _ = l.Wait(context.Background()) }
				}},
				{"uber", func() func() {
					l := uber.New(perSecond, uber.WithSlack(perSecond/100))
					return func() { l.Take() }
				}},
				{"pace-smooth", func() func() { return ours(pace.Smooth(r)) }},
				{"pace-warmup", func() func() { return ours(pace.WarmUp(r, warmUp)) }},
			} {
				b.Run(fmt.Sprintf("rate=%d,goroutines=%d/%s", perSecond, goroutines, c.name), func(b *testing.B) {
					reportRate(b, c.make(), perSecond, goroutines)
				})
			}
		}
	}
}

// BenchmarkSmallBurst is one caller in a loop, with a limiter that stores one
// permit or none. Timers are far coarser than the interval between permits.
func BenchmarkSmallBurst(b *testing.B) {
	type waiter interface{ Wait(context.Context) error }
	for _, perSecond := range []int{1000, 30_000, 1_000_000} {
		r := pace.PerSecond(float64(perSecond))
		for _, c := range []struct {
			name string
			make func() waiter
		}{
			{"xtime", func() waiter { return rate.NewLimiter(rate.Limit(perSecond), 1) }},
			{"pace-bucket", func() waiter { return pace.New(pace.Bucket(r, 1)) }},
			{"pace-smooth", func() waiter { return pace.New(pace.Smooth(r).WithBurst(0)) }},
			{"pace-warmup", func() waiter { return pace.New(pace.WarmUp(r, warmUp).WithBurst(0)) }},
			{"pace-key", func() waiter { return pace.NewKeyed(pace.Bucket(r, 1)).For("key") }},
		} {
			b.Run(fmt.Sprintf("rate=%d/%s", perSecond, c.name), func(b *testing.B) {
				l := c.make()
				reportRate(b, func() { _ = l.Wait(context.Background()) }, perSecond, 1)
			})
		}
	}
}

func reportRate(b *testing.B, wait func(), perSecond, goroutines int) {
	achieved, cpu := saturate(b, wait, goroutines, 2*warmUp)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*achieved/float64(perSecond), "%rate")
	b.ReportMetric(100*cpu, "%core")
}

// saturate returns the grants a second and the cores used, from the first grant
// after settling to the first one a second or more later.
func saturate(b *testing.B, wait func(), goroutines int, settling time.Duration) (perSecond, cores float64) {
	type reading struct {
		grants int64
		at     time.Time
		cpu    time.Duration
	}
	var grants atomic.Int64
	var wanted, done atomic.Bool
	readings := make(chan reading, 1)
	var workers sync.WaitGroup
	for range goroutines {
		workers.Go(func() {
			for !done.Load() {
				wait()
				if count := grants.Add(1); wanted.Load() && wanted.Swap(false) {
					readings <- reading{count, time.Now(), cpuTime(b)}
				}
			}
		})
	}
	readAfter := func(d time.Duration) reading {
		time.Sleep(d)
		wanted.Store(true)
		return <-readings
	}
	first := readAfter(settling)
	last := readAfter(time.Duration(b.N) * time.Second)
	done.Store(true)
	workers.Wait()
	seconds := last.at.Sub(first.at).Seconds()
	return float64(last.grants-first.grants) / seconds, (last.cpu - first.cpu).Seconds() / seconds
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Error(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
