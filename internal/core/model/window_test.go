package model

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/pace/pace/internal/core/spec"
)

func TestUsedUpWindowIsSmall(t *testing.T) {
	for text, most := range map[string]int{"5/15min": 56, "100/min": 600, "1000/h": 3400} {
		for _, share := range []int64{1, 2, 1000, 1e6} {
			k := newKey(t, text, 0)
			for range 3 * k.Largest {
				k.now += k.wait(1) + int64(k.specs[0].Rate.Period)/k.Largest/share
				if k.take(1); 8*len(k.state) > most {
					t.Fatalf("%s takes %d bytes", text, 8*len(k.state))
				}
			}
		}
	}
}

func TestFullLogReusesItsMemory(t *testing.T) {
	k := newKey(t, "1G/1us", 0)
	equal(t, "allocations in ten periods", testing.AllocsPerRun(20, func() {
		for range 10_000 {
			k.now++
			k.try(1)
		}
	}), 0)
}

// Merged entries may hold a grant for a cell too long, but never too briefly,
// whichever grants are refunded. Up to ExactEntries there is no error at all.
func TestLogErrsOnlyOnTheSafeSide(t *testing.T) {
	const period = second
	for _, gap := range []int64{period / 150, period / 600, period / 5000} {
		k, random := newKey(t, "1G/s, 2G/min", 0), seeded(int(gap))
		var grants []Receipt
		since := func(start int64) (sum int64) {
			for i := len(grants) - 1; i >= 0 && grants[i].Time > start; i-- {
				sum += grants[i].Permits
			}
			return sum
		}
		slack := period / Cells
		if period/gap*2 < ExactEntries {
			slack = 0
		}
		for ; k.now < 3*period; k.now += random.Int64N(gap) {
			grants = append(grants, k.take(1+random.Int64N(9)))
			if g := &grants[len(grants)-1-random.IntN(min(len(grants), 3000))]; g.Permits > 0 && random.IntN(3) == 0 {
				n := 1 + random.Int64N(g.Permits)
				k.Refund(&k.state, *g, n, false, k.now)
				g.Permits -= n
			}
			if used, least, most := k.Largest-k.remaining(), since(k.now-period), since(k.now-period-slack); used < least || used > most {
				t.Fatalf("at %d the log counts %d, not from %d to %d", k.now, used, least, most)
			}
		}
	}
}

func TestLogIsExactAgainAfterAFlood(t *testing.T) {
	k := newKey(t, "5000/s", 0)
	for ; k.now < 3000; k.now++ {
		k.take(1)
	}
	k.now = second - 10
	k.take(1)
	k.now = second + 5000
	start := k.now
	k.take(1)
	k.now++
	k.take(4998)
	equal(t, "due", k.Due(&k.state, 2, k.now), start+second)
}

// Skipping whole periods must give what going through each of them does.
func TestHugeOverrunIsPaidAsASmallOneIs(t *testing.T) {
	for seed := range 200 {
		random := seeded(seed)
		for _, text := range []string{"10/min", "10/calendar minute", "10/calendar month in Europe/Berlin"} {
			leaps := newKey(t, text, 0)
			period := int64(leaps.specs[0].Rate.Period)
			for range random.IntN(4) {
				leaps.now += random.Int64N(period / 3)
				leaps.take(1 + random.Int64N(3))
			}
			leaps.Overrun(&leaps.state, random.Int64N(400), leaps.now)
			due, steps := leaps.Due(&leaps.state, 7, leaps.now), leaps.clone()
			for leaps.now += random.Int64N(45 * period); steps.now < leaps.now; steps.remaining() {
				steps.now = min(steps.now+period/2, leaps.now)
			}
			equal(t, text+": remaining", leaps.remaining(), steps.remaining())
			equal(t, text+": wait", leaps.wait(10), steps.wait(10))
			equal(t, text+": due", leaps.now+leaps.wait(7), max(due, leaps.now))
		}
	}
}

