package model

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pace/pace/internal/core/spec"
)

var someParts = []string{
	"7/s", "20/5s", "4 calls/s", "300/calendar minute", "9/s burst 9", "50/min burst 30", "3 calls/s burst 4",
	"6/s smooth", "8/s warmup 3s", "8/s warmup 3s from 1/s",
}

// forHistories calls check after each step of random histories under limits of one
// to three parts.
func forHistories(t *testing.T, check func(k *key, text string)) {
	for seed := range 150 {
		random := seeded(seed)
		var parts []string
		for _, i := range random.Perm(len(someParts))[:1+seed%3] {
			parts = append(parts, someParts[i])
		}
		text := strings.Join(parts, ", ")
		k := newKey(t, text, 0)
		for range 30 {
			switch n := random.Int64N(5); random.IntN(12) {
			case 0:
				k.Overrun(&k.state, n*n*n*n, k.now)
			case 1:
				k.Guest(&k.state, n*n*n, 1, k.now)
			case 2:
				k.now += random.Int64N(minute)
			default:
				k.now += random.Int64N(second / 2)
				k.try(n)
			}
			check(k, text)
		}
	}
}

func TestDueBehindIsALowerBound(t *testing.T) {
	random := seeded(1)
	forHistories(t, func(k *key, text string) {
		line, largest := k.clone(), 1+3*random.Int64N(2)
		var permits, calls int64
		for range random.IntN(350) {
			n := 1 + random.Int64N(largest)
			bound, due := k.DueBehind(&k.state, permits, calls, n, k.now), line.Due(&line.state, n, k.now)
			line.now = max(line.now, due)
			if exact := len(k.parts) == 1 && (k.Additive() || largest == 1); bound > line.now || exact && bound < line.now {
				t.Fatalf("%s: %d behind %d pass at %d, and the bound is %d", text, n, permits, line.now, bound)
			}
			line.Serve(&line.state, n, k.now, due, line.now)
			permits, calls = permits+n, calls+1
		}
	})
}

func TestRestedIsWhenNothingIsLeftToForgive(t *testing.T) {
	forHistories(t, func(k *key, text string) {
		before := slices.Clone(k.state)
		rested := k.Rested(&k.state, k.now)
		equal(t, text+": forgiven when rested", k.Forgiven(&k.state, rested), 0)
		equal(t, text+": forgiven just before", k.Forgiven(&k.state, rested-1) > 0 || rested == k.now, true)
		equal(t, text+": unchanged", slices.Equal(before, k.state), true)

		old, fresh := k.clone(), newKey(t, text, rested+1)
		for old.now = fresh.now; fresh.try(1); {
			old.take(1)
		}
		equal(t, text+": wait", old.wait(1), fresh.wait(1))
	})
}

func TestEachPartIsWholeWhenUsageSays(t *testing.T) {
	forHistories(t, func(k *key, text string) {
		least := int64(math.MaxInt64)
		for i, usage := range k.Usage(&k.state, k.now) {
			least = min(least, usage.Remaining)
			later := k.clone()
			if usage.Whole > 0 {
				equal(t, text+": just before", later.Usage(&later.state, k.now+usage.Whole-1)[i].Whole, 1)
			}
			if then := later.Usage(&later.state, k.now+usage.Whole)[i]; counts(k.specs[i].Kind) || k.specs[i].Kind == spec.Bucket {
				equal(t, text+": then", then, Usage{Remaining: k.specs[i].Burst})
			}
		}
		equal(t, text+": least", least, k.remaining())
	})
}

func TestRestoreUndoesSave(t *testing.T) {
	forHistories(t, func(k *key, text string) {
		restored := &key{Rule: k.Rule, t: t, now: k.now}
		equal(t, text+": fits", k.Restore(&restored.state, k.Save(&k.state)), true)
		equal(t, text+": usage", slices.Equal(k.Usage(&restored.state, k.now), k.Usage(&k.state, k.now)), true)
		equal(t, text+": wait", restored.wait(3), k.wait(3))
	})
}

// The first release kept up to 770 entries, and logged an overrun as one of them.
func TestRestoreTakesALongAndOverfullLog(t *testing.T) {
	k, saved := newKey(t, "1000/s", 770*ms), SavedPart{PerNano: 1}
	for i := range int64(770) {
		saved.Times, saved.Permits = append(saved.Times, i*ms), append(saved.Permits, 1)
	}
	equal(t, "fits", k.Restore(&k.state, []SavedPart{saved}), true)
	equal(t, "remaining", k.remaining(), 230)
	saved.Permits[769] = math.MaxInt64
	equal(t, "fits", k.Restore(&k.state, []SavedPart{saved}), true)
	equal(t, "wait", k.wait(1), second-ms)
}

