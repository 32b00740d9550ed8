package paceredis_test

import (
	"context"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

// clockShim goes before the unchanged script, and gives it the time in the last
// two arguments. Keys expire by that time too.
const clockShim = `
local micros, seconds = table.remove(ARGV), table.remove(ARGV)
local server, nowMs = redis, seconds * 1e3 + math.floor(micros / 1e3)
local function expire(name, ttl) return server.call('HSET', 'expiry', name, string.format('%d', nowMs + ttl)) end
local function call(command, name, ...)
  if command == 'TIME' then return {seconds, micros} end
  if command == 'SET' then
    expire(name, select(3, ...))
    return server.call('SET', name, (...))
  end
  if nowMs > tonumber(server.call('HGET', 'expiry', name) or nowMs) then server.call('DEL', name) end
  return server.call(command, name, ...)
end
local redis = {call = call, pcall = call}
`

// storedName is where the key of [rig.key] is stored.
const storedName = "pace:test:k"

// A rig runs the script on a real server at the fake time of a synctest bubble.
// Sockets stay outside the bubble; waiting for them does not move its clock.
type rig struct {
	server  *redis.Client
	client  *redis.Client // runs the script
	general *redis.Client // runs it without its quick way
	jobs    chan func()
	done    chan struct{}

	trips   atomic.Int64
	step    atomic.Int64 // how far the server's clock is off, in ns
	latency atomic.Int64 // how long a reply takes to come back, in ns
	down    atomic.Bool  // calls fail after the latency, without running
}

func newRig(t *testing.T) *rig {
	r := &rig{server: redistest.Start(t).Client(), jobs: make(chan func()), done: make(chan struct{})}
	r.client, r.general = r.clientOf(t, paceredis.Source), r.clientOf(t, paceredis.GeneralSource)
	go func() {
		for job := range r.jobs {
			job()
			r.done <- struct{}{}
		}
	}()
	t.Cleanup(func() { close(r.jobs) })
	return r
}

func (r *rig) clientOf(t *testing.T, source string) *redis.Client {
	sha, err := r.server.ScriptLoad(t.Context(), clockShim+source).Result()
	must(t, err)
	client := redis.NewClient(&redis.Options{Addr: r.server.Options().Addr})
	t.Cleanup(func() { client.Close() })
	client.AddHook(hook{process: func(redis.ProcessHook) redis.ProcessHook {
		return func(_ context.Context, cmd redis.Cmder) error { return r.execute(sha, cmd) }
	}, pipeline: func(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
		return func(_ context.Context, cmds []redis.Cmder) error { return r.execute(sha, cmds...) }
	}})
	return client
}

// newClient returns a client that has yet to connect, from inside a bubble.
func (r *rig) newClient(t *testing.T) (client *redis.Client) {
	r.outside(func() { client = redis.NewClient(&redis.Options{Addr: r.server.Options().Addr}) })
	t.Cleanup(func() { r.outside(func() { client.Close() }) })
	return client
}

func (r *rig) outside(job func()) {
	r.jobs <- job
	<-r.done
}

// bubbleEpoch is a day before a bubble's clock starts, which keeps the server's
// time exact to the nanosecond for a hundred days.
var bubbleEpoch = time.Date(1999, 12, 31, 0, 0, 0, 0, time.UTC)

// execute is one round trip.
func (r *rig) execute(sha string, cmds ...redis.Cmder) (err error) {
	r.trips.Add(1)
	defer time.Sleep(time.Duration(r.latency.Load()))
	if r.down.Load() {
		return os.ErrDeadlineExceeded
	}
	now := time.Since(bubbleEpoch) + time.Duration(r.step.Load())
	for _, cmd := range cmds {
		if trial, ok := cmd.(*redis.Cmd); ok {
			trial.SetVal("1") // it is one keyspace
			continue
		}
		args := append(slices.Clone(cmd.Args()), int64(now/time.Second), strconv.FormatFloat(float64(now%time.Second)/1e3, 'f', 3, 64))
		args[1] = sha
		var reply string
		r.outside(func() { reply, err = r.server.Do(context.Background(), args...).Text() })
		cmd.(interface{ SetVal(string) }).SetVal(reply)
	}
	return err
}

// run runs a subtest in a bubble, on an empty server.
func (r *rig) run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		must(t, r.server.FlushAll(t.Context()).Err())
		r.trips.Store(0)
		r.step.Store(0)
		r.latency.Store(0)
		r.down.Store(false)
		synctest.Test(t, func(t *testing.T) {
			// A goroutine that outlasts this fails the test.
			t.Cleanup(func() { time.Sleep(time.Second + time.Duration(r.latency.Load())) })
			test(t)
		})
	})
}

// process returns a new Keyed, which shares nothing with others but the server.
func (r *rig) process(limit pace.Limit, opts ...paceredis.Option) *paceredis.Keyed {
	return paceredis.New(r.client, "test", limit, opts...)
}

// key returns one and the same key, as a new process sees it.
func (r *rig) key(t *testing.T, limit string, opts ...paceredis.Option) paceredis.Key {
	return r.process(parse(t, limit), opts...).For("k")
}

// stored returns the state of [rig.key] and how long it will still be kept.
func (r *rig) stored() (state string, life time.Duration) {
	now := time.Since(bubbleEpoch).Milliseconds()
	var expiry int64
	r.outside(func() {
		state = r.server.Get(context.Background(), storedName).Val()
		expiry, _ = r.server.HGet(context.Background(), "expiry", storedName).Int64()
	})
	if state == "" || expiry <= now {
		return "", 0
	}
	return state, time.Duration(expiry-now) * ms
}

// A waiter is a call under way in another goroutine.
type waiter struct {
	cancel context.CancelFunc
	done   chan struct{}
	grant  pace.Grant
	err    error
	took   time.Duration
}

// begin returns once the call has ended or is asleep.
func begin(t *testing.T, key pace.Acquirer, n int, maxWait time.Duration) *waiter {
	ctx, cancel := context.WithCancel(t.Context())
	w := &waiter{cancel: cancel, done: make(chan struct{})}
	go func(start time.Time) {
		defer close(w.done)
		w.grant, w.err = key.AcquireWithin(ctx, n, maxWait)
		w.took = time.Since(start)
	}(time.Now())
	synctest.Wait()
	return w
}

func (w *waiter) end() error {
	<-w.done
	return w.err
}

func (w *waiter) passesAfter(t *testing.T, want time.Duration) {
	t.Helper()
	must(t, w.end())
	equal(t, "time taken", w.took, want)
}

func (w *waiter) leave(t *testing.T) {
	t.Helper()
	w.cancel()
	matches(t, w.end(), context.Canceled)
}

// hook is a redis.Hook made of whichever functions are set.
type hook struct {
	dial     func(redis.DialHook) redis.DialHook
	process  func(redis.ProcessHook) redis.ProcessHook
	pipeline func(redis.ProcessPipelineHook) redis.ProcessPipelineHook
}

func (h hook) DialHook(next redis.DialHook) redis.DialHook {
	if h.dial == nil {
		return next
	}
	return h.dial(next)
}

func (h hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	if h.process == nil {
		return next
	}
	return h.process(next)
}

func (h hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	if h.pipeline == nil {
		return next
	}
	return h.pipeline(next)
}
