// Package limiter times one Limiter beside its peers.
package limiter

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	failsafe "github.com/failsafe-go/failsafe-go/ratelimiter"
	juju "github.com/juju/ratelimit"
	uber "go.uber.org/ratelimit"
	"golang.org/x/time/rate"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
)

// plenty, as a rate a second and as a burst, is more than any contender can take.
const plenty = 1_000_000_000

var (
	fast   = pace.PerSecond(plenty)
	scarce = pace.Per(1, time.Hour)
	window = pace.Window(plenty, time.Second)
	daily  = pace.Calendar(plenty, pace.Day, nil)
)

type contender struct {
	name string
	make func() (call func(int) bool)
}

func race(b *testing.B, label string, goroutines int, want bool, contenders ...contender) {
	for _, c := range contenders {
		b.Run(label+"/"+c.name, func(b *testing.B) {
			call := c.make()
			call(0) // uses up a scarce limit
			drive.Calls(b, goroutines, want, call)
		})
	}
}

func tries(name string, limit pace.Limit) contender {
	return contender{name, func() func(int) bool {
		l := pace.New(limit)
		return func(int) bool { return l.TryAcquire(1) }
	}}
}

func allows(limit rate.Limit, burst int) contender {
	return contender{"xtime", func() func(int) bool {
		l := rate.NewLimiter(limit, burst)
		return func(int) bool { return l.Allow() }
	}}
}

// peersThatTry allow permits in each period, and that many at once.
func peersThatTry(permits int, period time.Duration) []contender {
	perSecond := float64(permits) / period.Seconds()
	return []contender{
		allows(rate.Limit(perSecond), permits),
		{"juju", func() func(int) bool {
			l := juju.NewBucketWithQuantum(period/time.Duration(permits), int64(permits), 1)
			return func(int) bool { return l.TakeAvailable(1) == 1 }
		}},
		{"failsafe-smooth", func() func(int) bool {
			l := failsafe.NewSmooth[int](uint(permits), period)
			return func(int) bool { return l.TryAcquirePermit() }
		}},
		{"failsafe-bursty", func() func(int) bool {
			l := failsafe.NewBursty[int](uint(permits), period)
			return func(int) bool { return l.TryAcquirePermit() }
		}},
	}
}

// takes is uber's only verb. It cannot refuse, so it is timed on grants alone.
var takes = contender{"uber", func() func(int) bool {
	l := uber.New(plenty, uber.WithSlack(plenty))
	return func(int) bool { l.Take(); return true }
}}

// floor is one clock read and one compare-and-swap, which is not retried.
var floor = contender{"floor", func() func(int) bool {
	epoch, word := time.Now(), new(atomic.Int64)
	return func(int) bool {
		now := int64(time.Since(epoch))
		word.CompareAndSwap(word.Load(), now)
		return true
	}
}}

func BenchmarkTryGranted(b *testing.B) {
	for _, goroutines := range []int{1, 8} {
		race(b, fmt.Sprintf("goroutines=%d", goroutines), goroutines, true, append(peersThatTry(plenty, time.Second),
			takes, floor, tries("pace-smooth", pace.Smooth(fast)), tries("pace-bucket", pace.Bucket(fast, plenty)))...)
	}
}

func BenchmarkTryRefused(b *testing.B) {
	clockRead := contender{"floor", func() func(int) bool {
		epoch := time.Now()
		return func(int) bool { return time.Since(epoch) < 0 }
	}}
	for _, goroutines := range []int{1, 8} {
		race(b, fmt.Sprintf("goroutines=%d", goroutines), goroutines, false, append(peersThatTry(1, time.Hour),
			clockRead, tries("pace-smooth", pace.Smooth(scarce)), tries("pace-bucket", pace.Bucket(scarce, 1)))...)
	}
}

// No peer has these kinds, so they stand beside x/time's bucket.
func BenchmarkTryOtherKinds(b *testing.B) {
	for _, goroutines := range []int{1, 8} {
		race(b, fmt.Sprintf("granted,goroutines=%d", goroutines), goroutines, true, allows(plenty, plenty),
			tries("pace-warmup", pace.WarmUp(fast, time.Hour)), tries("pace-window", window), tries("pace-calendar", daily))
		race(b, fmt.Sprintf("refused,goroutines=%d", goroutines), goroutines, false, allows(rate.Every(time.Hour), 1),
			tries("pace-warmup", pace.WarmUp(scarce, time.Hour)), tries("pace-window", pace.Window(1, time.Hour)),
			tries("pace-calendar", pace.Calendar(1, pace.Month, nil)))
	}
}