func TestGuestUsesUpALowLimitButLeavesNoLongDebt(t *testing.T) {
	for text, wait := range map[string]int64{
		"10/day": day, "10/calendar day": day, "1/s burst 10": second, "1/s smooth": minute, "1/h smooth": hour, "1/s warmup 5s": minute,
	} {
		k := newKey(t, text, 0)
		for range 25 {
			k.Guest(&k.state, 1e6, 1, 0)
		}
		equal(t, text, k.wait(1), wait)
	}
}

func TestADaysQuotaOutweighsAMinutes(t *testing.T) {
	spent, once := newKey(t, "1/min, 5/day", 0), newKey(t, "1/min, 5/day", 20*hour)
	for ; spent.now < 5*minute; spent.now += minute {
		spent.take(1)
	}
	once.take(1)
	equal(t, "spent long ago is more", spent.Forgiven(&spent.state, once.now) > 4*once.Forgiven(&once.state, once.now), true)
}

func TestBurstIsTheMostThatIsStored(t *testing.T) {
	for text, want := range map[string]int64{
		"5/s": 5, "5/calendar day": 5, "5/s burst 9": 9, "2.5/s smooth": 2, "5/s smooth burst 0": 0, "unlimited": math.MaxInt64,
		"10/s warmup 10s": 10, "10/s warmup 500ms": 5, "100/s warmup 10s": 20, "50000/s warmup 10s": 500, "100/s warmup 10s burst 3": 3,
	} {
		equal(t, text, Burst(compile(t, text, nil).specs[0]), want)
	}
}

func TestEachMeterOfAnAllRefundsByItsOwnLack(t *testing.T) {
	k := newKey(t, "1/h burst 10, 1/s burst 10, 30/min burst 10, 2/s burst 10", 0)
	old := k.take(10)
	k.now = 8 * second
	k.Overrun(&k.state, 4, k.now)
	k.cancel(old)
	for i, want := range []int64{6, 4 + 2, 0 + 6, 6 + 0} {
		equal(t, spec.Format(k.specs[i:i+1]), k.Usage(&k.state, k.now)[i].Remaining, want)
	}
}

func TestReceiptForTwoMetersDoesNotAllocate(t *testing.T) {
	k := newKey(t, "500 calls/min burst 500, 200k/min burst 200k, 1M/day", 0)
	equal(t, "allocations", testing.AllocsPerRun(10, func() { k.cancel(k.take(1)) }), 0)
}

func TestRefundThatGivesNothingBackCoolsNothing(t *testing.T) {
	k := newKey(t, "10/s warmup 1s", 0)
	old := k.take(5)
	k.now = minute
	k.take(5)
	before := slices.Clone(k.state)
	k.cancel(old)
	equal(t, "unchanged", slices.Equal(k.state, before), true)
}

func TestGuestForgivesNoDebt(t *testing.T) {
	k := newKey(t, "1/s burst 10", 0)
	k.Overrun(&k.state, 110, 0)
	k.Guest(&k.state, 1, 1, 0)
	equal(t, "wait", k.wait(0), 100*second)
}

func TestWarmUpInLightUseKnowsItsRoom(t *testing.T) {
	for idle := int64(0); idle < 5*ms; idle += ms / 2 {
		k := newKey(t, "1000/s warmup 1s", 0)
		k.take(1)
		k.now += idle
		remaining, passed := k.remaining(), int64(0)
		for k.try(1) {
			passed++
		}
		equal(t, "calls that passed", passed, remaining)
	}
}

// Serve takes no short cut for light use.
func TestTryChargesAWarmUpAsServeDoes(t *testing.T) {
	for _, text := range []string{"1000/s warmup 1s", "10/s warmup 2s cold 9", "10/s warmup 1ms", "1000/s warmup 1s from 10/s burst 50"} {
		tried, served, random := newKey(t, text, 0), newKey(t, text, 0), seeded(1)
		for range 2000 {
			tried.now += tried.wait(1) + random.Int64N(second>>random.IntN(12))
			n := 1 + random.Int64N(8)/7
			tried.take(n)
			served.Serve(&served.state, n, tried.now, tried.now, tried.now)
			equal(t, text+": the same state", slices.Equal(tried.state, served.state), true)
		}
	}
}
