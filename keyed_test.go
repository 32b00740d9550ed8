package pace_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// tenAnHour are limits of each kind under which a new key gets ten permits at
// once, and then no more for minutes.
var tenAnHour = []string{
	"10/h burst 10",
	"10/h smooth burst 9",
	"10/h warmup 1s burst 9 cold 1",
	"10/h",
	"10/calendar day",
	"10/h, 20/h burst 20",
}

func forEachKind(t *testing.T, test func(t *testing.T, limit pace.Limit)) {
	forEachLimit(t, tenAnHour, test)
}

// exhaust returns how many single permits the key gave.
func exhaust(key pace.Key) (taken int) {
	for key.TryAcquire(1) {
		taken++
	}
	return taken
}

// useOnce reports whether every one of count keys got a permit.
func useOnce(k *pace.Keyed, prefix string, count int) bool {
	served := true
	for i := range count {
		served = k.For(prefix+strconv.Itoa(i)).TryAcquire(1) && served
	}
	return served
}

// crowd returns keys, or a tenth as many under the race detector, which tracks
// each atomic word apart.
func crowd(keys int) int {
	if raceDetectorIsOn() {
		return keys / 10
	}
	return keys
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestKeysDoNotShareALimit(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		k := pace.NewKeyed(limit)
		long := strings.Repeat("x", 1<<20)
		for _, key := range []string{"", "a", "A", "a ", "a\x00", "\xff", long, long + "y"} {
			equal(t, "permits of a new key", exhaust(k.For(key)), 10)
		}
		equal(t, "keys", k.Len(), 8)
	})
}

func TestLookingAtAKeyStoresNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		k := pace.NewKeyed(limit)
		equal(t, "remaining", k.For("a").Status().Remaining, 10)
		equal(t, "a call for nothing", k.For("b").TryAcquire(0), true)
		k.For("c").Reset()
		equal(t, "keys", k.Len(), 0)
	})
}

func TestKeyThatComesBackEarlyIsStillRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, text := range []string{"1/h", "1/h burst 1", "1/h smooth", "1/h warmup 1min"} {
			k := pace.NewKeyed(parse(t, text))
			equal(t, text+", first call", k.For("slow").TryAcquire(1), true)
			time.Sleep(2 * time.Minute)
			useOnce(k, "other", 10_000)
			equal(t, text+", after two minutes", k.For("slow").TryAcquire(1), false)
		}
	})
}

// A Limiter is never swept, packed into a table or moved, so it shows what each
// key would answer if none of that happened.
func TestDroppingIdleKeysIsInvisible(t *testing.T) {
	for _, text := range []string{"3/s burst 4", "3/s smooth", "7/s warmup 3s", "5/3s", "3 calls/2s, 4/s burst 6"} {
		synctest.Test(t, func(t *testing.T) {
			random, limit := rand.New(rand.NewPCG(4, 4)), parse(t, text)
			k, twins := pace.NewKeyed(limit, pace.MaxKeys(100)), make([]*pace.Limiter, 30)
			for i := range twins {
				twins[i] = pace.New(limit)
			}
			time.Sleep(time.Hour)
			drops := 0
			for step := range 20_000 {
				time.Sleep(time.Duration(random.ExpFloat64() * float64(100*ms)))
				i, n, before := random.IntN(1+random.IntN(len(twins))), max(1, random.IntN(6)-2), k.Len()
				key, what := k.For(strconv.Itoa(i)), fmt.Sprintf("%s, step %d", text, step)
				switch random.IntN(20) {
				case 0:
					equal(t, what, key.Status(), twins[i].Status())
				case 1:
					must(t, key.Pause(t.Context(), 3*second))
					must(t, twins[i].Pause(t.Context(), 3*second))
				default:
					equal(t, what, key.TryAcquire(n), twins[i].TryAcquire(n))
				}
				drops += max(before-k.Len(), 0)
			}
			if drops < 1000 || k.Evictions() != 0 {
				t.Fatalf("%s: %d idle keys dropped and %d evicted", text, drops, k.Evictions())
			}
		})
	}
}

func TestMemoryIsSmallForEachKeyAndComesBack(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		keys := crowd(200_000)
		k := pace.NewKeyed(limit, pace.MaxKeys(keys))
		empty := liveHeap()
		useOnce(k, strings.Repeat("long", 100), keys)
		if each := (liveHeap() - empty) / int64(keys); each > 40 {
			t.Errorf("%d bytes a key", each)
		}
		time.Sleep(25 * time.Hour)
		for range 1000 {
			k.For("the last user").TryAcquire(1)
		}
		equal(t, "keys", k.Len(), 1)
		if left := liveHeap() - empty; left > 100_000 {
			t.Errorf("%d bytes are left", left)
		}
		runtime.KeepAlive(k)
	})
}

