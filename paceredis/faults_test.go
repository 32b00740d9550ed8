package paceredis_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/shared"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

// lossy is a connection that, while lose is set, breaks once a script has answered.
type lossy struct {
	net.Conn
	lose   *atomic.Bool
	doomed bool
}

func (c *lossy) Write(b []byte) (int, error) {
	c.doomed = c.lose.Load() && bytes.Contains(b, []byte("evalsha"))
	return c.Conn.Write(b)
}

func (c *lossy) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.doomed {
		_ = c.Close()
		return 0, io.EOF
	}
	return n, err
}

// slow is a connection on which every reply takes 100 ms.
type slow struct{ net.Conn }

func (c slow) Read(b []byte) (int, error) {
	time.Sleep(100 * ms)
	return c.Conn.Read(b)
}

func wrapping(wrap func(net.Conn) net.Conn) hook {
	return hook{dial: func(next redis.DialHook) redis.DialHook {
		return func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := next(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return wrap(conn), nil
		}
	}}
}

// contexts are one that can be cancelled and one that cannot, which take
// different ways to the socket.
func contexts(t *testing.T) []context.Context {
	return []context.Context{t.Context(), context.Background()}
}

func TestALostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	var lose atomic.Bool
	single, cluster := redistest.Start(t).Client(), redistest.StartCluster(t).Client()
	losing := wrapping(func(conn net.Conn) net.Conn { return &lossy{Conn: conn, lose: &lose} })
	single.AddHook(losing)
	cluster.OnNewNode(func(node *redis.Client) { node.AddHook(losing) })
	for _, client := range []redis.UniversalClient{single, cluster} {
		keyed, keys := daily(client, 10), numbered("user-%d", 100)
		key := keyed.For("k")
		for _, text := range keys {
			remaining(t, keyed.For(text), 10) // every node learns the script
		}

		lose.Store(true)
		for _, ctx := range contexts(t) {
			_, err := key.Acquire(ctx, 1)
			unavailable(t, err)
		}
		var callers sync.WaitGroup
		for _, text := range keys {
			callers.Go(func() { _, _ = keyed.For(text).Acquire(t.Context(), 1) })
		}
		callers.Wait()
		lose.Store(false)

		remaining(t, key, 8)
		for _, text := range keys {
			equal(t, "charged at most once", statusOf(t, keyed.For(text)).Remaining >= 9, true)
		}
	}
}

// A call on a new connection takes several round trips, each of which is within the timeout.
func TestTheTimeoutCoversAWholeCall(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	remaining(t, daily(server.Client(), 10).For("k"), 10) // the server learns the script
	for _, ctx := range contexts(t) {
		client := server.Client()
		client.AddHook(wrapping(func(conn net.Conn) net.Conn { return slow{conn} }))
		_, err := daily(client, 10, paceredis.Timeout(250*ms)).For("k").Acquire(ctx, 1)
		unavailable(t, err)
	}
}

// beforeReadTimeout checks that a call fails before go-redis, which waits 5 s,
// would give up. The bubble's tests hold it to the exact time.
func beforeReadTimeout(ctx context.Context, t *testing.T, key paceredis.Key) {
	t.Helper()
	start := time.Now()
	_, err := key.Acquire(ctx, 1)
	unavailable(t, err)
	if took := time.Since(start); took > 4*time.Second {
		t.Fatalf("returned after %v", took)
	}
}

func TestAFrozenServer(t *testing.T) {
	server := redistest.Start(t)
	client := server.Client()
	process := func() *paceredis.Keyed { return paceredis.New(client, "test", pace.Window(10, 24*time.Hour)) }
	key := process().For("k")
	recovers(t, key)
	goroutines := runtime.NumGoroutine()
	thaw := server.Freeze()

	beforeReadTimeout(context.Background(), t, key)
	beforeReadTimeout(t.Context(), t, key)
	short, cancel := context.WithTimeout(t.Context(), 100*ms)
	defer cancel()
	_, err := daily(client, 10).For("k").Acquire(short, 1)
	matches(t, err, context.DeadlineExceeded) // not its own 20 s, nor the client's 5
	flooded := process()
	var callers sync.WaitGroup
	for _, text := range numbered("user-%d", 2000) {
		callers.Go(func() {
			if _, err := flooded.For(text).Acquire(t.Context(), 1); err == nil {
				t.Error("granted")
			}
		})
	}
	callers.Wait()
	redistest.Eventually(t, "only carriers are left", func() bool { return runtime.NumGoroutine() <= goroutines+2*shared.MaxCarriers })

	thaw()
	recovers(t, key)
	redistest.Eventually(t, "the carriers end", func() bool { return runtime.NumGoroutine() <= goroutines })
	equal(t, "charged at most once each", statusOf(t, daily(client, 10).For("k")).Remaining >= 7, true)
}

func TestARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	key := paceredis.New(server.Client(), "test", pace.Window(10, 24*time.Hour)).For("k")
	cushioned := paceredis.New(server.Client(), "test", pace.Window(10, 24*time.Hour), paceredis.Fallback(pace.Unlimited())).For("other")
	take(t, daily(server.Client(), 10).For("k"), 10)
	recovers(t, key)

	server.Kill()
	for _, ctx := range contexts(t) {
		beforeReadTimeout(ctx, t, key)
	}
	equal(t, "Fallback", take(t, cushioned, 1).Fallback, true)

	server.Restart()
	recovers(t, key)
	remaining(t, daily(server.Client(), 10).For("k"), 10) // the server saved nothing
	redistest.Eventually(t, "Redis decides again", func() bool { return !take(t, cushioned, 0).Fallback })
}

func TestScriptFlushGoesUnnoticed(t *testing.T) {
	t.Parallel()
	for _, client := range []redis.UniversalClient{redistest.Start(t).Client(), redistest.StartCluster(t).Client()} {
		keyed, keys := daily(client, 200), numbered("user-%d", 5)
		for _, want := range []int{64, 64, 64, 8} {
			must(t, client.ScriptFlush(t.Context()).Err())
			equal(t, "grants", crowd(t, keyed, keys...), want*len(keys))
		}
	}
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	for _, limit := range []string{"1000/day", "1000/day burst 1000", "1000 calls/day, 1000/day"} {
		key := paceredis.New(client, limit, parse(t, limit), patient).For("k")
		for range 100 {
			take(t, key, 1)
		}
		server.Do("config", "set", "maxmemory", "1")
		_, err := key.Acquire(t.Context(), 1)
		unavailable(t, err)
		equal(t, "names the cause", strings.Contains(err.Error(), "OOM"), true)
		remaining(t, key, 900)
		server.Do("config", "set", "maxmemory", "0")
		equal(t, "Remaining", take(t, key, 1).Remaining, 899)
	}
}

func TestASentinelFailover(t *testing.T) {
	t.Parallel()
	watched := redistest.StartWatched(t)
	key := daily(watched.Client(), 10).For("k")
	take(t, key, 4)
	replica := watched.Replica.Client()
	redistest.Eventually(t, "the replica has the charge", func() bool { return replica.Exists(t.Context(), storedName).Val() == 1 })

	watched.Master.Kill()
	_, err := key.Acquire(t.Context(), 0)
	if err != nil { // or a slow machine has missed the outage
		unavailable(t, err)
	}
	recovers(t, key)
	take(t, key, 6)
	equal(t, "an eleventh", try(t, key, 1), false)
}
