package pace_test

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
)

func TestUsageFollowsAKeyToAnotherLimit(t *testing.T) {
	for _, move := range []struct {
		from, to    string
		taken, left int
	}{
		{"10/day", "30/day", 10, 20},
		{"10/day", "30/day", 1, 29},
		{"30/day", "10/day", 20, 0},
		{"10/calendar month", "30/calendar month", 10, 20},
		{"10/day", "100/s, 30/30day", 10, 20},
		{"10/h burst 10", "20/h burst 20", 4, 6},
		{"10/h burst 10", "10/h burst 10", 4, 6},
	} {
		synctest.Test(t, func(t *testing.T) {
			from, to, what := parse(t, move.from), parse(t, move.to), move.from+" to "+move.to
			k := pace.NewKeyed(from)
			k.For("own").TryAcquire(move.taken)
			k.Under(from).For("under").TryAcquire(move.taken)
			equal(t, what, exhaust(k.Under(to).For("own")), move.left)
			equal(t, what, exhaust(k.Under(to).For("under")), move.left)
			equal(t, "keys", k.Under(to).Len(), 2)
		})
	}
}

func TestTakingTurnsBetweenLimitsRefillsNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		for _, other := range append([]string{"10/s"}, tenAnHour...) {
			k, granted := pace.NewKeyed(limit), 0
			for range 100 {
				granted += passing(k, "key", 1)
				k.Under(parse(t, other)).For("key0").Status()
			}
			equal(t, "grants, between looks under "+other, granted, 10)
			granted = 0
			for range 100 {
				granted += passing(k, "both", 1) + passing(k.Under(parse(t, other)), "both", 1)
			}
			if granted > 11 { // the second limit may not have seen the first call
				t.Errorf("%d grants by turns with %s", granted, other)
			}
		}
	})
}

func TestResetVoidsAGrantUnderEveryLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := pace.NewKeyed(parse(t, "10/h"))
		grant, err := k.For("key").Acquire(t.Context(), 5)
		must(t, err)
		k.For("key").Reset()
		k.Under(parse(t, "20/h")).For("key").TryAcquire(6)
		equal(t, "remaining", k.For("key").Status().Remaining, 4)
		must(t, grant.Cancel(t.Context()))
		equal(t, "remaining after a Cancel", k.For("key").Status().Remaining, 4)
	})
}

func TestIdleKeyIsNewUnderItsNextLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := pace.NewKeyed(parse(t, "10/s burst 10"))
		k.For("key").TryAcquire(1)
		time.Sleep(100 * ms) // too soon for it to be dropped
		equal(t, "permits", exhaust(k.Under(parse(t, "50/s burst 50")).For("key")), 50)
	})
}

func TestSetLimitLeavesKeysUnderOtherLimitsAlone(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		k := pace.NewKeyed(limit)
		same, kept := k.Under(limit), k.For("own")
		kept.TryAcquire(2)
		same.For("under").TryAcquire(2)
		must(t, k.SetLimit(parse(t, "1/h")))
		equal(t, "the other's limit", same.Limit(), limit)
		equal(t, "permits under it", exhaust(same.For("under")), 8)
		equal(t, "the limit of a Key made before", kept.Usage()[0].Limit, parse(t, "1/h"))
	})
}

func TestSetLimitOnWhatUnderReturnedChangesThatValueAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, ten := parse(t, "1/h"), parse(t, "10/h")
		k := pace.NewKeyed(own)
		changed, other := k.Under(ten), k.Under(ten)
		kept := changed.For("key")
		kept.TryAcquire(4)
		says(t, changed.SetLimit(pace.Window(0, time.Hour)), "invalid limit")
		equal(t, "limit after an error", changed.Limit(), ten)
		for _, permits := range []int{20, 30} {
			must(t, changed.SetLimit(pace.Window(permits, time.Hour)))
			equal(t, "limit", changed.Limit(), pace.Window(permits, time.Hour))
			equal(t, "remaining", kept.Status().Remaining, permits-4)
		}
		equal(t, "the Keyed's limit", k.Limit(), own)
		equal(t, "another value's", other.Limit(), ten)
		equal(t, "a later value's", changed.Under(ten).Limit(), ten)
	})
}

func TestSetLimitOnWhatUnderReturnedReachesItsOwnWaitersOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, hourly := pace.NewKeyed(pace.Unlimited()), parse(t, "1/h")
		changed, start := k.Under(hourly), time.Now()
		var waiters sync.WaitGroup
		for i := range 20 {
			key, want := changed.For(strconv.Itoa(i)), second
			if i%2 == 0 {
				key, want = k.Under(hourly).For(strconv.Itoa(i)), time.Hour
			}
			key.TryAcquire(1)
			waiters.Go(func() {
				if err := key.Wait(t.Context()); err != nil || time.Since(start) != want {
					t.Errorf("waiter %d: %v after %v, want %v", i, err, time.Since(start), want)
				}
			})
		}
		synctest.Wait()
		must(t, changed.SetLimit(parse(t, "1/min")))
		must(t, changed.SetLimit(parse(t, "1/s")))
		waiters.Wait()
	})
}