func TestKeyThatHasUsedAllOfAWindowIsSmall(t *testing.T) {
	for _, c := range []struct {
		limit       string
		keys, bytes int64
	}{{"5/15min", 100_000, 115}, {"100/min", 5000, 900}, {"1000/h", 500, 4500}} {
		synctest.Test(t, func(t *testing.T) {
			limit := parse(t, c.limit)
			k := pace.NewKeyed(limit, pace.MaxKeys(2*int(c.keys)))
			empty := liveHeap()
			for range k.For("").Status().Remaining {
				useOnce(k, "key", int(c.keys))
				time.Sleep(500 * ms)
			}
			if each := (liveHeap() - empty) / c.keys; each > c.bytes {
				t.Errorf("%s: %d bytes a key", c.limit, each)
			}
			runtime.KeepAlive(k)
		})
	}
}

func TestFloodFreesNoExhaustedWaitingOrPausedKey(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		maxKeys, flood := 10_000, crowd(200_000)
		if limit.String() == tenAnHour[0] {
			maxKeys, flood = crowd(100_000), crowd(3_000_000)
		}
		k := pace.NewKeyed(limit, pace.MaxKeys(maxKeys))
		for i := range 500 {
			exhaust(k.For("exhausted" + strconv.Itoa(i)))
		}
		must(t, k.For("paused").Pause(t.Context(), time.Hour))
		exhaust(k.For("waiting"))
		waiter := (&subject{verbs: k.For("waiting"), t: t}).join(1, forever)
		time.Sleep(second) // the flood is newer than they are

		equal(t, "every newcomer served", useOnce(k, "once", flood), true)

		if k.Len() > maxKeys {
			t.Errorf("%d keys, above the bound of %d", k.Len(), maxKeys)
		}
		equal(t, "evictions", k.Evictions(), int64(flood+502-k.Len()))
		for i := range 500 {
			equal(t, "an exhausted key passes", k.For("exhausted"+strconv.Itoa(i)).TryAcquire(1), false)
		}
		equal(t, "the paused key's wait", k.For("paused").Status().NextPermit, time.Hour-second)
		equal(t, "waiters", k.Waiters(), 1)
		waiter.leave()
		equal(t, "waiters", k.Waiters(), 0)
	})
}

func TestSmallTablesKeepTheirBoundAndTheirBusiestKey(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		for _, maxKeys := range []int{2, 3, 10, 100, 1025, 5000} {
			k := pace.NewKeyed(limit, pace.MaxKeys(maxKeys))
			exhaust(k.For("busy"))
			for i := range 3 * maxKeys {
				if !k.For(strconv.Itoa(i)).TryAcquire(1) || k.Len() > maxKeys {
					t.Fatalf("MaxKeys(%d): newcomer %d was refused, or made it %d keys", maxKeys, i, k.Len())
				}
			}
			equal(t, "the busy key passes", k.For("busy").TryAcquire(1), false)
		}
	})
}

func TestIdleKeysMakeRoomWithoutCountingAsEvictions(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		k := pace.NewKeyed(limit, pace.MaxKeys(1000))
		useOnce(k, "early", 1000)
		time.Sleep(25 * time.Hour)
		useOnce(k, "late", 1000)
		equal(t, "evictions", k.Evictions(), 0)
	})
}

func TestHeldKeysThatFillTheTableLeaveRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const held = 1000
		k := pace.NewKeyed(parse(t, "10/h burst 10"), pace.MaxKeys(held))
		for i := range held {
			must(t, k.For("paused"+strconv.Itoa(i)).Pause(t.Context(), time.Hour))
		}
		granted := 0
		for i := range 100 {
			if k.For("takes turns" + strconv.Itoa(i%2)).TryAcquire(1) {
				granted++
			}
		}
		equal(t, "grants to two keys", granted, 20)

		// Each rebuild allocates, so this counts them.
		newcomer := 0
		allocations := testing.AllocsPerRun(5000, func() {
			newcomer++
			k.For(string(rune(newcomer))).TryAcquire(1)
		})
		if allocations >= 2 || k.Len() > held+held/8 {
			t.Errorf("%v allocations for each newcomer, and %d keys", allocations, k.Len())
		}
	})
}

func TestPausedKeysCannotGrowWithoutBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := pace.NewKeyed(parse(t, "1/s"), pace.MaxKeys(10))
		var err error
		for i := 0; err == nil && i < 1000; i++ {
			err = k.For(strconv.Itoa(i)).Pause(t.Context(), time.Hour)
		}
		if err == nil || !strings.Contains(err.Error(), "MaxKeys") || k.Len() > 22 {
			t.Fatalf("%d keys; error %v", k.Len(), err)
		}
		equal(t, "a newcomer passes", k.For("new").TryAcquire(1), true)
		must(t, k.For("0").Pause(t.Context(), 2*time.Hour))
		equal(t, "a known key's longer pause", k.For("0").Status().NextPermit, 2*time.Hour)

		time.Sleep(3 * time.Hour)
		must(t, k.For("later").Pause(t.Context(), time.Hour))
	})
}

