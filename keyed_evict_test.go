package pace_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

func forEachLimit(t *testing.T, texts []string, test func(t *testing.T, limit pace.Limit)) {
	for _, text := range texts {
		t.Run(text, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, parse(t, text)) })
		})
	}
}

// passing returns how many of count keys get a permit.
func passing(k *pace.Keyed, prefix string, count int) (passed int) {
	for i := range count {
		if k.For(prefix + strconv.Itoa(i)).TryAcquire(1) {
			passed++
		}
	}
	return passed
}

// The flood's keys are at their limit for the minute, and the others are not.
func TestFloodFreesNoKeyThatHasSpentItsDay(t *testing.T) {
	forEachLimit(t, []string{
		"1/min, 5/day", "1/min burst 1, 5/day burst 5", "1/min smooth burst 0, 5/day smooth burst 4",
		"1/min warmup 1s cold 1, 5/day warmup 1s burst 4 cold 1", "1/calendar minute, 5/calendar day",
	}, func(t *testing.T, limit pace.Limit) {
		k, spent := pace.NewKeyed(limit, pace.MaxKeys(crowd(65_536))), crowd(1000)
		for range 5 {
			equal(t, "served", passing(k, "spent", spent), spent)
			time.Sleep(time.Minute)
		}
		time.Sleep(time.Hour)
		useOnce(k, "once", crowd(200_000))
		equal(t, "freed", passing(k, "spent", spent), 0)
	})
}

// The flood's keys have used as much as the others, and later.
func TestFloodFreesNoRefusedKey(t *testing.T) {
	forEachLimit(t, []string{
		"1/h", "1/h burst 1", "1/h smooth burst 0", "1/h warmup 1min", "1/calendar hour", "1/h, 1/h burst 1",
	}, func(t *testing.T, limit pace.Limit) {
		maxKeys, refused := crowd(8192), crowd(6000)
		k := pace.NewKeyed(limit, pace.MaxKeys(maxKeys))
		for i := range refused {
			key := k.For("refused" + strconv.Itoa(i))
			key.TryAcquire(1)
			key.Status() // so that the refusal need not open the key's line
			if i%2 == 0 {
				key.TryAcquire(1)
			} else {
				_, err := key.AcquireWithin(t.Context(), 1, 0)
				is(t, err, pace.ErrRefused)
			}
		}
		time.Sleep(time.Minute)
		useOnce(k, "once", 5*maxKeys)
		equal(t, "freed", passing(k, "refused", refused), 0)
		equal(t, "keys", k.Len(), maxKeys)
	})
}

func TestNewcomerToATableOfSpentKeysIsLimitedToo(t *testing.T) {
	forEachKind(t, func(t *testing.T, limit pace.Limit) {
		const maxKeys, between = 16_384, 80
		k := pace.NewKeyed(limit, pace.MaxKeys(maxKeys))
		for i := range maxKeys {
			exhaust(k.For("spent" + strconv.Itoa(i)))
		}
		passed := 0
		for try := range 100 {
			passed += passing(k, "newcomer", 1)
			useOnce(k, strconv.Itoa(try)+" other ", between)
		}
		equal(t, "passed", passed, 10)
	})
}

func TestKeyWithPlacesInUseIsNeverDropped(t *testing.T) {
	forEachLimit(t, append([]string{"unlimited"}, tenAnHour...), func(t *testing.T, limit pace.Limit) {
		k := pace.NewKeyed(limit, pace.MaxKeys(100), pace.MaxInFlight(2))
		var grants [3]pace.Grant
		for i, key := range []pace.Key{k.For("a"), k.Under(parse(t, "50/h")).For("a"), k.For("b")} {
			var err error
			grants[i], err = key.Acquire(t.Context(), 1)
			must(t, err)
		}
		time.Sleep(48 * time.Hour)
		useOnce(k, "once", 1000)
		must(t, k.SetLimit(parse(t, "99/h burst 99")))
		must(t, k.For("b").Wait(t.Context()))

		equal(t, "places", k.InFlight(), 3)
		equal(t, "the full key passes", k.For("a").TryAcquire(1), false)
		go func() { _, _ = k.For("a").Acquire(t.Context(), 1) }() // InFlight shows its grant
		synctest.Wait()
		equal(t, "waiters", k.Waiters(), 1)
		grants[1].Done()
		equal(t, "waiters, once a place is free", k.Waiters(), 0)
		equal(t, "places, with the waiter's", k.InFlight(), 3)
		grants[0].Done()
		must(t, grants[2].Cancel(t.Context()))
		equal(t, "places left", k.InFlight(), 1)
		equal(t, "the key passes again", k.For("a").TryAcquire(1), true)
	})
}