func TestLeaseCountsUntilItsLastMoment(t *testing.T) {
	k := newKey(t, "10/s, 5 calls/s", 0)
	k.take(1)
	equal(t, "too many calls", k.Lease(&k.state, 5, 5, 0, 0, Lateness), false)
	equal(t, "lease", k.Lease(&k.state, 9, 4, 0, 0, Lateness), true)
	lease := k.Receipt(&k.state, 9, 0)
	equal(t, "wait for 2", k.wait(2), second+Lateness)
	k.now = Lateness
	k.Return(&k.state, lease, 6, 2, k.now)
	usage := k.Usage(&k.state, k.now)
	equal(t, "permits left", usage[0], Usage{6, second})
	equal(t, "calls left", usage[1], Usage{2, second})
}

func TestLeasesThatOverlapAreAllReturned(t *testing.T) {
	k := newKey(t, "100/day", 0)
	var leases []Receipt
	for ; k.now < 8*ms; k.now += ms {
		k.Lease(&k.state, 10, 10, k.now, k.now, k.now+Lateness)
		leases = append(leases, k.Receipt(&k.state, 10, k.now))
	}
	for _, lease := range slices.Backward(leases) {
		k.Return(&k.state, lease, 9, 9, k.now)
	}
	equal(t, "remaining", k.remaining(), 92)
}

// Every verb, at every size, must leave a log that adds up and survives a save.
func TestLogStaysSoundWhateverIsDoneToIt(t *testing.T) {
	for seed := range 120 {
		random := seeded(seed)
		upTo := func(most int64) int64 { return int64(math.Pow(float64(min(most, 1<<62)), random.Float64())) }
		period := upTo(math.MaxInt64)
		anyRule := func() *Rule {
			window := func() spec.Part {
				return spec.NewWindow(upTo(1<<random.IntN(63)), time.Duration(period/2+upTo(period)))
			}
			return Compile([]spec.Part{window(), spec.NewCalendar(upTo(1e9), spec.Hour, spec.Zone{}), window()}[:1+random.IntN(3)], nil)
		}
		k, grants := &key{Rule: anyRule(), t: t}, []Receipt{{}}
		k.Begin(&k.state, Fresh, 0)
		for step := range 1500 {
			k.now += min(random.Int64N(period/(1+int64(seed)*9)+2), 1e14)
			switch n, move := upTo(k.Largest/(1+int64(seed)*9)+1), random.IntN(400); {
			case move == 0:
				change := NewChange(k.Rule, anyRule())
				change.Apply(&k.state, Fresh, k.now)
				k.Rule = change.To
			case move == 1:
				k.Overrun(&k.state, upTo(math.MaxInt64), k.now)
			case move < 40:
				k.Lease(&k.state, n, 1, k.now, k.now, k.now+Lateness)
			case move < 80:
				k.cancel(grants[random.IntN(len(grants))])
			case move < 250:
				k.Guest(&k.state, n, 1, k.now)
			case k.try(n):
				grants = append(grants, k.Receipt(&k.state, n, k.now))
			}
			if equal(t, "refused only if there is a wait", k.remaining() == 0, k.wait(1) > 0); step%50 == 0 {
				k.checkLogs()
			}
		}
	}
}

func (k *key) checkLogs() {
	saved := k.Save(&k.state)
	for i, p := range k.parts {
		w, isWindow := p.kind.(*window)
		if !isWindow {
			continue
		}
		var logged int64
		for _, permits := range saved[i].Permits {
			equal(k.t, "an entry holds something", permits > 0, true)
			logged += permits
		}
		equal(k.t, "total", w.log(k.state).total, logged+saved[i].Owed)
		equal(k.t, "owes only when full", saved[i].Owed == 0 || logged >= w.quota, true)
	}
	restored := &key{Rule: k.Rule, t: k.t, now: k.now}
	equal(k.t, "fits", k.Restore(&restored.state, saved), true)
	equal(k.t, "usage once restored", slices.Equal(k.Usage(&restored.state, k.now), k.Usage(&k.state, k.now)), true)
}

func TestOverfullLogLosesNothingWhenItIsCoarsened(t *testing.T) {
	k := newKey(t, "3/s", 0)
	for ; k.now < ExactEntries; k.now++ {
		k.Guest(&k.state, 1, 1, k.now)
	}
	k.now = second / 2
	k.Guest(&k.state, 1, 1, k.now)
	k.checkLogs()
	k.set("1000/s")
	equal(t, "remaining", k.remaining(), 1000-ExactEntries-1)
}
