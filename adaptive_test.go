package pace_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

var noCeiling = pace.PerSecond(math.Inf(1))

func perSecond(key pace.Learned) float64 { return key.Rate().Permits() / key.Rate().Period().Seconds() }

func grantOf(t *testing.T, limiter pace.Acquirer) *pace.Grant {
	t.Helper()
	grant, err := limiter.AcquireWithin(t.Context(), 1, pace.Forever)
	must(t, err)
	return &grant
}

func accept(t *testing.T, limiter pace.Acquirer, calls int) {
	t.Helper()
	for range calls {
		grant := grantOf(t, limiter)
		grant.Accepted()
		grant.Done()
	}
}

// crawl has workers call an upstream through limiter, and returns how many calls it
// served and refused.
func crawl(t *testing.T, limiter pace.Acquirer, upstream *pace.Limiter, d time.Duration) (served, refused float64) {
	ctx := within(t, d)
	var yes, no atomic.Int64
	var workers sync.WaitGroup
	for range 20 {
		workers.Go(func() {
			for ctx.Err() == nil {
				grant, err := limiter.AcquireWithin(context.WithoutCancel(ctx), 1, pace.Forever)
				if err != nil {
					t.Error(err)
					return
				}
				ok := upstream.TryAcquire(1)
				if time.Sleep(50 * time.Millisecond); ok {
					yes.Add(1)
					grant.Accepted()
				} else {
					no.Add(1)
					grant.Throttled(0)
				}
				grant.Done()
			}
		})
	}
	workers.Wait()
	return float64(yes.Load()), float64(no.Load())
}

func TestAdaptiveFindsALimit(t *testing.T) {
	for name, wrap := range map[string]func(pace.Learned) pace.Acquirer{
		"alone":      func(key pace.Learned) pace.Acquirer { return key },
		"in a Chain": func(key pace.Learned) pace.Acquirer { return pace.Chain(pace.New(pace.Unlimited()), key) },
		"in a Fair":  func(key pace.Learned) pace.Acquirer { return pace.NewFair(key).For("tenant") },
	} {
		for _, text := range []string{"40/s burst 10", "400/10s"} {
			t.Run(name+"/"+text, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					hosts := pace.NewAdaptive(pace.PerSecond(2), noCeiling, pace.MaxInFlight(10))
					served, refused := crawl(t, wrap(hosts.For("a")), pace.New(parse(t, text)), 10*time.Minute)
					if served < 0.9*40*600 || refused > 0.01*served {
						t.Errorf("%v served and %v refused", served, refused)
					}
					equal(t, "another key", hosts.For("b").Rate(), pace.PerSecond(2))
				})
			})
		}
	}
}

func TestAdaptiveCountsSettledCosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := pace.NewAdaptive(pace.PerSecond(100), pace.PerSecond(100)).For("a")
		for range 100 {
			grant := grantOf(t, key)
			grant.Accepted()
			must(t, grant.Settle(t.Context(), 10))
		}
		grantOf(t, key).Throttled(sec + 1)
		if got := perSecond(key); got < 90 || got >= 100 {
			t.Errorf("100 permits a second were accepted, and the rate is %v", got)
		}
	})
}

func TestAdaptiveKeepsToItsStartAndCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, ceiling := pace.Per(20, time.Minute), pace.Per(700, time.Minute)
		key := pace.NewAdaptive(start, ceiling).For("a")
		grantOf(t, key)
		for range 50 {
			equal(t, "with no reports, the wait", grantOf(t, key).Waited, 3*sec)
		}
		equal(t, "rate", key.Rate(), start)
		accept(t, key, 100)
		equal(t, "rate", key.Rate(), ceiling)
		equal(t, "the grant's rate", grantOf(t, key).Rate, ceiling)
		equal(t, "a start above the ceiling", pace.NewAdaptive(ceiling, start).For("a").Rate(), start)
	})
}

func TestAdaptiveGrowsOnlyWhileTheRateHoldsCallsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := pace.NewAdaptive(pace.PerSecond(10), noCeiling, pace.MaxInFlight(1))
		for range 500 {
			accept(t, hosts.For("quiet"), 1)
			time.Sleep(sec)
		}
		crawl(t, hosts.For("one place"), pace.New(pace.Unlimited()), time.Minute)
		for range 2000 {
			if grant, err := hosts.For("sheds").AcquireWithin(t.Context(), 1, 0); err == nil {
				grant.Accepted()
				grant.Done()
			}
			time.Sleep(10 * time.Millisecond)
		}
		for key, want := range map[string][2]float64{"quiet": {10, 11}, "one place": {19, 30}, "sheds": {99, 110}} {
			if got := perSecond(hosts.For(key)); got < want[0] || got > want[1] {
				t.Errorf("%s: the rate is %v, want %v", key, got, want)
			}
		}
	})
}

func TestAdaptiveObeysARetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := pace.NewAdaptive(pace.PerSecond(100), noCeiling)
		key := hosts.For("a")
		first, second := grantOf(t, key), grantOf(t, key)
		first.Throttled(5 * sec)
		first.Throttled(time.Hour) // only the first report acts
		equal(t, "wait", grantOf(t, key).Waited, 5*sec)
		second.Throttled(1500 * time.Millisecond)
		equal(t, "wait", grantOf(t, key).Waited, 1500*time.Millisecond)

		grantOf(t, hosts.For("b")).Throttled(sec)
		equal(t, "the wait after a stray", grantOf(t, hosts.For("b")).Waited, 10*time.Millisecond)
		must(t, hosts.For("b").Pause(t.Context(), 2*time.Hour))
		time.Sleep(90 * time.Minute)
		equal(t, "the wait after a pause", grantOf(t, hosts.For("b")).Waited, 30*time.Minute)
	})
}

func TestAdaptiveRemembersAKeyForAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := pace.NewAdaptive(pace.PerSecond(1), noCeiling)
		accept(t, hosts.For("a"), 50)
		learned := hosts.For("a").Rate()
		time.Sleep(59 * time.Minute)
		accept(t, hosts.For("b"), 5)
		equal(t, "rate", hosts.For("a").Rate(), learned)
		time.Sleep(2 * time.Minute)
		equal(t, "rate", hosts.For("a").Rate(), pace.PerSecond(1))
	})
}

func TestAdaptiveAtMaxKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := pace.PerSecond(1)
		hosts := pace.NewAdaptive(start, noCeiling, pace.MaxKeys(10), pace.MaxInFlight(1))
		grantOf(t, hosts.For("in flight"))
		must(t, hosts.For("paused").Pause(t.Context(), time.Hour))
		late := grantOf(t, hosts.For("late"))
		late.Done()
		for i := range 100 {
			accept(t, hosts.For(strconv.Itoa(i)), 3)
		}
		for i := range 100 {
			equal(t, "remembered", hosts.For(strconv.Itoa(i)).Rate() != start, i >= 92)
		}
		late.Throttled(time.Minute)
		for _, key := range []string{"in flight", "paused", "late"} {
			_, err := hosts.For(key).AcquireWithin(t.Context(), 1, 0)
			is(t, err, pace.ErrRefused)
		}
	})
}

func TestAdaptiveHasItsOwnDefaultMaxKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := pace.PerSecond(1)
		hosts := pace.NewAdaptive(start, noCeiling)
		accept(t, hosts.For("first"), 3)
		time.Sleep(time.Minute)
		for i := range 262_143 {
			grantOf(t, hosts.For(strconv.Itoa(i)))
		}
		equal(t, "remembered at the bound", hosts.For("first").Rate() != start, true)
		grantOf(t, hosts.For("one more"))
		equal(t, "past it", hosts.For("first").Rate(), start)
	})
}

func TestAdaptiveBoundsApplyToEachKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := pace.NewAdaptive(pace.PerSecond(1), noCeiling, pace.MaxWaiters(0), pace.MaxInFlight(1))
		for _, key := range []pace.Learned{hosts.For("a"), hosts.For("b")} {
			grant := grantOf(t, key)
			time.Sleep(sec)
			_, err := key.AcquireWithin(t.Context(), 1, 0)
			says(t, err, "MaxInFlight")
			grant.Done()
			grantOf(t, key).Done()
			_, err = key.Acquire(t.Context(), 1)
			says(t, err, "MaxWaiters")
		}
	})
}

func TestAdaptiveBadInput(t *testing.T) {
	one := pace.PerSecond(1)
	says(t, panicOf(func() { pace.NewAdaptive(pace.Rate{}, one) }), "start", "above zero")
	says(t, panicOf(func() { pace.NewAdaptive(one, pace.PerSecond(math.NaN())) }), "ceiling", "above zero")
	says(t, panicOf(func() { pace.NewAdaptive(noCeiling, noCeiling) }), "finite")
	key := pace.NewAdaptive(one, one).For("")
	_, err := key.Acquire(t.Context(), -1)
	says(t, err, "0 or more")
	_, err = key.Acquire(cancelled(), 1)
	is(t, err, context.Canceled)
}

func TestAdaptiveInACrowd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := pace.NewAdaptive(pace.PerSecond(20), pace.PerSecond(50), pace.MaxKeys(4), pace.MaxInFlight(3))
		var inFlight [8]atomic.Int64
		var workers sync.WaitGroup
		for i := range 200 {
			workers.Go(func() {
				random := rand.New(rand.NewPCG(3, uint64(i)))
				span := func() time.Duration { return time.Duration(random.IntN(2000)) * time.Millisecond }
				for range 30 {
					time.Sleep(span())
					host := random.IntN(len(inFlight))
					grant, err := hosts.For(strconv.Itoa(host)).Acquire(within(t, span()), random.IntN(3))
					if err != nil {
						continue
					}
					if inFlight[host].Add(1) > 3 {
						t.Error("too many calls are in flight")
					}
					if time.Sleep(span() / 10); random.IntN(20) == 0 {
						grant.Throttled(span())
					}
					inFlight[host].Add(-1)
					grant.Accepted()
					_ = grant.Settle(t.Context(), random.IntN(3))
				}
			})
		}
		workers.Wait()
		time.Sleep(2 * time.Hour)
		for host := range inFlight {
			equal(t, "no key is still held, so the rate", hosts.For(strconv.Itoa(host)).Rate(), pace.PerSecond(20))
		}
	})
}
