package paceredis_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

func TestGuardsOfPlaces(t *testing.T) {
	r := newRig(t)
	r.run(t, "they are renewed again after a renewal has failed", func(t *testing.T) {
		grant := take(t, r.key(t, "unlimited", paceredis.MaxInFlight(1)), 1)
		defer grant.Done()
		r.down.Store(true)
		time.Sleep(4 * time.Second)
		r.down.Store(false)
		time.Sleep(time.Minute)
		equal(t, "in flight", statusOf(t, r.key(t, "unlimited", paceredis.MaxInFlight(1))).InFlight, 1)
	})
	r.run(t, "a freed one is kept for another process's waiter", func(t *testing.T) {
		holder := r.key(t, "unlimited", paceredis.MaxInFlight(1))
		grant := take(t, holder, 1)
		w := begin(t, r.key(t, "unlimited", paceredis.MaxInFlight(1)), 1, forever)
		grant.Done()
		equal(t, "a later call is granted", try(t, holder, 1), false)
		must(t, w.end())
		w.grant.Done()
	})
}

func TestGuardsOfTheLine(t *testing.T) {
	r := newRig(t)
	r.run(t, "a waiter far back is refused at its bound", func(t *testing.T) {
		key := r.key(t, "unlimited", paceredis.MaxInFlight(1))
		grant := take(t, key, 1)
		defer grant.Done()
		for range 200 { // more than a visit lists
			begin(t, key, 1, forever)
		}
		last := begin(t, key, 1, time.Second)
		time.Sleep(time.Second)
		synctest.Wait()
		equal(t, "waiters", statusOf(t, key).Waiters, 200)
		matches(t, last.end(), pace.ErrRefused)
	})
	r.run(t, "a waiter keeps its turn after the server has lost the key", func(t *testing.T) {
		const limit = "1/min burst 1"
		key, other := r.key(t, limit), r.key(t, limit)
		must(t, key.Pause(t.Context(), time.Hour))
		time.Sleep(time.Minute)
		first := begin(t, key, 1, forever)
		r.outside(func() { r.server.Del(context.Background(), storedName) })
		take(t, other, 1)
		time.Sleep(time.Second)
		second := begin(t, other, 1, forever)
		first.passesAfter(t, time.Minute)
		second.passesAfter(t, 2*time.Minute-time.Second)
	})
	r.run(t, "a caller who leaves while its early grant is held back takes nothing", func(t *testing.T) {
		r.latency.Store(int64(100 * ms))
		key := r.key(t, "10/s burst 1, 1000/day")
		must(t, key.Pause(t.Context(), 280*ms))
		statusOf(t, key) // the second slow trip
		w := begin(t, key, 1, forever)
		time.Sleep(120 * ms) // granted, 80 ms ahead of its time
		w.leave(t)
		usage, err := key.Usage(t.Context())
		must(t, err)
		equal(t, "left of the day", usage[1].Remaining, 1000)
	})
}

func TestGuardsOfLeases(t *testing.T) {
	r := newRig(t)
	const quota = "1000000/min"
	// askForLease makes a key hot, and returns while the visit that brings its lease is under way.
	askForLease := func(t *testing.T, key paceredis.Key, roundTrip time.Duration) {
		hammer(t, key, 7, 0)
		r.latency.Store(int64(roundTrip))
		begin(t, key, 1, 0)
	}
	r.run(t, "one that comes after the timeout goes back", func(t *testing.T) {
		askForLease(t, r.key(t, quota), time.Second)
		r.latency.Store(0)
		equal(t, "leased", statusOf(t, r.key(t, quota)).Remaining < 1_000_000-8, true)
		time.Sleep(2 * time.Second)
		remaining(t, r.key(t, quota), 1_000_000-7)
	})
	r.run(t, "one that is on its way at a pause is not spent", func(t *testing.T) {
		key := r.key(t, quota)
		askForLease(t, key, 2*ms)
		must(t, key.Pause(t.Context(), time.Second))
		equal(t, "granted", try(t, key, 1), false)
	})
}

