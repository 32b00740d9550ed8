package paceredis_test

import (
	"context"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

// drained returns a key whose next permit is a second away.
func (r *rig) drained(t *testing.T, opts ...paceredis.Option) paceredis.Key {
	key := r.key(t, "1/s burst 1", opts...)
	take(t, key, 1)
	return key
}

func TestWaiters(t *testing.T) {
	r := newRig(t)
	r.run(t, "of several processes go in order of arrival, one every 200 ms", func(t *testing.T) {
		var processes []paceredis.Key
		for range 4 {
			processes = append(processes, r.key(t, "300/min burst 1"))
		}
		take(t, processes[0], 1)
		var line []*waiter
		for i := range 100 {
			line = append(line, begin(t, processes[i%4], 1, forever))
		}
		equal(t, "status", statusOf(t, processes[0]), pace.Status{NextPermit: 101 * 200 * ms, Waiters: 100})
		for i, w := range line {
			w.passesAfter(t, time.Duration(i+1)*200*ms)
		}
	})
	r.run(t, "are not overtaken by a smaller call", func(t *testing.T) {
		key := r.key(t, "1/s burst 10")
		take(t, key, 10)
		large := begin(t, key, 10, forever)
		time.Sleep(5 * time.Second)
		equal(t, "RetryAfter", retryAfter(t, key, 1), 6*time.Second)
		free := begin(t, key, 0, forever)
		large.passesAfter(t, 10*time.Second)
		free.passesAfter(t, 5*time.Second)
	})
	r.run(t, "that all leave have taken nothing", func(t *testing.T) {
		key := r.drained(t)
		line := make([]*waiter, 300)
		for i := range line {
			line[i] = begin(t, key, 1, forever)
		}
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(line)) {
			line[i].leave(t)
		}
		equal(t, "status", statusOf(t, key), pace.Status{NextPermit: time.Second})
	})
	r.run(t, "move up when one ahead leaves", func(t *testing.T) {
		key, other := r.drained(t), r.key(t, "1/s burst 1")
		first, second, third := begin(t, key, 1, forever), begin(t, key, 1, forever), begin(t, other, 1, forever)
		first.leave(t)
		second.passesAfter(t, time.Second)
		third.passesAfter(t, 2*time.Second)
	})
	r.run(t, "in a long line give back its end at once", func(t *testing.T) {
		key := r.drained(t)
		var last *waiter
		for range 1000 {
			last = begin(t, key, 1, forever)
		}
		last.leave(t)
		equal(t, "status", statusOf(t, key), pace.Status{NextPermit: 1000 * time.Second, Waiters: 999})
	})
	r.run(t, "on many keys look seldom", func(t *testing.T) {
		keyed := r.process(parse(t, "1/min"))
		for _, text := range numbered("user-%d", 500) {
			take(t, keyed.For(text), 1)
			begin(t, keyed.For(text), 1, forever)
		}
		time.Sleep(time.Second)
		r.trips.Store(0)
		time.Sleep(2 * time.Second)
		equal(t, "at most 500 looks a second", r.trips.Load() <= 1000, true)
	})
	r.run(t, "hear of another process's refund within an eighth of their wait, or half a second", func(t *testing.T) {
		for _, waited := range []time.Duration{80 * ms, 800 * ms, time.Minute} {
			grant := take(t, r.key(t, "1/h"), 1)
			w := begin(t, r.key(t, "1/h"), 1, forever)
			time.Sleep(waited)
			must(t, grant.Cancel(t.Context()))
			must(t, w.end())
			equal(t, "soon enough", w.took <= waited+min(waited/8, 500*ms), true)
			must(t, w.grant.Cancel(t.Context()))
		}
	})
	r.run(t, "of a dead process lose their turn within a second", func(t *testing.T) {
		take(t, r.key(t, "1/min"), 1)
		var dead atomic.Bool
		client := r.newClient(t)
		client.AddHook(hook{process: func(redis.ProcessHook) redis.ProcessHook {
			return func(ctx context.Context, cmd redis.Cmder) error {
				if dead.Load() {
					return os.ErrDeadlineExceeded
				}
				return r.client.Process(ctx, cmd)
			}
		}})
		begin(t, paceredis.New(client, "test", parse(t, "1/min")).For("k"), 1, forever)
		next := begin(t, r.key(t, "1/min"), 1, forever)
		time.Sleep(time.Minute - ms)
		dead.Store(true)
		must(t, next.end())
		equal(t, "soon enough", next.took < time.Minute+time.Second, true)
	})
	r.run(t, "can be refunded", func(t *testing.T) {
		key := r.drained(t)
		w := begin(t, key, 1, forever)
		w.passesAfter(t, time.Second)
		must(t, w.grant.Cancel(t.Context()))
		remaining(t, key, 1)
	})
	r.run(t, "follow an overrun and a new limit", func(t *testing.T) {
		keyed := r.process(parse(t, "1/s burst 1"))
		key := keyed.For("k")
		grant := take(t, key, 1)
		w, hurried := begin(t, key, 1, forever), begin(t, key, 1, 5*time.Second)
		must(t, grant.Settle(t.Context(), 11))
		equal(t, "RetryAfter", refusal(t, hurried.end()).RetryAfter, 12*time.Second)
		must(t, keyed.SetLimit(parse(t, "10/s burst 1")))
		w.passesAfter(t, 1100*ms)
	})
	r.run(t, "are bounded over all processes", func(t *testing.T) {
		key, other := r.drained(t, paceredis.MaxWaiters(2)), r.key(t, "1/s burst 1", paceredis.MaxWaiters(2))
		begin(t, key, 1, forever)
		begin(t, other, 1, forever)
		refused := refusal(t, begin(t, key, 1, forever).end())
		equal(t, "RetryAfter", refused.RetryAfter, 3*time.Second)
		equal(t, "names the bound", strings.Contains(refused.Error(), "MaxWaiters"), true)
	})
	r.run(t, "lose no time to a long round trip", func(t *testing.T) {
		key := r.drained(t)
		r.latency.Store(int64(100 * ms))
		line := []*waiter{begin(t, key, 1, forever), begin(t, key, 1, forever), begin(t, key, 1, forever)}
		must(t, line[2].end())
		equal(t, "time taken", line[2].took <= 3400*ms, true)
	})
	for _, limit := range []string{"100/s burst 1", "100/s smooth burst 0", "1/10ms"} {
		r.run(t, "reach the rate from afar, evenly/"+limit, func(t *testing.T) {
			r.latency.Store(int64(80 * ms))
			key := r.key(t, limit)
			line := make([]*waiter, 200)
			for i := range line {
				line[i] = begin(t, key, 1, forever)
			}
			for i, w := range line {
				must(t, w.end())
				equal(t, "spaced", i < 10 || w.took-line[i-1].took >= 10*ms, true)
			}
			equal(t, "the last hundred took a second", (line[199].took - line[99].took).Round(20*ms), time.Second)
		})
	}
	r.run(t, "of several processes keep the rate though the oldest always give up", func(t *testing.T) {
		r.latency.Store(int64(200 * time.Microsecond))
		var processes []paceredis.Key
		for range 4 {
			processes = append(processes, r.key(t, "50/s burst 1"))
		}
		var line []*waiter
		for i := range 400 {
			line = append(line, begin(t, processes[i%4], 1, forever))
			time.AfterFunc(time.Second, line[i].cancel)
			time.Sleep(10 * ms)
		}
		granted := 0
		for _, w := range line {
			if w.end() == nil {
				granted++
			}
		}
		equal(t, "95% of five seconds' worth", granted >= 237, true)
	})
	r.run(t, "keep their order under limits that take turns", func(t *testing.T) {
		keyed := r.process(parse(t, "1/s burst 1"))
		a, b := keyed.For("k"), keyed.Under(parse(t, "1/s burst 2")).For("k")
		take(t, a, 1)
		r.latency.Store(int64(ms))
		var line []*waiter
		for _, key := range []paceredis.Key{a, a, b, a, b, a} {
			line = append(line, begin(t, key, 1, time.Hour))
		}
		for i, w := range line {
			must(t, w.end())
			equal(t, "its turn", w.took.Round(time.Second), time.Duration(i+1)*time.Second)
		}
	})
	r.run(t, "who all fall due just in time all pass", func(t *testing.T) {
		key := r.key(t, "1000/s")
		take(t, key, 1000)
		r.latency.Store(int64(ms))
		line := make([]*waiter, 1000)
		for i := range line {
			line[i] = begin(t, key, 1, time.Second+2*ms)
		}
		for _, w := range line {
			must(t, w.end())
		}
	})
	r.run(t, "outlast a short outage", func(t *testing.T) {
		key := r.drained(t)
		first, second := begin(t, key, 1, forever), begin(t, key, 1, forever)
		r.down.Store(true)
		time.Sleep(1500 * ms)
		r.mend()
		must(t, first.end())
		must(t, second.end())
	})
	r.run(t, "fail, or fall back, when it lasts past their turn", func(t *testing.T) {
		w, cushioned := begin(t, r.drained(t), 1, forever), begin(t, r.key(t, "1/s burst 1", paceredis.Fallback(pace.Unlimited())), 1, forever)
		r.hang()
		unavailable(t, w.end())
		must(t, cushioned.end())
		equal(t, "Fallback", cushioned.grant.Fallback, true)
		equal(t, "soon enough", max(w.took, cushioned.took) < 6*time.Second, true)
	})
	r.run(t, "keep their spacing when the clock steps back", func(t *testing.T) {
		key := r.drained(t)
		first := begin(t, key, 1, forever)
		r.step.Store(int64(-time.Hour))
		second := begin(t, key, 1, forever)
		first.passesAfter(t, time.Second)
		second.passesAfter(t, 2*time.Second)
	})
}