// The fake clock stands still while the workers run, so each hot key has exactly
// its burst to give, however the table grows, shrinks, evicts or changes limit.
func TestNoDebitIsLostOrDoubledWhileTheTableChanges(t *testing.T) {
	const hotKeys, burst, workers = 16, 2000, 8
	for _, format := range []string{"%d/h burst 2000", "2000/%dh", "%d/h burst 2000, 9999/h"} {
		synctest.Test(t, func(t *testing.T) {
			limits := []pace.Limit{parse(t, fmt.Sprintf(format, 1)), parse(t, fmt.Sprintf(format, 2))}
			k := pace.NewKeyed(limits[0], pace.MaxKeys(20_000))
			useOnce(k, "idle", 15_000)
			time.Sleep(3 * time.Hour)

			var granted [hotKeys]atomic.Int64
			var all sync.WaitGroup
			for i := range hotKeys {
				equal(t, "a head start on the flood", k.For(strconv.Itoa(i)).TryAcquire(100), true)
				granted[i].Store(100)
			}
			for worker := range workers {
				all.Go(func() {
					for step := range hotKeys * burst / workers * 5 / 4 {
						if i := step % hotKeys; k.For(strconv.Itoa(i)).TryAcquire(1) {
							granted[i].Add(1)
						}
						k.For(fmt.Sprint(worker, " ", step)).TryAcquire(1)
						if worker == 0 && step%1000 == 0 {
							_ = k.SetLimit(limits[step/1000%2]) // both are valid
						}
					}
				})
			}
			all.Wait()
			for i := range granted {
				equal(t, format+": grants", granted[i].Load(), burst)
			}
			if k.Evictions() == 0 || k.Len() > 20_000 {
				t.Fatalf("%d evictions, %d keys", k.Evictions(), k.Len())
			}
		})
	}
}

func TestSetLimitReachesEveryKeyAndKeepsItsUsage(t *testing.T) {
	for _, change := range []struct {
		from, to              string
		usedOne, usedAll, new int
	}{
		{"10/h burst 10", "20/h burst 20", 9, 0, 20},
		{"10/h burst 10", "5/h burst 5", 5, 0, 5},
		{"10/h", "20/h", 19, 10, 20},
		{"10/h", "5/h", 4, 0, 5},
		{"10/h", "10/h, 3/h burst 3", 3, 0, 3},
		{"10/h", "7/h burst 7", 7, 7, 7},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := pace.NewKeyed(parse(t, change.from))
			useOnce(k, "one", 3000)
			for i := range 3000 {
				k.For("all" + strconv.Itoa(i)).TryAcquire(10)
			}
			must(t, k.SetLimit(parse(t, change.to)))
			equal(t, "limit", k.Limit(), parse(t, change.to))
			for i := range 3000 {
				equal(t, change.to+", used one", exhaust(k.For("one"+strconv.Itoa(i))), change.usedOne)
				equal(t, change.to+", used all", exhaust(k.For("all"+strconv.Itoa(i))), change.usedAll)
			}
			equal(t, change.to+", new", exhaust(k.For("new")), change.new)
		})
	}
}

func TestKeysKeepTheirDebtForDecades(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// At this rate a word's range lasts only seconds.
		k := pace.NewKeyed(pace.Smooth(pace.PerSecond(999_999_937)).WithBurst(0))
		for range 50 {
			equal(t, "a second's worth", k.For("a").TryAcquire(999_999_937), true)
			equal(t, "the next wait", k.For("a").Status().NextPermit, second)
			time.Sleep(second - 1)
			equal(t, "a nanosecond early", k.For("a").TryAcquire(1), false)
			time.Sleep(time.Nanosecond)
			equal(t, "on time", k.For("a").TryAcquire(1), true)
			time.Sleep(year)
		}
	})
}

func TestKnownKeyAllocatesNothing(t *testing.T) {
	for _, text := range []string{"1/h burst 1000000", "1/h smooth burst 1000000", "1/h warmup 1s burst 1000000", "1000000/calendar day"} {
		k := pace.NewKeyed(parse(t, text))
		allocations := testing.AllocsPerRun(1000, func() {
			_, err := k.For("user").Acquire(t.Context(), 1)
			if err != nil || !k.For("user").TryAcquire(1) {
				t.Fatal("refused")
			}
		})
		equal(t, text+": allocations", allocations, 0)
	}
}
