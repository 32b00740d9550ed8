package paceredis_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

// daily returns a limiter that refills nothing while a test runs on the real clock.
func daily(client redis.UniversalClient, permits int, opts ...paceredis.Option) *paceredis.Keyed {
	return paceredis.New(client, "test", pace.Window(permits, 24*time.Hour), append([]paceredis.Option{patient}, opts...)...)
}

// crowd has 64 callers try each key once, all at once, and counts the grants.
func crowd(t *testing.T, keyed *paceredis.Keyed, keys ...string) int {
	var granted atomic.Int64
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for _, key := range keys {
				if try(t, keyed.For(key), 1) {
					granted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return int(granted.Load())
}

func numbered(form string, count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprintf(form, i)
	}
	return keys
}

// recovers waits until the key answers again.
func recovers(t *testing.T, key paceredis.Key) {
	t.Helper()
	redistest.Eventually(t, "Redis answers", func() bool {
		_, err := key.Status(t.Context())
		return err == nil
	})
}

func TestEveryVerbOnEveryKindOfServer(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*testing.T) redis.UniversalClient{
		"one node": func(t *testing.T) redis.UniversalClient { return redistest.Start(t).Client() },
		"Cluster":  func(t *testing.T) redis.UniversalClient { return redistest.StartCluster(t).Client() },
		"Sentinel": func(t *testing.T) redis.UniversalClient { return redistest.StartWatched(t).Client() },
		"Ring": func(t *testing.T) redis.UniversalClient {
			return closing(t, redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": redistest.Start(t).Addr, "b": redistest.Start(t).Addr}}))
		},
		"a Cluster behind one address": func(t *testing.T) redis.UniversalClient { return redistest.StartClusterOf(t, 1)[0].Client() },
		"RESP2, as a user with only the documented rights": func(t *testing.T) redis.UniversalClient {
			server := redistest.Start(t, documentedUser(t))
			return closing(t, redis.NewClient(&redis.Options{
				Addr: server.Addr, Protocol: 2, Username: "limiter", Password: "secret", DB: 1, ClientName: "worker",
			}))
		},
		"a Cluster, as such a user": func(t *testing.T) redis.UniversalClient {
			cluster := redistest.StartCluster(t)
			for _, node := range cluster {
				node.Do(commandOf("acl set" + documentedUser(t))...)
			}
			return closing(t, redis.NewClusterClient(&redis.ClusterOptions{
				Addrs: []string{cluster[0].Addr}, Username: "limiter", Password: "secret", ClientName: "worker",
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := connect(t)
			for _, limit := range []string{"10/day", "10/day burst 10", "10/day smooth burst 9", "10/day warmup 0s burst 9", "99 calls/day, 10/day"} {
				useEveryVerb(t, paceredis.New(client, limit, parse(t, limit), patient))
			}
			waitForReal(t, paceredis.New(client, "waiting", parse(t, "20/s burst 1"), patient).For("k"))
			long := daily(client, 1000).For("a long log")
			for left := 999; left >= 900; left-- {
				equal(t, "Remaining", take(t, long, 1).Remaining, left)
			}
		})
	}
}

func closing[C redis.UniversalClient](t *testing.T, client C) C {
	t.Cleanup(func() { client.Close() })
	return client
}

// useEveryVerb takes a limit that has room for ten calls.
func useEveryVerb(t *testing.T, keyed *paceredis.Keyed) {
	keys := append(numbered("user-%d", 8), "", "{", "}", "{}", "{a}1", "{a}2", "}{")
	equal(t, "grants", crowd(t, keyed, keys...), 10*len(keys))

	key := keyed.For("{a}1")
	must(t, key.Reset(t.Context()))
	must(t, take(t, key, 8).Settle(t.Context(), 3))
	must(t, take(t, key, 1).Settle(t.Context(), 2))
	must(t, take(t, key, 4).Cancel(t.Context()))
	remaining(t, key, 5)
	must(t, key.Pause(t.Context(), time.Hour))
	must(t, keyed.SetLimit(pace.Unlimited()))
	equal(t, "RetryAfter in hours", retryAfter(t, key, 1).Round(time.Hour), time.Hour)
}

func waitForReal(t *testing.T, key paceredis.Key) {
	start := time.Now()
	for range 5 {
		_, err := key.Acquire(t.Context(), 1)
		must(t, err)
	}
	equal(t, "not early", time.Since(start) >= 199*ms, true)
}
