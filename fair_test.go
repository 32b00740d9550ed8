package pace_test

import (
	"context"
	"errors"
	"fmt"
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

// A tenant is some workers that call one share without a break.
type tenant struct {
	weight, workers int
	size, cost      int           // what a call asks for, and is settled at
	work            time.Duration // between the two
}

// compete returns the settled permits that each tenant gets from one time to another.
func compete(t *testing.T, fair *pace.Fair, from, until time.Duration, tenants ...tenant) (got []float64, total float64) {
	start := time.Now()
	ctx, cancel := context.WithCancel(t.Context())
	counts := make([]atomic.Int64, len(tenants))
	var workers sync.WaitGroup
	for i, tenant := range tenants {
		share := fair.For(strconv.Itoa(i)).WithWeight(tenant.weight)
		for range tenant.workers {
			workers.Go(func() {
				for ctx.Err() == nil {
					grant, err := share.Acquire(ctx, tenant.size)
					if err != nil {
						continue
					}
					if at := time.Since(start); at >= from && at < until {
						counts[i].Add(int64(tenant.cost))
					}
					time.Sleep(tenant.work)
					_ = grant.Settle(ctx, tenant.cost)
				}
			})
		}
	}
	time.Sleep(until)
	cancel()
	workers.Wait()
	for i := range counts {
		got, total = append(got, float64(counts[i].Load())), total+float64(counts[i].Load())
	}
	return got, total
}

func wantShares(t *testing.T, tenants []tenant, got []float64, total float64) {
	t.Helper()
	weights := 0
	for _, tenant := range tenants {
		weights += tenant.weight
	}
	for i, tenant := range tenants {
		if want := total * float64(tenant.weight) / float64(weights); math.Abs(got[i]/want-1) > 0.03 {
			t.Errorf("tenant %d got %v of %v permits, want %.0f", i, got[i], total, want)
		}
	}
}

func TestFairSharesByWeight(t *testing.T) {
	const work = 20 * time.Millisecond
	crowds := map[string][]tenant{
		"a flood":        {{1, 500, 1, 1, 0}, {1, 3, 1, 1, 0}, {1, 1, 1, 1, 0}},
		"weights":        {{1, 50, 1, 1, 0}, {2, 5, 1, 1, 0}, {7, 5, 1, 1, 0}},
		"sizes":          {{1, 20, 1, 1, 0}, {1, 20, 17, 17, 0}, {2, 3, 5, 5, 0}},
		"one at a time":  {{1, 50, 10, 10, 0}, {3, 1, 1, 1, 0}, {1, 1, 20, 20, 0}},
		"only lone ones": {{1, 1, 1, 1, 0}, {4, 1, 2, 2, 0}, {2, 1, 7, 7, 0}},
		"overruns":       {{1, 200, 1, 9, work}, {1, 200, 3, 3, work}, {1, 1, 1, 12, 0}},
		"refunds":        {{1, 20, 12, 3, 0}, {1, 20, 3, 3, 0}},
	}
	for _, text := range []string{"100/s smooth burst 0", "100/s burst 20"} {
		for name, tenants := range crowds {
			t.Run(text+"/"+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					got, total := compete(t, pace.NewFair(pace.New(parse(t, text))), 2*time.Second, 122*time.Second, tenants...)
					wantShares(t, tenants, got, total)
					if total < 0.99*12_000 {
						t.Errorf("%v of 12000 permits were used", total)
					}
				})
			})
		}
	}
}

// A Window frees its permits at one instant, so a tenant needs the workers to take them.
func TestFairOverAWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenants := []tenant{{1, 500, 1, 1, 0}, {3, 100, 1, 1, 0}, {1, 100, 4, 4, 0}}
		got, total := compete(t, pace.NewFair(pace.New(parse(t, "100/s"))), 2*sec, 62*sec, tenants...)
		wantShares(t, tenants, got, total)
		equal(t, "97% is used, as a large call may not fit", total >= 0.97*6000, true)
	})
}

func TestFairOverAChain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenants := []tenant{{1, 50, 1, 1, 0}, {3, 4, 2, 2, 0}}
		links := pace.Chain(pace.New(parse(t, "500/s")), pace.New(parse(t, "100/s burst 5")))
		got, total := compete(t, pace.NewFair(links), time.Second, 21*time.Second, tenants...)
		wantShares(t, tenants, got, total)
		equal(t, "99% is used", total >= 0.99*2000, true)
	})
}