func TestSetLimitOnWhatUnderReturnedLeavesAKeyThatHasLeftIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, start := pace.NewKeyed(parse(t, "1/h")), time.Now()
		left := k.Under(parse(t, "1/min"))
		must(t, left.For("key").Wait(t.Context()))
		must(t, left.For("key").Pause(t.Context(), second))
		is(t, left.For("key").Wait(within(t, ms)), pace.ErrRefused)
		go func() {
			synctest.Wait()
			_ = left.SetLimit(pace.Unlimited()) // it is valid
		}()
		must(t, k.For("key").Wait(t.Context()))
		equal(t, "the wait", time.Since(start), time.Hour)
	})
}

func TestSettlingAndWakingDoNotMoveAKeyBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := pace.NewKeyed(parse(t, "1/h burst 1"))
		grant, err := k.For("key").Acquire(t.Context(), 1)
		must(t, err)
		start := time.Now()
		var waiters sync.WaitGroup
		for _, key := range []pace.Key{k.For("key"), k.Under(parse(t, "1/s burst 1")).For("key")} {
			waiters.Go(func() { must(t, key.Wait(t.Context())) })
			synctest.Wait()
		}
		must(t, grant.Settle(t.Context(), 2))
		waiters.Wait()
		equal(t, "the last wait", time.Since(start) < time.Minute, true)
	})
}

func TestUnderTellsAllLimitsApart(t *testing.T) {
	k, rate := pace.NewKeyed(pace.Unlimited()), pace.PerSecond(5)
	window, warmUp := pace.Window(5, second), pace.WarmUp(rate, second)
	limits := []pace.Limit{
		pace.Unlimited(), window, window.PerCall(), pace.Smooth(rate), pace.Smooth(rate).WithBurst(0), pace.Bucket(rate, 5),
		warmUp, warmUp.WithColdFactor(2), warmUp.WithStartRate(pace.PerSecond(1)), warmUp.WithStartRate(pace.Per(1, time.Minute)),
		pace.Calendar(5, pace.Day, nil), pace.Calendar(5, pace.Day, time.FixedZone("", 3600)),
		pace.All(window, window), pace.All(window, window.PerCall()), pace.All(window, window, window),
	}
	for range 2 {
		for _, limit := range limits {
			equal(t, "limit", k.Under(limit).Limit(), limit)
			first, again := k.Under(limit).For("a"), k.Under(parse(t, limit.String())).For("a")
			equal(t, limit.String()+": identity", bridge.Identity(again), bridge.Identity(first))
			equal(t, "another key has it", bridge.Identity(k.Under(limit).For("b")) == bridge.Identity(first), false)
		}
	}
}

func TestUnderPanicsOnAnInvalidLimit(t *testing.T) {
	window := pace.Window(5, second)
	k := pace.NewKeyed(window)
	k.Under(window)
	for _, limit := range []pace.Limit{{}, pace.Window(0, second), window.WithColdFactor(0), pace.Smooth(pace.PerSecond(math.NaN()))} {
		func() {
			defer func() { equal(t, "panic", fmt.Sprint(recover()), limit.Validate().Error()) }()
			k.Under(limit)
		}()
	}
}

func TestUnderAllocatesNothingForAKnownLimit(t *testing.T) {
	if testing.CoverMode() != "" {
		t.Skip("counting statements keeps Under from being inlined")
	}
	k := pace.NewKeyed(pace.Unlimited())
	for _, text := range []string{"1/h burst 1000000", "1000000/calendar month, 1/h burst 1000000"} {
		limit := parse(t, text)
		allocations := testing.AllocsPerRun(1000, func() {
			_, err := k.Under(limit).For(text).Acquire(t.Context(), 1)
			if err != nil || !k.Under(limit).For(text).TryAcquire(1) {
				t.Fatal("refused")
			}
		})
		equal(t, text+": allocations", allocations, 0)
	}
}

func TestManyLimitsTakeLittleMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, empty := pace.NewKeyed(pace.Unlimited()), liveHeap()
		for i := range 10_000 {
			key := k.Under(pace.All(pace.Window(60, time.Minute), pace.Calendar(1000+i, pace.Month, nil))).For(strconv.Itoa(i))
			key.TryAcquire(1)
			key.TryAcquire(1)
		}
		if size := liveHeap() - empty; size > 10_000_000 {
			t.Errorf("%d bytes", size)
		}
		runtime.KeepAlive(k)
	})
}

func TestEndlessLimitsDoNotFillMemoryOrFreeAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, plan := pace.NewKeyed(pace.Unlimited()), parse(t, "10/h")
		k.Under(plan).For("key").TryAcquire(4)
		empty := liveHeap()
		for i := range 1<<16 + 100 {
			k.Under(pace.Window(100+i, time.Hour))
		}
		if size := liveHeap() - empty; size > 1_000_000 {
			t.Errorf("%d bytes", size)
		}
		equal(t, "permits", exhaust(k.Under(plan).For("key")), 6)
	})
}

func TestUnderAndSetLimitFromManyGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := pace.NewKeyed(parse(t, "1/h"))
		shared := k.Under(parse(t, "1/h"))
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				for i := range 300 {
					limit := pace.Window(8+i, time.Hour)
					k.Under(limit).For(strconv.Itoa(i)).TryAcquire(1)
					_ = shared.SetLimit(limit) // it is valid
					shared.For("shared").TryAcquire(1)
				}
			})
		}
		all.Wait()
		for i := range 300 {
			equal(t, "remaining", k.Under(pace.Window(8+i, time.Hour)).For(strconv.Itoa(i)).Status().Remaining, i)
		}
	})
}
