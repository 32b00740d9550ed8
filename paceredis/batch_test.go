package paceredis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

// occupy keeps both usual carriers busy for a millisecond, so that the calls
// which follow go as one batch.
func (r *rig) occupy(t *testing.T, keyed *paceredis.Keyed) {
	r.latency.Store(int64(ms))
	begin(t, keyed.For("elsewhere"), 0, 0)
	begin(t, keyed.For("yonder"), 0, 0)
	r.trips.Store(0)
}

func TestBatches(t *testing.T) {
	r := newRig(t)
	r.run(t, "a lone caller waits for one round trip and nothing else", func(t *testing.T) {
		r.latency.Store(int64(ms))
		begin(t, r.key(t, "1/s"), 1, 0).passesAfter(t, ms)
		equal(t, "round trips", r.trips.Load(), 1)
	})
	for _, text := range append([]string{"20/min burst 20", "20/min"}, everyKind...) {
		for _, largest := range []int{1, 3} {
			r.run(t, fmt.Sprint("a batch answers as one by one/", text, "/up to ", largest), func(t *testing.T) {
				keyed, local := r.process(parse(t, text)), pace.NewKeyed(parse(t, text))
				r.occupy(t, keyed)
				var calls []*waiter
				for i := range 125 {
					calls = append(calls, begin(t, keyed.For(fmt.Sprint(i%5)), 1+i%largest, 0))
				}
				for i, call := range calls {
					err := call.end()
					want, wantErr := local.For(fmt.Sprint(i%5)).AcquireWithin(t.Context(), 1+i%largest, 0)
					equal(t, "granted", err == nil, wantErr == nil)
					equal(t, "Remaining", call.grant.Remaining, want.Remaining)
				}
				equal(t, "a trip for each key's first call, and one by each carrier for the rest", r.trips.Load() <= 3, true)
			})
		}
	}
	r.run(t, "a flood of tries on one key takes two round trips, however slow", func(t *testing.T) {
		key := r.key(t, "2000/h")
		r.latency.Store(int64(20 * ms))
		var calls []*waiter
		for range 3000 {
			calls = append(calls, begin(t, key, 1, 0))
		}
		for i, call := range calls {
			equal(t, "granted", call.end() == nil, i < 2000)
			equal(t, "Remaining", call.grant.Remaining, max(1999-i, 0))
		}
		equal(t, "round trips", r.trips.Load(), 2)
	})
	r.run(t, "calls on many keys share a round trip", func(t *testing.T) {
		keyed := r.process(parse(t, "10/h"))
		r.occupy(t, keyed)
		var calls []*waiter
		for i := range 125 {
			calls = append(calls, begin(t, keyed.Under(pace.Window(10+i%3, time.Hour)).For(fmt.Sprint(i)), 1, 0))
		}
		for i, call := range calls {
			call.passesAfter(t, 2*ms)
			equal(t, "Remaining", call.grant.Remaining, 9+i%3)
		}
		equal(t, "round trips", r.trips.Load(), 1)
	})
	for name, after := range map[string]time.Duration{"before it is sent": 0, "while it is under way": 1500 * time.Microsecond} {
		r.run(t, "a call cancelled "+name+" takes nothing and harms nobody", func(t *testing.T) {
			keyed := r.process(parse(t, "10/h"))
			r.occupy(t, keyed)
			leaves, stays := begin(t, keyed.For("k"), 5, 0), begin(t, keyed.For("k"), 1, 0)
			time.Sleep(after)
			leaves.leave(t)
			equal(t, "time taken", leaves.took, after)
			stays.passesAfter(t, 3*ms)
			time.Sleep(10 * ms)
			remaining(t, keyed.For("k"), 9)
		})
	}
	r.run(t, "each call keeps the limit that it began under", func(t *testing.T) {
		keyed := r.process(parse(t, "10/h"))
		r.occupy(t, keyed)
		before := begin(t, keyed.For("a"), 1, 0)
		must(t, keyed.SetLimit(parse(t, "20/h")))
		after := begin(t, keyed.For("b"), 1, 0)
		must(t, before.end())
		must(t, after.end())
		equal(t, "Remaining", [2]int{before.grant.Remaining, after.grant.Remaining}, [2]int{9, 19})
	})
}

func TestARefusalIsRemembered(t *testing.T) {
	r := newRig(t)
	r.run(t, "for less than 100 ms", func(t *testing.T) {
		key := r.drained(t)
		retryAfter(t, key, 1)
		must(t, r.key(t, "1/s burst 1").Reset(t.Context()))
		r.trips.Store(0)
		time.Sleep(99 * ms)
		equal(t, "RetryAfter", retryAfter(t, key, 1), 901*ms)
		equal(t, "round trips", r.trips.Load(), 0)
		time.Sleep(ms)
		take(t, key, 1)
	})
	r.run(t, "not for a smaller call, another key, or one that may wait", func(t *testing.T) {
		keyed := r.process(parse(t, "10/s"))
		take(t, keyed.For("k"), 8)
		retryAfter(t, keyed.For("k"), 3)
		take(t, keyed.For("other"), 3)
		take(t, keyed.For("k"), 2)
		retryAfter(t, keyed.For("k"), 3)
		begin(t, keyed.For("k"), 3, time.Second).passesAfter(t, time.Second)
	})
	r.run(t, "not past this process's own changes", func(t *testing.T) {
		keyed := r.process(parse(t, "1/h"))
		key := keyed.For("k")
		grant := take(t, key, 1)
		for _, change := range []func() error{
			func() error { return grant.Cancel(t.Context()) },
			func() error { return key.Reset(t.Context()) },
			func() error { return keyed.SetLimit(parse(t, "2/h")) },
		} {
			retryAfter(t, key, 1)
			must(t, change())
			take(t, key, 1)
		}
	})
}