// distant is a limiter that is a round trip away.
type distant struct {
	pace.Acquirer
	trip time.Duration
}

func (d distant) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	time.Sleep(d.trip / 2)
	defer time.Sleep(d.trip / 2)
	return d.Acquirer.AcquireWithin(ctx, n, maxWait)
}

func TestFairKeepsADistantLimiterBusy(t *testing.T) {
	for _, text := range []string{"1000/s burst 1", "1000/s burst 100", "1000/s"} {
		for _, trip := range []time.Duration{300 * time.Microsecond, 5 * time.Millisecond, 30 * time.Millisecond} {
			t.Run(fmt.Sprint(text, "/", trip), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					tenants := []tenant{{1, 1500, 1, 1, 0}, {3, 1000, 1, 1, 0}}
					got, total := compete(t, pace.NewFair(distant{pace.New(parse(t, text)), trip}), 3*time.Second, 8*time.Second, tenants...)
					wantShares(t, tenants, got, total)
					if total < 0.99*5000 {
						t.Errorf("%v of 5000 permits were used", total)
					}
				})
			})
		}
	}
}

// The burst has many calls ask the limiter at once, each but one with a short bound.
func TestFairNeverRefusesACallThatHasNoBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := pace.New(parse(t, "1/s burst 50"))
		fair := pace.NewFair(distant{limiter, 5 * time.Millisecond})
		must(t, limiter.Pause(t.Context(), sec))
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * time.Second / 100)
				if err := fair.For(strconv.Itoa(i % 4)).Wait(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
	})
}

// shared is a Fair over a limiter that has just been used up.
type shared struct {
	*pace.Fair
	t       *testing.T
	limiter *pace.Limiter
	start   time.Time
}

func onShared(t *testing.T, text string, test func(*testing.T, *shared), opts ...pace.Option) {
	synctest.Test(t, func(t *testing.T) {
		limiter := pace.New(parse(t, text))
		for limiter.TryAcquire(1) {
		}
		test(t, &shared{pace.NewFair(limiter, opts...), t, limiter, time.Now()})
	})
}

func (s *shared) join(share pace.Share, n int, maxWait time.Duration) *call {
	ctx, cancel := context.WithCancel(s.t.Context())
	c := &call{t: s.t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.grant, c.err = share.AcquireWithin(ctx, n, maxWait)
		c.at = time.Since(s.start)
	}()
	synctest.Wait()
	return c
}

func (s *shared) flood(share pace.Share, count int) []*call {
	calls := make([]*call, count)
	for i := range calls {
		calls[i] = s.join(share, 1, pace.Forever)
	}
	return calls
}

func (s *shared) waitOf(share pace.Share, n int) time.Duration {
	s.t.Helper()
	grant, err := share.Acquire(s.t.Context(), n)
	must(s.t, err)
	return grant.Waited
}

const (
	everySecond = "1/s smooth burst 0"
	sec         = time.Second
)

func TestFairServesANewcomerAfterOneCallOfEach(t *testing.T) {
	for _, weights := range [][]int{{1}, {1, 1, 1}, {100}, {100, 1, 5}} {
		onShared(t, everySecond, func(t *testing.T, s *shared) {
			for i, weight := range weights {
				s.flood(s.For(strconv.Itoa(i)).WithWeight(weight), 400)
			}
			for i, n := range []int{1, 1, 1, 1, 1, 1, 50} {
				time.Sleep(7500 * time.Millisecond)
				if waited := s.waitOf(s.For(fmt.Sprint("new", i)), n); waited > time.Duration(len(weights)+2)*sec {
					t.Errorf("among weights %v, newcomer %d waited %v", weights, i, waited)
				}
			}
		})
	}
}

func TestFairWeightIsPriorityWithoutStarvation(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		for i := range 200 {
			s.flood(s.For(strconv.Itoa(i)), 3)
		}
		time.Sleep(250500 * time.Millisecond)
		for range 10 {
			equal(t, "the heavy key goes next", s.waitOf(s.For("interactive").WithWeight(100), 1) <= sec, true)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		got, _ := compete(t, pace.NewFair(pace.New(parse(t, everySecond))), sec, 1011*sec, tenant{100, 5, 1, 1, 0}, tenant{1, 5, 1, 1, 0})
		equal(t, "the light key has its hundredth", math.Abs(got[1]-10) <= 1, true)
	})
}

