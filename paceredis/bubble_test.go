package paceredis_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/redistest"
	"github.com/pace/pace/paceredis"
)

const forever = time.Duration(math.MaxInt64)

// clockShim goes before the unchanged script, and gives it the time in the last
// two arguments. Keys expire by that time too.
const clockShim = `
local micros, seconds = table.remove(ARGV), table.remove(ARGV)
local server, nowMs = redis, seconds * 1e3 + math.floor(micros / 1e3)
local function call(command, name, text, _, ttl)
  if command == 'TIME' then return {seconds, micros} end
  if command == 'SET' then
    server.call('HSET', 'expiry', name, string.format('%d', nowMs + ttl))
    return server.call('SET', name, text)
  end
  if nowMs > tonumber(server.call('HGET', 'expiry', name) or nowMs) then server.call('DEL', name) end
  return server.call(command, name)
end
local redis = {call = call, pcall = call}
`

// A rig runs the script on a real server at the fake time of a synctest bubble.
// Sockets stay outside the bubble; waiting for them does not move its clock.
type rig struct {
	server *redis.Client
	sha    string
	jobs   chan func()
	done   chan struct{}
	trips  atomic.Int64
	step   atomic.Int64 // how far the server's clock is off, in ns
	client *redis.Client
}

func newRig(t *testing.T) *rig {
	r := &rig{server: redistest.Start(t).Client(), jobs: make(chan func()), done: make(chan struct{})}
	var err error
	r.sha, err = r.server.ScriptLoad(t.Context(), clockShim+paceredis.Source).Result()
	must(t, err)
	r.client = redis.NewClient(r.server.Options())
	r.client.AddHook(r)
	go func() {
		for job := range r.jobs {
			job()
			r.done <- struct{}{}
		}
	}()
	t.Cleanup(func() {
		close(r.jobs)
		r.client.Close()
	})
	return r
}

func (r *rig) outside(job func()) {
	r.jobs <- job
	<-r.done
}

// bubbleEpoch is a day before a bubble's clock starts, which keeps the server's
// time exact to the nanosecond for a hundred days.
var bubbleEpoch = time.Date(1999, 12, 31, 0, 0, 0, 0, time.UTC)

func (r *rig) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(_ context.Context, cmd redis.Cmder) (err error) {
		r.trips.Add(1)
		now := time.Since(bubbleEpoch) + time.Duration(r.step.Load())
		args := append(slices.Clone(cmd.Args()), int64(now/time.Second), strconv.FormatFloat(float64(now%time.Second)/1e3, 'f', 3, 64))
		args[1] = r.sha
		var reply string
		r.outside(func() { reply, err = r.server.Do(context.Background(), args...).Text() })
		cmd.(interface{ SetVal(string) }).SetVal(reply)
		return err
	}
}

func (*rig) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*rig) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// run runs a subtest in a bubble, on an empty server.
func (r *rig) run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		must(t, r.server.FlushAll(t.Context()).Err())
		r.trips.Store(0)
		r.step.Store(0)
		synctest.Test(t, func(t *testing.T) {
			defer time.Sleep(time.Second) // a goroutine that outlasts this fails the test
			test(t)
		})
	})
}

// process returns a new Keyed, which shares nothing with others but the server.
func (r *rig) process(limit pace.Limit, opts ...paceredis.Option) *paceredis.Keyed {
	return paceredis.New(r.client, "test", limit, opts...)
}

func (r *rig) key(t *testing.T, limit string, opts ...paceredis.Option) paceredis.Key {
	return r.process(parse(t, limit), opts...).For("k")
}

// life returns how long the key "k" will still be stored, or 0 if it is not.
func (r *rig) life() time.Duration {
	now := time.Since(bubbleEpoch).Milliseconds()
	expiry := now
	r.outside(func() {
		if ctx := context.Background(); r.server.Exists(ctx, "pace:test:k").Val() == 1 {
			expiry, _ = r.server.HGet(ctx, "expiry", "pace:test:k").Int64()
		}
	})
	return time.Duration(max(expiry-now, 0)) * time.Millisecond
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func parse(t testing.TB, text string) pace.Limit {
	t.Helper()
	limit, err := pace.ParseLimit(text)
	must(t, err)
	return limit
}

// take acquires n permits, which must be free.
func take(t testing.TB, key paceredis.Key, n int) *pace.Grant {
	t.Helper()
	grant, err := key.AcquireWithin(t.Context(), n, 0)
	must(t, err)
	return &grant
}

// try reports whether n permits were free. Only a refusal counts as no.
func try(t testing.TB, key paceredis.Key, n int) bool {
	t.Helper()
	_, err := key.AcquireWithin(t.Context(), n, 0)
	if err != nil && !errors.Is(err, pace.ErrRefused) {
		t.Error(err)
	}
	return err == nil
}

func refusal(t testing.TB, err error) *pace.RefusedError {
	t.Helper()
	refused, ok := errors.AsType[*pace.RefusedError](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	return refused
}

func retryAfter(t testing.TB, key paceredis.Key, n int) time.Duration {
	t.Helper()
	_, err := key.AcquireWithin(t.Context(), n, 0)
	return refusal(t, err).RetryAfter
}

func statusOf(t testing.TB, key paceredis.Key) pace.Status {
	t.Helper()
	status, err := key.Status(t.Context())
	must(t, err)
	return status
}