func BenchmarkTwoLimits(b *testing.B) {
	bucket := pace.Bucket(fast, plenty)
	race(b, "granted", 1, true,
		contender{"xtime-twice", func() func(int) bool {
			calls, tokens := rate.NewLimiter(plenty, plenty), rate.NewLimiter(plenty, plenty)
			return func(int) bool { return calls.Allow() && tokens.Allow() }
		}},
		tries("pace-all", pace.All(bucket.PerCall(), bucket)),
		acquires("pace-chain", func() pace.Acquirer { return pace.Chain(pace.New(bucket), pace.New(bucket)) }, 0))
}

func acquires(name string, build func() pace.Acquirer, maxWait time.Duration) contender {
	return contender{name, func() func(int) bool {
		l := build()
		return func(int) bool {
			_, err := l.AcquireWithin(context.Background(), 1, maxWait)
			return err == nil
		}
	}}
}

func BenchmarkAcquire(b *testing.B) {
	ctx := b.Context() // it can be cancelled, as a request's can
	waits := func(name string, limit pace.Limit) contender {
		return contender{name, func() func(int) bool {
			l := pace.New(limit)
			return func(int) bool { _, err := l.Acquire(ctx, 1); return err == nil }
		}}
	}
	race(b, "no-wait", 1, true,
		contender{"xtime", func() func(int) bool {
			l := rate.NewLimiter(plenty, plenty)
			return func(int) bool { return l.Wait(ctx) == nil }
		}},
		waits("pace-smooth", pace.Smooth(fast)), waits("pace-bucket", pace.Bucket(fast, plenty)),
		waits("pace-warmup", pace.WarmUp(fast, time.Hour)), waits("pace-window", window), waits("pace-calendar", daily))

	// Both say how long the wait would have been, and take nothing.
	race(b, "refused", 1, false,
		contender{"xtime", func() func(int) bool {
			l := rate.NewLimiter(rate.Every(time.Hour), 1)
			return func(int) bool {
				now := time.Now()
				reservation := l.ReserveN(now, 1)
				if reservation.DelayFrom(now) == 0 {
					return true
				}
				reservation.CancelAt(now)
				return false
			}
		}},
		acquires("pace", func() pace.Acquirer { return pace.New(pace.Bucket(scarce, 1)) }, 0))
}

func BenchmarkOtherVerbs(b *testing.B) {
	ctx, bucket := context.Background(), pace.Bucket(fast, plenty)
	pair := func(label string, peer func(*rate.Limiter, int) bool, ours func(*pace.Limiter, int) bool) {
		race(b, label, 1, true,
			contender{"xtime", func() func(int) bool {
				l := rate.NewLimiter(plenty, plenty)
				return func(i int) bool { return peer(l, i) }
			}},
			contender{"pace", func() func(int) bool {
				l := pace.New(bucket)
				return func(i int) bool { return ours(l, i) }
			}})
	}
	pair("take-and-cancel",
		func(l *rate.Limiter, _ int) bool { r := l.ReserveN(time.Now(), 5); r.Cancel(); return r.OK() },
		func(l *pace.Limiter, _ int) bool {
			g, err := l.Acquire(ctx, 5)
			return err == nil && g.Cancel(ctx) == nil
		})
	pair("status",
		func(l *rate.Limiter, _ int) bool { return l.Tokens() > 0 },
		func(l *pace.Limiter, _ int) bool { return l.Status().Remaining > 0 })
	pair("set-limit",
		func(l *rate.Limiter, i int) bool { l.SetLimit(rate.Limit(1000 + i%2)); return true },
		func(l *pace.Limiter, i int) bool {
			return l.SetLimit(bucket.WithRate(pace.PerSecond(float64(1000+i%2)))) == nil
		})
	// Rates that a controller computes have no short decimal form.
	computed := func(i int) float64 { return 1000 * math.Sqrt(float64(2+i%1000)) }
	pair("set-limit-float",
		func(l *rate.Limiter, i int) bool { l.SetLimit(rate.Limit(computed(i))); return true },
		func(l *pace.Limiter, i int) bool {
			return l.SetLimit(bucket.WithRate(pace.PerSecond(computed(i)))) == nil
		})
	pair("new",
		func(*rate.Limiter, int) bool { return rate.NewLimiter(plenty, plenty).Allow() },
		func(*pace.Limiter, int) bool { return pace.New(bucket).TryAcquire(1) })

	l := pace.New(bucket)
	for _, verb := range []contender{
		{"pause-and-reset", func() func(int) bool {
			return func(int) bool { defer l.Reset(); return l.Pause(ctx, time.Hour) == nil }
		}},
		{"parse-limit", func() func(int) bool {
			return func(int) bool { _, err := pace.ParseLimit("500 calls/min, 200k/min"); return err == nil }
		}},
	} {
		race(b, verb.name, 1, true, contender{"pace", verb.make})
	}
}
