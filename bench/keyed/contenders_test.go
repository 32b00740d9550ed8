// Package keyed times a limit for each key beside its peers.
package keyed

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/store/memory"
	"golang.org/x/time/rate"

	"github.com/pace/pace"
)

// A contender allows each key permits in an hour, and that many at once. The
// hour keeps keys from going idle, so that everyone stores all of them.
type contender struct {
	name string
	make func(b *testing.B, permits int) (try tryFunc, release func())
}

type tryFunc = func(key string) bool

var peers = []contender{
	{"sethvargo", func(b *testing.B, permits int) (tryFunc, func()) {
		store, err := memorystore.New(&memorystore.Config{Tokens: uint64(permits), Interval: time.Hour})
		if err != nil {
			b.Fatal(err)
		}
		return func(key string) bool {
			_, _, _, ok, _ := store.Take(context.Background(), key)
			return ok
		}, func() { _ = store.Close(context.Background()) }
	}},
	{"throttled", func(b *testing.B, permits int) (tryFunc, func()) {
		store, err := memstore.NewCtx(0) // unbounded, its faster mode
		if err != nil {
			b.Fatal(err)
		}
		l, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerHour(permits), MaxBurst: permits - 1})
		if err != nil {
			b.Fatal(err)
		}
		l.SetMaxCASAttemptsLimit(1000)
		return func(key string) bool {
			limited, _, err := l.RateLimitCtx(context.Background(), key, 1)
			return !limited && err == nil
		}, func() {}
	}},
	{"ulule", func(_ *testing.B, permits int) (tryFunc, func()) {
		l := ulule.New(memory.NewStore(), ulule.Rate{Period: time.Hour, Limit: int64(permits)})
		return func(key string) bool {
			result, err := l.Get(context.Background(), key)
			return err == nil && !result.Reached
		}, func() {}
	}},
	{"xtime-syncmap", func(_ *testing.B, permits int) (tryFunc, func()) {
		var limiters sync.Map
		return func(key string) bool {
			l, found := limiters.Load(key)
			if !found {
				l, _ = limiters.LoadOrStore(key, rate.NewLimiter(rate.Every(time.Hour/time.Duration(permits)), permits))
			}
			return l.(*rate.Limiter).Allow()
		}, func() {}
	}},
}

// floor is one hash, one clock read and one compare-and-swap on a word that the
// other core may have touched last. It keeps no keys apart.
var floor = contender{"floor", func(*testing.B, int) (tryFunc, func()) {
	seed, epoch, words := maphash.MakeSeed(), time.Now(), new([1 << 16]atomic.Int64)
	return func(key string) bool {
		word := &words[uint16(maphash.String(seed, key))]
		word.CompareAndSwap(word.Load(), int64(time.Since(epoch)))
		return true
	}, func() {}
}}

func ours(name string, limit func(r pace.Rate, permits int) pace.Limit, opts ...pace.Option) contender {
	return contender{name, func(_ *testing.B, permits int) (tryFunc, func()) {
		k := pace.NewKeyed(limit(pace.Per(float64(permits), time.Hour), permits), opts...)
		return func(key string) bool { return k.For(key).TryAcquire(1) }, func() {}
	}}
}

func window(_ pace.Rate, permits int) pace.Limit { return pace.Window(permits, time.Hour) }

func quotas(r pace.Rate, permits int) pace.Limit {
	return pace.All(window(r, permits), pace.Calendar(permits, pace.Month, nil))
}

var (
	bucket = ours("pace-bucket", pace.Bucket)
	// One call more than the burst passes, as it pays later.
	smooth = ours("pace-smooth", func(r pace.Rate, permits int) pace.Limit { return pace.Smooth(r).WithBurst(permits - 1) })

	otherKinds = []contender{
		ours("pace-warmup", func(r pace.Rate, permits int) pace.Limit { return pace.WarmUp(r, time.Minute).WithBurst(permits - 1) }),
		ours("pace-window", window),
		ours("pace-all", func(r pace.Rate, permits int) pace.Limit {
			return pace.All(pace.Bucket(r, permits).PerCall(), pace.Bucket(r, permits))
		}),
		ours("pace-calendar", func(_ pace.Rate, permits int) pace.Limit { return pace.Calendar(permits, pace.Month, nil) }),
		ours("pace-all-quotas", quotas),
	}
)