func TestFairSavesNothingUpForAnAbsentKey(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		s.flood(s.For("steady"), 300)
		s.waitOf(s.For("away"), 1)
		time.Sleep(100 * sec)
		back := time.Since(s.start)
		last := s.flood(s.For("away"), 20)[19]
		<-last.done
		near(t, "20 calls, in turns", last.at-back, 40*sec, 2*sec)
	})
}

func TestFairDoesNotLetNewKeysStarveAnOldOne(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		var keys atomic.Int64
		for range 4 {
			go func() {
				for s.For(fmt.Sprint(keys.Add(1))).Wait(t.Context()) == nil { //nolint:revive // the condition does the work
				}
			}()
		}
		last := s.flood(s.For("old"), 20)[19]
		select {
		case <-last.done:
		case <-time.After(200 * sec):
			t.Error("the old key had less than half of its fifth")
		}
	})
}

func TestFairKeepsTheOrderWithinAKey(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		calls := s.flood(s.For("a"), 3)
		s.join(s.For("b").WithWeight(9), 1, pace.Forever).endsAt(sec, nil)
		for i, c := range calls {
			c.endsAt(time.Duration(i+2)*sec, nil)
			equal(t, "waited", c.grant.Waited, c.at)
		}
	})
}

func TestFairTriesDoNotOvertake(t *testing.T) {
	onShared(t, "1/s burst 10", func(t *testing.T, s *shared) {
		large := s.join(s.For("a"), 10, pace.Forever)
		time.Sleep(5 * sec)
		_, err := s.For("b").WithWeight(100).AcquireWithin(t.Context(), 1, 0)
		equal(t, "retry after", retryAfter(t, err), 6*sec)
		large.endsAt(10*sec, nil)
		time.Sleep(sec)
		s.join(s.For("b"), 1, 0).endsAt(11*sec, nil)
	})
}

func TestFairRetryAfterIsEnough(t *testing.T) {
	for _, at := range []time.Duration{0, 500 * time.Millisecond, 3 * sec, 4200 * time.Millisecond} {
		onShared(t, everySecond, func(t *testing.T, s *shared) {
			s.flood(s.For("a"), 10)
			time.Sleep(at)
			synctest.Wait()
			_, err := s.For("b").AcquireWithin(t.Context(), 1, 0)
			equal(t, "retry after", retryAfter(t, err), 11*sec-at)
		})
	}
}

func TestFairRefusesAtOnceWhatIsPlainlyLate(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		s.join(s.For("a"), 1, sec-1).endsAt(0, pace.ErrRefused)
		s.flood(s.For("a"), 50)
		s.join(s.For("a"), 1, 30*sec).endsAt(0, pace.ErrRefused)
		_, err := s.For("a").Acquire(within(t, 30*sec), 1)
		is(t, refused(t, err), context.DeadlineExceeded)
		s.join(s.For("b"), 1, 30*sec).endsAt(2*sec, nil)

		must(t, s.limiter.Pause(t.Context(), time.Hour))
		time.Sleep(sec)
		s.join(s.For("c"), 1, 30*sec).endsAt(3*sec, pace.ErrRefused)
	})
	onShared(t, "100/min", func(_ *testing.T, s *shared) {
		s.flood(s.For("a"), 99)
		s.join(s.For("a"), 1, 61*sec).endsAt(time.Minute, nil)
	})
}

func TestFairRefusesAtTheBound(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		for i := range 20 {
			s.flood(s.For(strconv.Itoa(i)), 1)
		}
		late := s.join(s.For("late"), 1, 5500*time.Millisecond)
		_, err := s.For("later").Acquire(within(t, 7*sec), 1)
		is(t, refused(t, err), context.DeadlineExceeded)
		late.endsAt(5500*time.Millisecond, pace.ErrRefused)
		isNot(t, late.err, context.DeadlineExceeded)
	})
}

