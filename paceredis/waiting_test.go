package paceredis_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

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
	r.run(t, "of several processes go one every 200 ms, without polling", func(t *testing.T) {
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
		equal(t, "round trips, two for each waiter", r.trips.Load(), 2+2*100)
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
	r.run(t, "keep their times when one ahead leaves", func(t *testing.T) {
		key := r.drained(t)
		first, second, last := begin(t, key, 1, forever), begin(t, key, 1, forever), begin(t, key, 1, forever)
		first.leave(t)
		last.leave(t)
		newcomer := begin(t, key, 1, forever)
		second.passesAfter(t, 2*time.Second)
		newcomer.passesAfter(t, 3*time.Second)
	})
	r.run(t, "in a long line give back its end within milliseconds", func(t *testing.T) {
		key := r.drained(t)
		var last *waiter
		for range 100 {
			last = begin(t, key, 1, forever)
		}
		last.leave(t)
		time.Sleep(2 * ms)
		equal(t, "next permit", statusOf(t, key).NextPermit, 100*time.Second-2*ms)
	})
	r.run(t, "can be refunded", func(t *testing.T) {
		key := r.drained(t)
		w := begin(t, key, 1, forever)
		w.passesAfter(t, time.Second)
		must(t, w.grant.Cancel(t.Context()))
		remaining(t, key, 1)
	})
	r.run(t, "keep their times through an overrun, a reset and a new limit", func(t *testing.T) {
		keyed := r.process(parse(t, "1/s burst 1"))
		key := keyed.For("k")
		grant := take(t, key, 1)
		w := begin(t, key, 1, forever)
		must(t, grant.Settle(t.Context(), 11))
		equal(t, "a newcomer's wait", retryAfter(t, key, 1), 12*time.Second)
		must(t, key.Reset(t.Context()))
		must(t, keyed.SetLimit(parse(t, "10/s burst 1")))
		equal(t, "a newcomer's wait", retryAfter(t, key, 1), 1100*ms)
		w.passesAfter(t, time.Second)
	})
	r.run(t, "are bounded over all processes", func(t *testing.T) {
		key, other := r.drained(t, paceredis.MaxWaiters(2)), r.key(t, "1/s burst 1", paceredis.MaxWaiters(2))
		begin(t, key, 1, forever)
		begin(t, other, 1, forever)
		refused := refusal(t, begin(t, key, 1, forever).end())
		equal(t, "RetryAfter", refused.RetryAfter, 3*time.Second)
		equal(t, "names the bound", strings.Contains(refused.Error(), "MaxWaiters"), true)
	})
	r.run(t, "give the slot back if the round trip has used up the deadline", func(t *testing.T) {
		key := r.drained(t)
		r.latency.Store(int64(20 * ms))
		ctx, cancel := context.WithTimeout(t.Context(), 1010*ms)
		defer cancel()
		_, err := key.Acquire(ctx, 1)
		matches(t, refusal(t, err), context.DeadlineExceeded)
		equal(t, "status", statusOf(t, key), pace.Status{NextPermit: 960 * ms})
	})
	r.run(t, "go although Redis has failed meanwhile", func(t *testing.T) {
		w := begin(t, r.drained(t), 1, forever)
		r.down.Store(true)
		r.latency.Store(int64(5 * time.Second))
		w.passesAfter(t, 1100*ms)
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
		equal(t, "RetryAfter", refusal(t, w.end()).RetryAfter, 59*time.Second)
	})
	r.run(t, "survives a new limit, and then expires", func(t *testing.T) {
		must(t, r.key(t, "1/s").Pause(t.Context(), time.Minute))
		equal(t, "RetryAfter", retryAfter(t, r.key(t, "unlimited"), 1), time.Minute)
		_, life := r.stored()
		equal(t, "life", life, time.Minute)
	})
}
