package pace_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// together runs work in several goroutines and waits for them.
func together(goroutines int, work func(d dice)) {
	var group sync.WaitGroup
	for i := range goroutines {
		group.Go(func() { work(dice{rand.New(rand.NewPCG(uint64(i), 0))}) })
	}
	group.Wait()
}

// A goroutine that stalls after reading the clock must not turn time back.
func TestStalledCallersCannotExceedTheBound(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for _, build := range []builder{newLimiter, newKey} {
		start, s := time.Now(), build(t, parse(t, "1000/s burst 10"))
		running := func() bool { return time.Since(start) < 300*ms }
		var busy sync.WaitGroup
		for range 4 {
			busy.Go(func() {
				for running() {
				}
			})
		}
		var granted atomic.Int64
		together(256, func(dice) {
			for ; running(); runtime.Gosched() {
				if s.TryAcquire(1) {
					if count, bound := granted.Add(1), 10+time.Since(start).Milliseconds(); count > bound {
						t.Errorf("%d grants when the bound was %d", count, bound)
					}
				}
			}
		})
		busy.Wait()
	}
}

// Nor may others' later grants look like debt to it.
func TestStalledCallersAreNotRefusedForDebtThatIsNotThere(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for _, build := range []builder{newLimiter, newKey} {
		s := build(t, parse(t, "1G/s burst 1"))
		s.take(1)
		together(16, func(dice) {
			for s.elapsed() < 300*ms {
				if !s.TryAcquire(0) {
					t.Error("a bucket, which has no debt, refused a call for nothing")
					return
				}
			}
		})
	}
}

// Status, SetLimit and settling move the state between the word and the lock
// while others swap it. The clock stands still, so the books must balance.
func TestNoPermitIsLostOrDoubledBetweenWordAndLock(t *testing.T) {
	const burst = 1_000_000
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1/s burst 1M")
		s.take(1)
		var taken atomic.Int64
		together(8, func(d dice) {
			for range 5000 {
				n, err := d.size(9), error(nil)
				switch d.IntN(8) {
				case 0:
					n = 0
					s.Status()
				case 1:
					n, err = 0, s.setLimit(pace.Bucket(pace.PerSecond(float64(d.size(1000))), burst))
				case 2:
					grant, _ := s.AcquireWithin(t.Context(), 5, 0) // if refused, the books will show it
					err = grant.Settle(t.Context(), n)
				default:
					s.TryAcquire(n)
				}
				if taken.Add(int64(n)); err != nil {
					t.Error(err)
				}
			}
		})
		s.wantRemaining(burst - 1 - int(taken.Load()))
	})
}

func TestGrantAndCancellationCannotBothWin(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1/ms burst 1, 10000/h")
		var granted atomic.Int64
		together(20, func(d dice) {
			for range 100 {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Duration(d.IntN(20))*ms, cancel) // just as somebody is due
				if _, err := s.Acquire(ctx, 1); err == nil {
					granted.Add(1)
				}
			}
		})
		s.set("10000/h")
		s.wantRemaining(10000 - int(granted.Load()))
	})
}

func TestGrantIsSettledOnceAmongGoroutines(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("100/min burst 100")
		s.take(50)
		grant := s.take(10)
		together(8, func(dice) {
			if err := grant.Cancel(t.Context()); err != nil {
				t.Error(err)
			}
		})
		s.wantRemaining(50)
	})
}

// A lost wake-up shows as a deadlock of the bubble, or as a wait past maxWait.
func TestEveryVerbAtOnceStrandsNoWaiter(t *testing.T) {
	var limits []pace.Limit
	for _, text := range append([]string{"unlimited", "9/s smooth", "9/s warmup 1s", "9/s burst 5", "5 calls/s, 20/s"}, oneASecond...) {
		limits = append(limits, parse(t, text))
	}
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("9/s burst 5", pace.MaxWaiters(10))
		together(16, func(d dice) {
			for range 500 {
				maxWait, start := pick(d, 0, 100*ms, second, forever), time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), pick(d, second, year))
				grant, _ := s.AcquireWithin(ctx, d.IntN(3), maxWait)
				if waited := time.Since(start); waited > maxWait {
					t.Errorf("waited %v with a maxWait of %v", waited, maxWait)
				}
				if err := pick(d,
					func() error { return grant.Settle(ctx, d.IntN(4)) },
					func() error { return grant.Cancel(ctx) },
					func() error { return s.Pause(ctx, 50*ms) },
					func() error { return s.setLimit(pick(d, limits...)) },
					func() error { s.Reset(); return nil },
					func() error { s.TryAcquire(s.Status().Waiters); return nil },
					func() error { time.Sleep(100 * ms); return nil },
				)(); err != nil {
					t.Error(err)
				}
				cancel()
			}
		})
		synctest.Wait()
		equal(t, "waiters", s.Status().Waiters, 0)
	})
}
