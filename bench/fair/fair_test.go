package fair

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

// BenchmarkNobodyWaiting is what a Fair adds to its limiter, which is the floor.
func BenchmarkNobodyWaiting(b *testing.B) {
	ctx, limit := b.Context(), pace.Bucket(pace.PerSecond(1e9), 1e9)
	b.Run("grant/pace", func(b *testing.B) {
		fair := pace.NewFair(pace.New(limit))
		drive.Calls(b, 1, true, func(int) bool {
			_, err := fair.For("tenant").Acquire(ctx, 1)
			return err == nil
		})
	})
	b.Run("grant/floor", func(b *testing.B) {
		limiter := pace.New(limit)
		drive.Calls(b, 1, true, func(int) bool {
			_, err := limiter.Acquire(ctx, 1)
			return err == nil
		})
	})
}

// BenchmarkTenantsWaiting passes one place round tenants that all wait for it, so
// each call joins the line and is served. The floor is the limiter's own line.
func BenchmarkTenantsWaiting(b *testing.B) {
	for _, tenants := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprintf("tenants=%d/pace", tenants), func(b *testing.B) {
			limiter := pace.New(pace.Unlimited(), pace.MaxInFlight(1))
			fair := pace.NewFair(limiter)
			passRound(b, limiter, tenants, func(i int) pace.Acquirer { return fair.For(strconv.Itoa(i)).WithWeight(1 + i%3) })
		})
		b.Run(fmt.Sprintf("tenants=%d/floor", tenants), func(b *testing.B) {
			limiter := pace.New(pace.Unlimited(), pace.MaxInFlight(1))
			passRound(b, limiter, tenants, func(int) pace.Acquirer { return limiter })
		})
	}
}

func passRound(b *testing.B, limiter *pace.Limiter, tenants int, shareOf func(int) pace.Acquirer) {
	const calls = 200_000
	first, err := limiter.Acquire(b.Context(), 1)
	if err != nil {
		b.Fatal(err)
	}
	ctx, cancel := context.WithCancel(b.Context())
	var served atomic.Int64
	var started, workers sync.WaitGroup
	finished := make(chan time.Time, 1)
	started.Add(tenants)
	for i := range tenants {
		workers.Go(func() {
			share := shareOf(i)
			for started.Done(); ; {
				grant, err := share.AcquireWithin(ctx, 1, pace.Forever)
				if err != nil {
					return
				}
				if served.Add(1) == calls {
					finished <- time.Now()
				}
				grant.Done()
			}
		})
	}
	started.Wait()
	start := time.Now()
	first.Done()
	took := (<-finished).Sub(start)
	cancel()
	workers.Wait()
	b.ReportMetric(float64(took.Nanoseconds())/calls, "ns/op")
}

// BenchmarkOverRedis has a flood and a small, heavier tenant share a key. It reports
// how much of the rate they use, and how far the worse share is from its weight.
// The floor is the same callers on the key itself.
func BenchmarkOverRedis(b *testing.B) {
	const far = 5 * time.Millisecond
	server := redistest.Start(b)
	for _, c := range []struct {
		rate, burst, small int // small is that tenant's workers
		trip               time.Duration
	}{{100, 1, 1, 0}, {100, 1, 400, 0}, {2000, 1, 400, 0}, {20_000, 200, 400, 0}, {100, 1, 400, far}, {2000, 200, 400, far}} {
		options := &redis.Options{Addr: server.Addr}
		if c.trip > 0 {
			options.Addr = redistest.StartRelay(b, server, c.trip).Addr
		}
		client := redis.NewClient(options)
		defer client.Close()
		for _, contender := range []string{"pace", "floor"} {
			b.Run(fmt.Sprintf("rate=%d,burst=%d,small=%d,trip=%v/%s", c.rate, c.burst, c.small, c.trip, contender), func(b *testing.B) {
				key := paceredis.New(client, b.Name(), pace.Bucket(pace.PerSecond(float64(c.rate)), c.burst)).For("budget")
				shares := [2]pace.Acquirer{key, key}
				if contender == "pace" {
					fair := pace.NewFair(key)
					shares = [2]pace.Acquirer{fair.For("flood"), fair.For("small").WithWeight(3)}
				}
				flood, small := compete(b, shares, [2]int{2000, c.small})
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(100*(flood+small)/float64(c.rate), "%used")
				b.ReportMetric(100*math.Abs(4*flood/(flood+small)-1), "%unfair")
			})
		}
	}
}

// compete returns the calls a second of two tenants, once the burst is spent.
func compete(b *testing.B, shares [2]pace.Acquirer, workers [2]int) (first, second float64) {
	ctx, cancel := context.WithCancel(b.Context())
	var served [2]atomic.Int64
	var all sync.WaitGroup
	for i, share := range shares {
		for range workers[i] {
			all.Go(func() {
				for ctx.Err() == nil {
					if _, err := share.AcquireWithin(ctx, 1, pace.Forever); err == nil {
						served[i].Add(1)
					}
				}
			})
		}
	}
	defer all.Wait()
	defer cancel()
	time.Sleep(time.Second / 2)
	served[0].Store(0)
	served[1].Store(0)
	start := time.Now()
	time.Sleep(3 * time.Second)
	took := time.Since(start).Seconds()
	return float64(served[0].Load()) / took, float64(served[1].Load()) / took
}