func TestFairPassesTheTurnOnFromAHeadThatEnds(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		calls := s.flood(s.For("a"), 4)
		time.Sleep(sec / 2)
		calls[0].leave()
		calls[2].leave()
		calls[1].endsAt(sec, nil)
		calls[3].endsAt(2*sec, nil)

		head, next := s.join(s.For("a"), 1, 2*sec), s.join(s.For("b"), 1, pace.Forever)
		must(t, s.For("c").Pause(t.Context(), 10*sec))
		head.endsAt(2*sec, pace.ErrRefused)
		next.endsAt(12*sec, nil)
		equal(t, "waiters left at the limiter", s.limiter.Status().Waiters, 0)
	})
}

func TestFairBadCalls(t *testing.T) {
	onShared(t, "1/s burst 5", func(t *testing.T, s *shared) {
		for range 2 { // with nobody waiting, and then behind waiters
			s.join(s.For("a"), math.MaxInt, pace.Forever).endsAt(0, pace.ErrTooLarge)
			_, err := s.For("a").Acquire(t.Context(), -1)
			says(t, err, "0 or more")
			is(t, s.For("a").Wait(cancelled()), context.Canceled)
			s.flood(s.For("a"), 2)
		}
		shrunk, next := s.join(s.For("a"), 5, pace.Forever), s.join(s.For("a"), 1, pace.Forever)
		must(t, s.limiter.SetLimit(parse(t, "1/s burst 2")))
		shrunk.endsAt(4*sec, pace.ErrTooLarge)
		next.endsAt(5*sec, nil)
	})
	says(t, panicOf(func() { pace.NewFair(nil) }), "needs a limiter")
	says(t, panicOf(func() { pace.NewFair(pace.New(pace.Unlimited()), pace.MaxKeys(1)) }), "MaxKeys does not apply to NewFair")
	says(t, panicOf(func() { pace.NewFair(pace.New(pace.Unlimited())).For("").WithWeight(0) }), "1 or more")
	is(t, pace.NewFair(distant{}).For("").Pause(t.Context(), sec), errors.ErrUnsupported)
}

func TestFairOneKeyCannotTakeAllTheWaiters(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		flood := s.flood(s.For("flood"), 7)
		flood[6].endsAt(0, pace.ErrRefused)
		other := s.flood(s.For("other"), 4)
		for _, c := range append(flood[3:], other[3]) {
			c.endsAt(0, pace.ErrRefused)
			says(t, c.err, "MaxWaiters")
			equal(t, "there is a time to retry", retryAfter(t, c.err) > 5*sec, true)
		}
		flood[2].endsAt(5*sec, nil)
		other[2].endsAt(6*sec, nil)
	}, pace.MaxWaiters(6))
	onShared(t, everySecond, func(_ *testing.T, s *shared) {
		s.join(s.For("a"), 1, pace.Forever).endsAt(0, pace.ErrRefused)
	}, pace.MaxWaiters(0))
}

func TestFairPassesSettlingOn(t *testing.T) {
	onShared(t, "2/min", func(t *testing.T, s *shared) {
		first, second := s.join(s.For("a"), 2, pace.Forever), s.join(s.For("b"), 2, pace.Forever)
		first.endsAt(time.Minute, nil)
		must(t, first.grant.Cancel(t.Context()))
		second.endsAt(time.Minute, nil)
		must(t, second.grant.Settle(t.Context(), 1))
		equal(t, "remaining", s.limiter.Status().Remaining, 1)
	})
}

func TestFairSharesPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 100 * time.Millisecond
		tenants := []tenant{{1, 100, 1, 1, work}, {3, 10, 1, 1, work}}
		fair := pace.NewFair(pace.New(pace.Unlimited(), pace.MaxInFlight(4)))
		got, total := compete(t, fair, sec, 21*sec, tenants...)
		wantShares(t, tenants, got, total)
		equal(t, "calls", total, 800)
	})
	synctest.Test(t, func(t *testing.T) {
		limiter := pace.New(parse(t, "1/min burst 100"), pace.MaxInFlight(1))
		s := &shared{pace.NewFair(limiter), t, limiter, time.Now()}
		calls := s.flood(s.For("a"), 9)
		for _, maxWait := range []time.Duration{0, sec} {
			_, err := s.For("a").AcquireWithin(t.Context(), 1, maxWait)
			says(t, refused(t, err), "MaxInFlight")
		}
		calls[0].grant.Done()
		for _, c := range calls[1:] {
			c.endsAt(sec, nil)
			c.grant.Done()
		}
		must(t, s.For("a").Wait(t.Context()))
		equal(t, "the place is free", limiter.TryAcquire(1), true)
	})
}