func TestGuardsOfTurns(t *testing.T) {
	r := newRig(t)
	r.run(t, "a refusal does not put the waiter behind it after other processes", func(t *testing.T) {
		key := r.drained(t)
		late, next := begin(t, key, 1, 1500*ms), begin(t, key, 1, 3200*ms)
		for range 3 {
			begin(t, r.key(t, "1/s burst 1"), 1, forever)
		}
		must(t, key.Pause(t.Context(), 2*time.Second))
		matches(t, late.end(), pace.ErrRefused)
		next.passesAfter(t, 2*time.Second)
	})
	r.run(t, "one that is far off ends with its waiter", func(t *testing.T) {
		key := r.key(t, "100/min")
		take(t, key, 50)
		large := begin(t, key, 60, forever)
		small := begin(t, r.key(t, "100/min"), 1, forever)
		begin(t, key, 60, forever)
		large.leave(t)
		must(t, small.end())
		equal(t, "served at its next look", small.took <= 500*ms, true)
	})
	r.run(t, "a line under a slow limit does not hold up a fast one", func(t *testing.T) {
		slow := r.key(t, "1/min burst 1")
		take(t, slow, 1)
		for range 20 {
			begin(t, slow, 1, forever)
		}
		begin(t, r.key(t, "100/s burst 10"), 1, time.Second).passesAfter(t, 10*ms)
	})
	r.run(t, "one is not put off by a failed visit, though many keys wait", func(t *testing.T) {
		keyed := r.process(parse(t, "1/min burst 1"))
		for i := range 1000 {
			go func() {
				key := keyed.For(strconv.Itoa(i))
				_, _ = key.Wait(t.Context()), key.Wait(t.Context()) // the second outlasts the test
			}()
		}
		must(t, keyed.For("k").Pause(t.Context(), time.Second))
		w := begin(t, keyed.For("k"), 1, forever)
		time.Sleep(990 * ms)
		r.down.Store(true)
		time.Sleep(20 * ms)
		r.down.Store(false)
		w.passesAfter(t, 1100*ms)
	})
}

func TestGuardsOfASlowLink(t *testing.T) {
	r := newRig(t)
	r.run(t, "a crowd that arrives at once is no outage", func(t *testing.T) {
		r.latency.Store(int64(100 * ms))
		key := r.key(t, "1/h burst 1")
		for i := range 3000 {
			maxWait := forever
			if i >= 2000 {
				maxWait = 5000 * time.Hour
			}
			go func() { _, _ = key.AcquireWithin(t.Context(), 1, maxWait) }() // one that fails is not counted below
		}
		time.Sleep(3 * time.Second)
		equal(t, "waiters", statusOf(t, key).Waiters, 2999)
	})
	r.run(t, "calls that take turns between limits share their trips", func(t *testing.T) {
		r.latency.Store(int64(10 * ms))
		keyed := r.process(parse(t, "100000/s"))
		keys := []paceredis.Key{keyed.For("k"), keyed.Under(parse(t, "200000/s")).For("k")}
		var calls []*waiter
		for i := range 200 {
			calls = append(calls, begin(t, keys[i%2], 1, 0))
		}
		for _, call := range calls {
			must(t, call.end())
			equal(t, "within three trips", call.took <= 30*ms, true)
		}
	})
	r.run(t, "the refunds of a lease share a step", func(t *testing.T) {
		const calls = 3000
		key := r.key(t, "100000000/min")
		var grants []*pace.Grant
		for range calls {
			grants = append(grants, take(t, key, 1))
		}
		r.latency.Store(int64(ms))
		var all sync.WaitGroup
		start := time.Now()
		for _, grant := range grants {
			all.Go(func() { _ = grant.Cancel(t.Context()) }) // one that fails leaves less below
		}
		all.Wait()
		equal(t, "within a few trips", time.Since(start) <= 10*ms, true)
		remaining(t, key, 100_000_000)
	})
	r.run(t, "a grant is counted in the Calendar period in which it is used", func(t *testing.T) {
		r.latency.Store(int64(20 * ms))
		key := r.process(pace.Calendar(10, pace.Minute, nil)).For("k")
		take(t, key, 5)
		statusOf(t, key) // the second slow trip
		time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute - 10*ms)))
		must(t, begin(t, key, 6, forever).end())
		remaining(t, key, 4)
	})
}
