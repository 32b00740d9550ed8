package paceredis_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

func TestTheUsersClientIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	options := func() string {
		o := client.Options()
		return fmt.Sprint(o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout, o.MaxRetries)
	}
	before := options()
	var callers sync.WaitGroup
	for range 4 {
		// A short timeout sometimes runs out.
		key := daily(client, 1_000_000, paceredis.Timeout(5*ms)).For("k")
		callers.Go(func() {
			for range 200 {
				_, _ = key.Acquire(context.Background(), 1)
			}
		})
		callers.Go(func() {
			for range 200 {
				if err := client.Ping(t.Context()).Err(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	equal(t, "options", options(), before)
	// The connections that paceredis made and used keep none of its deadlines.
	matches(t, client.BLPop(t.Context(), time.Second, "nothing").Err(), redis.Nil)
}

func TestTheClientsHooksRunAndMayPanic(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	var broken atomic.Bool
	client.AddHook(hook{process: func(next redis.ProcessHook) redis.ProcessHook {
		return func(ctx context.Context, cmd redis.Cmder) error {
			if broken.Load() {
				panic("in a hook")
			}
			return next(ctx, cmd)
		}
	}})
	key := daily(client, 10).For("k")
	broken.Store(true)
	for range 10 {
		_, err := key.Acquire(context.Background(), 1)
		unavailable(t, err)
		equal(t, "names the cause", strings.Contains(err.Error(), "panicked: in a hook"), true)
	}
	broken.Store(false)
	equal(t, "Remaining", take(t, key, 1).Remaining, 9)
}

func TestAnIdleKeyedLeavesNothingBehind(t *testing.T) {
	client := redistest.Start(t).Client()
	must(t, client.Ping(t.Context()).Err())
	goroutines := runtime.NumGoroutine()
	keyed := daily(client, 10)
	_, err := keyed.For("k").Acquire(context.Background(), 1)
	must(t, err)
	equal(t, "grants", crowd(t, keyed, "k"), 9)
	gone := weak.Make(keyed)
	redistest.Eventually(t, "it is collected and its goroutines end", func() bool {
		runtime.GC()
		return gone.Value() == nil && runtime.NumGoroutine() <= goroutines
	})
	equal(t, "connections in use", client.PoolStats().TotalConns-client.PoolStats().IdleConns, 0)
}

func TestAClosedClientIsAnOutage(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	key := daily(client, 10).For("k")
	must(t, client.Close())
	for _, ctx := range contexts(t) {
		_, err := key.Acquire(ctx, 1)
		unavailable(t, err)
		matches(t, err, redis.ErrClosed)
	}
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestMisuseNamesItsCause(t *testing.T) {
	for cause, misuse := range map[string]func(){
		"needs a client":      func() { paceredis.New(nil, "test", pace.Unlimited()) },
		"a client, not nil":   func() { paceredis.New((*redis.Client)(nil), "test", pace.Unlimited()) },
		"at least 1 permit":   func() { paceredis.New(new(redis.Client), "test", pace.Window(0, time.Second)) },
		"Timeout must be":     func() { paceredis.Timeout(0) },
		"MaxWaiters must be":  func() { paceredis.MaxWaiters(-1) },
		"MaxInFlight must be": func() { paceredis.MaxInFlight(0) },
		"Fallback: ":          func() { paceredis.Fallback(pace.Limit{}) },
	} {
		if got := panicOf(misuse); !strings.Contains(got, cause) {
			t.Errorf("got %q, want a panic with %q", got, cause)
		}
	}
}