func TestPause(t *testing.T) {
	r := newRig(t)
	r.run(t, "only extends, and holds another process's waiter", func(t *testing.T) {
		key, other := r.key(t, "1/s burst 1"), r.key(t, "1/s burst 1")
		must(t, other.Pause(t.Context(), 10*time.Second))
		w := begin(t, key, 1, forever)
		time.Sleep(5 * time.Second)
		must(t, other.Pause(t.Context(), 25*time.Second))
		time.Sleep(time.Second)
		must(t, other.Pause(t.Context(), time.Second))
		must(t, other.Pause(t.Context(), -time.Hour))
		w.passesAfter(t, 30*time.Second)
		equal(t, "Waited", w.grant.Waited, 30*time.Second)
	})
	r.run(t, "leaves waiters evenly spaced", func(t *testing.T) {
		key := r.drained(t)
		line := []*waiter{begin(t, key, 1, forever), begin(t, key, 1, forever), begin(t, key, 1, forever)}
		must(t, key.Pause(t.Context(), time.Minute))
		for i, w := range line {
			w.passesAfter(t, time.Minute+time.Duration(i)*time.Second)
		}
	})
	r.run(t, "refuses a waiter that it pushes past its bound", func(t *testing.T) {
		key := r.drained(t)
		w := begin(t, key, 1, 5*time.Second)
		must(t, key.Pause(t.Context(), time.Minute))
		equal(t, "RetryAfter", refusal(t, w.end()).RetryAfter, time.Minute)
	})
	r.run(t, "survives a new limit, and then expires", func(t *testing.T) {
		must(t, r.key(t, "1/s").Pause(t.Context(), time.Minute))
		equal(t, "RetryAfter", retryAfter(t, r.key(t, "unlimited"), 1), time.Minute)
		_, life := r.stored()
		equal(t, "life", life, time.Minute)
	})
}
