// Package redis times paceredis beside other limiters on the same real server.
package redis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/ulule/limiter/v3"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

// A try asks for one permit of a key without waiting.
type try func(ctx context.Context, key string) (granted bool, err error)

// A contender allows each key the given permits in an hour, all at once if asked.
type contender struct {
	name string
	make func(b *testing.B, client redis.UniversalClient, permits int) try
}

func ours(name string, limit func(permits int) pace.Limit) contender {
	return contender{name, func(_ *testing.B, client redis.UniversalClient, permits int) try {
		keyed := paceredis.New(client, "bench", limit(permits))
		return func(ctx context.Context, key string) (bool, error) {
			_, err := keyed.For(key).AcquireWithin(ctx, 1, 0)
			if errors.Is(err, pace.ErrRefused) {
				return false, nil
			}
			return err == nil, err
		}
	}}
}

var contenders = []contender{
	{"redis_rate", func(_ *testing.B, client redis.UniversalClient, permits int) try {
		l := redis_rate.NewLimiter(client)
		return func(ctx context.Context, key string) (bool, error) {
			result, err := l.Allow(ctx, key, redis_rate.PerHour(permits))
			return err == nil && result.Allowed > 0, err
		}
	}},
	{"ulule", func(b *testing.B, client redis.UniversalClient, permits int) try {
		store, err := ululeredis.NewStore(client)
		if err != nil {
			b.Fatal(err)
		}
		l := limiter.New(store, limiter.Rate{Period: time.Hour, Limit: int64(permits)})
		return func(ctx context.Context, key string) (bool, error) {
			result, err := l.Get(ctx, key)
			return !result.Reached, err
		}
	}},
	ours("pace", func(permits int) pace.Limit { return pace.Bucket(pace.Per(float64(permits), time.Hour), permits) }),
	ours("pace-window", func(permits int) pace.Limit { return pace.Window(permits, time.Hour) }),
}

// otherKinds race on a hot key only. Each holds as many permits at once.
var otherKinds = []contender{
	ours("pace-smooth", func(permits int) pace.Limit {
		return pace.Smooth(pace.Per(float64(permits), time.Hour)).WithBurst(permits)
	}),
	ours("pace-warmup", func(permits int) pace.Limit {
		return pace.WarmUp(pace.Per(float64(permits), time.Hour), time.Second).WithBurst(permits)
	}),
	ours("pace-calendar", func(permits int) pace.Limit { return pace.Calendar(permits, pace.Day, nil) }),
	ours("pace-all", func(permits int) pace.Limit {
		return pace.All(pace.Window(permits, time.Hour).PerCall(), pace.Bucket(pace.Per(float64(permits), time.Hour), permits))
	}),
}

func (l load) contenders() []contender {
	if l == hotKey {
		return slices.Concat(contenders, otherKinds)
	}
	return contenders
}

type load struct {
	name          string
	callers, keys int
	permits       int
	refused       bool
}

// The permits are enough for any run, yet so few that no key goes idle in one.
var (
	request  = load{name: "1-caller-cancellable", callers: 1, keys: 1, permits: 1_000_000_000}
	loneCold = load{name: "1-caller-100000-keys", callers: 1, keys: 100_000, permits: 100}
	hotKey   = load{name: "64-callers-1-key", callers: 64, keys: 1, permits: 1_000_000_000}
	manyKeys = load{name: "64-callers-100000-keys", callers: 64, keys: 100_000, permits: 100}
	refused  = load{name: "64-callers-refused", callers: 64, keys: 1, permits: 1, refused: true}
	crowd    = load{name: "640-callers-100000-keys", callers: 640, keys: 100_000, permits: 100}
)

func BenchmarkRedis(b *testing.B) {
	server := redistest.Start(b)
	for _, l := range []load{request, loneCold, hotKey, manyKeys, crowd, refused} {
		for _, c := range l.contenders() {
			b.Run(l.name+"/"+c.name, func(b *testing.B) {
				server.Do("flushall")
				client := server.Client()
				defer client.Close()
				runsBefore, before := scripts(b, client)
				l.run(b, c.make(b, client, l.permits))
				runs, spent := scripts(b, client)
				b.ReportMetric(float64(spent-before)/float64(b.N), "server-ns/op")
				b.ReportMetric(float64(b.N)/float64(max(runs-runsBefore, 1)), "calls/trip")
			})
		}
	}
	b.Run(loneCold.name+"/floor", func(b *testing.B) {
		client := server.Client()
		defer client.Close()
		loneCold.run(b, func(ctx context.Context, _ string) (bool, error) { return true, client.Ping(ctx).Err() })
	})
}

// scripts returns how many the server has run so far, and how long they took.
func scripts(b *testing.B, client *redis.Client) (runs int, _ time.Duration) {
	var micros time.Duration
	stats := client.InfoMap(b.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha")
	_, _ = fmt.Sscanf(stats, "calls=%d,usec=%d", &runs, &micros) // absent before the first script
	return runs, micros * time.Microsecond
}

func BenchmarkRedisCluster(b *testing.B) {
	cluster := redistest.StartCluster(b)
	for _, l := range []load{request, loneCold, hotKey, manyKeys} {
		for _, c := range l.contenders() {
			b.Run(l.name+"/"+c.name, func(b *testing.B) {
				for _, node := range cluster {
					node.Do("flushall")
				}
				client := cluster.Client()
				defer client.Close()
				l.run(b, c.make(b, client, l.permits))
			})
		}
	}
}

// run hands out the calls one at a time, as a run is too short to keep all the
// callers busy with larger shares.
func (l load) run(b *testing.B, try try) {
	keys := make([]string, l.keys)
	for i, id := range rand.Perm(l.keys) {
		keys[i] = fmt.Sprintf("user-%08d", id)
	}
	calls := func(count int, check bool) {
		var next atomic.Int64
		var callers sync.WaitGroup
		for range l.callers {
			callers.Go(func() {
				ctx, cancel := context.WithCancel(b.Context())
				defer cancel()
				for i := int(next.Add(1)); i <= count; i = int(next.Add(1)) {
					if granted, err := try(ctx, keys[i%len(keys)]); err != nil || check && granted == l.refused {
						b.Errorf("granted: %v, error: %v", granted, err)
						return
					}
				}
			})
		}
		callers.Wait()
	}
	calls(4*l.callers, false) // opens the connections, and uses up a small limit
	b.ReportAllocs()
	b.ResetTimer()
	calls(b.N, true)
}