// sluggish takes a minute to pass on a call that may wait.
type sluggish struct{ pace.Acquirer }

func (s sluggish) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	time.Sleep(min(maxWait, time.Minute))
	return s.Acquirer.AcquireWithin(ctx, n, maxWait)
}

func TestFairTakesNothingOutOfTurn(t *testing.T) {
	onShared(t, "1/s burst 10", func(t *testing.T, s *shared) {
		fair := pace.NewFair(sluggish{s.limiter})
		head := s.join(fair.For("a"), 1, pace.Forever)
		time.Sleep(30 * sec)
		s.join(fair.For("b"), 5, 0).endsAt(30*sec, pace.ErrRefused)
		equal(t, "remaining", s.limiter.Status().Remaining, 10)
		head.endsAt(time.Minute, nil)
	})
}

func TestFairKnowsOfItsOwnPauseAtOnce(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		s.flood(s.For("a"), 2)
		must(t, s.For("a").Pause(t.Context(), time.Hour))
		s.join(s.For("b"), 1, time.Minute).endsAt(0, pace.ErrRefused)
	})
}

// brittle panics instead of waiting for two permits.
type brittle struct{ pace.Acquirer }

func (b brittle) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	if n == 2 && maxWait > 0 {
		panic(errors.New("brittle"))
	}
	return b.Acquirer.AcquireWithin(ctx, n, maxWait)
}

func TestFairOutlivesAPanicOfItsLimiter(t *testing.T) {
	onShared(t, everySecond, func(t *testing.T, s *shared) {
		share := pace.NewFair(brittle{s.limiter}).For("a")
		says(t, panicOf(func() { _, _ = share.Acquire(t.Context(), 2) }), "brittle")
		s.join(share, 1, pace.Forever).endsAt(sec, nil)
	})
}

func TestFairInACrowd(t *testing.T) {
	for _, trip := range []time.Duration{0, 2 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			limiter := pace.New(parse(t, "2000/s burst 10"))
			fair, start := pace.NewFair(distant{limiter, trip}, pace.MaxWaiters(200)), time.Now()
			var granted atomic.Int64
			var workers sync.WaitGroup
			for i := range 300 {
				workers.Go(func() {
					random := rand.New(rand.NewPCG(1, uint64(i)))
					span := func() time.Duration { return time.Duration(random.IntN(200)) * time.Millisecond }
					for time.Since(start) < 5*sec {
						ctx, cancel := context.WithCancel(t.Context())
						timer := time.AfterFunc(span(), cancel)
						share, n := fair.For(strconv.Itoa(random.IntN(20))).WithWeight(1+random.IntN(5)), random.IntN(12)
						if grant, err := share.AcquireWithin(ctx, n, span()); err == nil {
							cost := n + random.IntN(2)
							granted.Add(int64(cost))
							_ = grant.Settle(ctx, cost)
						} else if !errors.Is(err, pace.ErrRefused) && !errors.Is(err, pace.ErrTooLarge) && ctx.Err() == nil {
							t.Error(err)
						}
						timer.Stop()
						time.Sleep(span() / 10)
					}
				})
			}
			workers.Wait()
			if got := float64(granted.Load()); got < 0.97*10_000 || got > 2000*time.Since(start).Seconds()+20 {
				t.Errorf("trip %v: %v permits in %v", trip, got, time.Since(start))
			}
			time.Sleep(sec)
			_, err := fair.For("last").AcquireWithin(t.Context(), 10, 0)
			must(t, err)
		})
	}
}

func TestFairAllocatesNothingWhileNobodyWaits(t *testing.T) {
	fair, ctx := pace.NewFair(pace.New(pace.Unlimited())), t.Context()
	equal(t, "allocations", testing.AllocsPerRun(100, func() { _, _ = fair.For("a").WithWeight(2).Acquire(ctx, 1) }), 0)
}
