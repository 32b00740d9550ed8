// Package metrics times paceprom beside x/time with Prometheus counters of one's
// own. The floor is the same pace limiter unwrapped.
package metrics

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
	"github.com/pace/pace/paceprom"
)

const plenty = 1_000_000_000

// counters are the same figures kept by hand, with labels looked up beforehand.
type counters struct {
	granted, refused, permits prometheus.Counter
	wait                      prometheus.Histogram
}

func newCounters() counters {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "calls_total"}, []string{"result"})
	return counters{
		calls.WithLabelValues("granted"), calls.WithLabelValues("refused"),
		prometheus.NewCounter(prometheus.CounterOpts{Name: "permits_total"}),
		prometheus.NewHistogram(prometheus.HistogramOpts{Name: "wait_seconds"}),
	}
}

func (c counters) allow(l *rate.Limiter, n int) bool {
	if !l.AllowN(time.Now(), n) {
		c.refused.Inc()
		return false
	}
	c.granted.Inc()
	c.permits.Add(float64(n))
	c.wait.Observe(0)
	return true
}

// passes is not inlined, so that limiters reach it as they reach an adapter.
//
//go:noinline
func passes(l pace.Acquirer, n int) bool {
	_, err := l.AcquireWithin(context.Background(), n, 0)
	return err == nil
}

func BenchmarkCounted(b *testing.B) {
	for _, c := range []struct {
		name                       string
		burst, permits, goroutines int
	}{
		{"grant", plenty, 1, 1},
		{"grant-3-permits", plenty, 3, 1},
		{"grant-8-goroutines", plenty, 1, 8},
		{"refuse", 1, 1, 1},
	} {
		limit := pace.Bucket(pace.PerSecond(1), c.burst)
		wrapped, bare := paceprom.Wrap(paceprom.New("bench"), pace.New(limit)), pace.New(limit)
		theirs, counts := rate.NewLimiter(1, c.burst), newCounters()
		run := func(contender string, call func(int) bool) {
			b.Run(c.name+"/"+contender, func(b *testing.B) { drive.Calls(b, c.goroutines, c.burst == plenty, call) })
		}
		run("pace", func(int) bool { return passes(wrapped, c.permits) })
		run("xtime-prometheus", func(int) bool { return counts.allow(theirs, c.permits) })
		run("floor", func(int) bool { return passes(bare, c.permits) })
	}
}

func BenchmarkCountedPlaces(b *testing.B) {
	run := func(contender string, limiter pace.Acquirer) {
		b.Run("grant-and-done/"+contender, func(b *testing.B) {
			drive.Calls(b, 1, true, func(int) bool {
				grant, err := limiter.AcquireWithin(context.Background(), 1, 0)
				grant.Done()
				return err == nil
			})
		})
	}
	limit := pace.Bucket(pace.PerSecond(1), plenty)
	run("pace", paceprom.Wrap(paceprom.New("bench"), pace.New(limit, pace.MaxInFlight(100))))
	run("floor", pace.New(limit, pace.MaxInFlight(100)))
}

func BenchmarkCountedKeys(b *testing.B) {
	for _, size := range []int{1000, 1_000_000} {
		keys := make([]string, size)
		for i := range keys {
			keys[i] = "user" + strconv.Itoa(i)
		}
		run := func(contender string, call func(key string) bool) {
			warm := sync.OnceFunc(func() {
				for _, key := range keys {
					call(key)
				}
			})
			b.Run(strconv.Itoa(size)+"-keys/"+contender, func(b *testing.B) {
				warm()
				drive.Calls(b, 1, true, func(i int) bool { return call(keys[i%size]) })
			})
		}
		// The slow refill keeps keys from being dropped, as the peer's map does.
		const burst = 1_000_000
		limit := pace.Bucket(pace.Per(1, time.Minute), burst)
		metrics, wrapped, bare := paceprom.New("bench"), pace.NewKeyed(limit), pace.NewKeyed(limit)
		run("pace", func(key string) bool { return passes(paceprom.Wrap(metrics, wrapped.For(key)), 1) })
		run("floor", func(key string) bool { return passes(bare.For(key), 1) })

		var mu sync.Mutex
		theirs, counts := map[string]*rate.Limiter{}, newCounters()
		run("xtime-prometheus", func(key string) bool {
			mu.Lock()
			limiter := theirs[key]
			if limiter == nil {
				limiter = rate.NewLimiter(rate.Every(time.Minute), burst)
				theirs[key] = limiter
			}
			mu.Unlock()
			return counts.allow(limiter, 1)
		})
	}
}
