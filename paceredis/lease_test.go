package paceredis_test

import (
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

// hammer takes a permit at each interval, and returns the last grant.
func hammer(t *testing.T, key paceredis.Key, calls int, interval time.Duration) (last *pace.Grant) {
	for range calls {
		time.Sleep(interval)
		last = take(t, key, 1)
	}
	return last
}

func TestLeases(t *testing.T) {
	r := newRig(t)
	const quota = "1000000/min"
	for _, limit := range []string{quota, "100000/s burst 100000", "100000/s smooth", "500000 calls/min, 2000000/min"} {
		r.run(t, "keep the network off the path of 50,000 calls a second/"+limit, func(t *testing.T) {
			key := r.key(t, limit)
			r.latency.Store(int64(ms))
			hammer(t, key, 1000, 20*time.Microsecond)
			r.trips.Store(0)
			start := time.Now()
			hammer(t, key, 10_000, 20*time.Microsecond)
			equal(t, "time taken", time.Since(start), 200*ms)
			equal(t, "at most 300 trips a second", r.trips.Load() <= 60, true)
		})
	}
	r.run(t, "are paid first, and what is left goes back after 10 ms", func(t *testing.T) {
		key, other := r.key(t, quota), r.key(t, quota)
		equal(t, "Remaining", hammer(t, key, 1000, 0).Remaining, 999_000)
		equal(t, "others see less", statusOf(t, other).Remaining < 999_000, true)
		time.Sleep(10*ms + 1)
		remaining(t, other, 999_000)
	})
	r.run(t, "count in a Window until they could last be spent", func(t *testing.T) {
		key := r.key(t, "100000/s")
		hammer(t, key, 100, 0)
		time.Sleep(time.Second + 9*ms)
		equal(t, "still counted", statusOf(t, key).Remaining < 100_000, true)
		time.Sleep(ms)
		remaining(t, key, 100_000)
	})
	r.run(t, "leave a quota exact", func(t *testing.T) {
		keys, granted := []paceredis.Key{r.key(t, "5000/min"), r.key(t, "5000/min")}, 0
		for i := 0; try(t, keys[i%2], 1); i++ {
			if granted++; i == 2000 {
				keys[1] = keys[0] // one goes quiet
			}
			time.Sleep(10 * time.Microsecond)
		}
		equal(t, "grants", granted, 5000)
	})
	r.run(t, "are not taken of a small quota, which would miss them after an exit", func(t *testing.T) {
		hammer(t, r.key(t, "1000/day"), 100, 0)
		remaining(t, r.key(t, "1000/day"), 900)
	})
	r.run(t, "can be settled and cancelled", func(t *testing.T) {
		key := r.key(t, quota)
		must(t, hammer(t, key, 100, 0).Cancel(t.Context()))
		must(t, hammer(t, key, 100, 0).Settle(t.Context(), 11))
		remaining(t, key, 1_000_000-99-110)
	})
	for name, stop := range map[string]func(*testing.T, *paceredis.Keyed) error{
		"Pause":    func(t *testing.T, k *paceredis.Keyed) error { return k.For("k").Pause(t.Context(), time.Second) },
		"SetLimit": func(_ *testing.T, k *paceredis.Keyed) error { return k.SetLimit(pace.Window(50, time.Minute)) },
		"an overrun": func(t *testing.T, k *paceredis.Keyed) error {
			return take(t, k.For("k"), 1).Settle(t.Context(), 1_000_000)
		},
	} {
		r.run(t, "end at once with "+name, func(t *testing.T) {
			keyed := r.process(parse(t, quota))
			hammer(t, keyed.For("k"), 100, 0)
			must(t, stop(t, keyed))
			equal(t, "granted", try(t, keyed.For("k"), 1), false)
		})
	}
	r.run(t, "are not taken while another process waits", func(t *testing.T) {
		key := r.key(t, "100000/s burst 100000")
		take(t, key, 1)
		large := begin(t, r.key(t, "100000/s burst 100000"), 100_000, forever)
		for range 100 {
			equal(t, "granted", try(t, key, 1), false)
		}
		large.passesAfter(t, 10*time.Microsecond)
	})
}
