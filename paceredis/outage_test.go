package paceredis_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/shared"
	"github.com/pace/pace/paceredis"
)

// hang makes calls fail only after go-redis's default read timeout.
func (r *rig) hang() {
	r.down.Store(true)
	r.latency.Store(int64(5 * time.Second))
}

func (r *rig) mend() {
	r.down.Store(false)
	r.latency.Store(0)
}

func TestOutage(t *testing.T) {
	r := newRig(t)
	r.run(t, "fails every verb", func(t *testing.T) {
		key := r.key(t, "10/h")
		settled, cancelled := take(t, key, 1), take(t, key, 1)
		r.down.Store(true)
		_, acquireErr := key.Acquire(t.Context(), 1)
		_, statusErr := key.Status(t.Context())
		for _, err := range []error{
			acquireErr, statusErr, key.Pause(t.Context(), time.Hour), key.Reset(t.Context()),
			settled.Settle(t.Context(), 5), cancelled.Cancel(t.Context()),
		} {
			unavailable(t, err)
		}
		r.mend()
		remaining(t, key, 8)
	})
	r.run(t, "holds a call until its deadline or the timeout, and no longer", func(t *testing.T) {
		r.hang()
		usual, brisk := begin(t, r.key(t, "1/s"), 1, forever), begin(t, r.key(t, "1/s", paceredis.Timeout(30*ms)), 1, forever)
		ctx, cancel := context.WithTimeout(t.Context(), 100*ms)
		defer cancel()
		start := time.Now()
		_, err := r.key(t, "1/s").Acquire(ctx, 1)
		unavailable(t, err)
		matches(t, err, context.DeadlineExceeded)
		equal(t, "time taken", time.Since(start), 100*ms)
		unavailable(t, usual.end())
		unavailable(t, brisk.end())
		equal(t, "times taken", [2]time.Duration{usual.took, brisk.took}, [2]time.Duration{750 * ms, 30 * ms})
	})
	r.run(t, "is over as soon as a new connection answers", func(t *testing.T) {
		key := r.key(t, "10/h")
		r.hang()
		for range 3 {
			unavailable(t, begin(t, key, 1, 0).end())
		}
		r.mend()
		begin(t, key, 1, 0).passesAfter(t, 0)
		time.Sleep(5 * time.Second)
	})
	r.run(t, "gives back a grant that comes too late", func(t *testing.T) {
		key := r.key(t, "10/h")
		r.latency.Store(int64(time.Second))
		unavailable(t, begin(t, key, 3, 0).end())
		r.mend()
		remaining(t, key, 7)
		time.Sleep(time.Second)
		remaining(t, key, 10)
	})
}

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestOutagePilesNothingUp(t *testing.T) {
	r := newRig(t)
	impatient := func(t *testing.T, key paceredis.Key, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		_, err := key.Acquire(ctx, 1)
		unavailable(t, err)
		return err
	}
	r.run(t, "over time", func(t *testing.T) {
		key := r.key(t, "10/s")
		r.hang()
		goroutines, heap := runtime.NumGoroutine(), heapInUse()
		for range 20_000 {
			_ = impatient(t, key, 2*ms)
		}
		if more := runtime.NumGoroutine() - goroutines; more > shared.MaxCarriers+2 {
			t.Errorf("%d more goroutines", more)
		}
		if more := heapInUse() - heap; more > 2<<20 {
			t.Errorf("%d more bytes", more)
		}
		runtime.KeepAlive(key)
	})
	r.run(t, "in a flood", func(t *testing.T) {
		keyed := r.process(parse(t, "10/s"))
		r.hang()
		for _, text := range numbered("user-%d", shared.MaxBacklog+2) {
			_ = impatient(t, keyed.For(text), 1)
		}
		w := begin(t, keyed.For("k"), 1, 0)
		equal(t, "names the cause", strings.Contains(w.end().Error(), "131072 keys have calls waiting"), true)
		equal(t, "time taken", w.took, 0)
	})
}

func TestFallback(t *testing.T) {
	r := newRig(t)
	fallback := paceredis.Fallback(pace.Window(2, time.Hour))
	r.run(t, "limits each key during an outage only, and says so", func(t *testing.T) {
		keyed := r.process(parse(t, "10/h"), fallback)
		key := keyed.For("k")
		equal(t, "Fallback", take(t, key, 1).Fallback, false)
		r.down.Store(true)
		grant := take(t, key, 2)
		equal(t, "Fallback", grant.Fallback, true)
		equal(t, "a third permit", try(t, key, 1), false)
		take(t, keyed.For("other"), 2)
		must(t, grant.Cancel(t.Context()))
		take(t, key, 1)
		_, err := key.Status(t.Context())
		unavailable(t, err)

		r.mend()
		time.Sleep(100 * ms)
		take(t, key, 1) // sends a probe
		time.Sleep(ms)
		grant = take(t, key, 1)
		equal(t, "Fallback", grant.Fallback, false)
		equal(t, "Remaining", grant.Remaining, 8)
	})
	r.run(t, "does not overrule a refusal", func(t *testing.T) {
		equal(t, "granted", try(t, r.drained(t, fallback), 1), false)
	})
	r.run(t, "does not call too large what the shared limit could grant", func(t *testing.T) {
		r.down.Store(true)
		err := begin(t, r.key(t, "10/h", fallback), 3, 0).end()
		unavailable(t, err)
		equal(t, "too large", errors.Is(err, pace.ErrTooLarge), false)
	})
	r.run(t, "obeys this process's pause", func(t *testing.T) {
		key := r.key(t, "10/h", fallback)
		r.down.Store(true)
		unavailable(t, key.Pause(t.Context(), time.Minute))
		equal(t, "RetryAfter", retryAfter(t, key, 1), time.Minute)
	})
	r.run(t, "spares later calls the wait for a server that hangs", func(t *testing.T) {
		key := r.key(t, "10/h", paceredis.Fallback(pace.Unlimited()))
		r.hang()
		begin(t, key, 1, 0).passesAfter(t, 750*ms)
		for range 2000 {
			begin(t, key, 1, 0).passesAfter(t, 0)
			time.Sleep(10 * ms)
		}
		equal(t, "at most ten probes a second", r.trips.Load() <= 200, true)
	})
}

func TestAfterAFailedVisit(t *testing.T) {
	r := newRig(t)
	r.run(t, "a place that came free is given back soon", func(t *testing.T) {
		one := paceredis.MaxInFlight(1)
		grant := take(t, r.key(t, "10/h", one), 1)
		r.down.Store(true)
		grant.Done()
		r.mend()
		time.Sleep(time.Second)
		equal(t, "in flight", statusOf(t, r.key(t, "10/h", one)).InFlight, 0)
	})
	r.run(t, "a pause that was never sent still is", func(t *testing.T) {
		key := r.key(t, "10/h")
		r.hang()
		doomed := begin(t, key, 1, 0)
		r.mend()
		unavailable(t, key.Pause(t.Context(), time.Hour))
		unavailable(t, doomed.end())
		time.Sleep(5 * time.Second)
		equal(t, "paused", statusOf(t, r.key(t, "10/h")).NextPermit > 59*time.Minute, true)
	})
}
