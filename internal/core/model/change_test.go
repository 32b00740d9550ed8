package model

import (
	"slices"
	"strings"
	"testing"
)

func TestCountersContinueEachOther(t *testing.T) {
	for _, c := range []struct {
		from, to  string
		remaining int64 // on the 20th at noon, after 4 permits the day before and 6 at eleven
	}{
		{"10/2day", "100/s, 30/30day", 20},
		{"10/2day", "30/30day, 100/s", 20},
		{"6/min, 10/2day", "30/week", 20},
		{"10/2day", "30/calendar month", 20},
		{"10/2day", "30/calendar day", 24},
		{"10/calendar month", "30/calendar month", 20},
		{"10/calendar month", "30/calendar month in Asia/Tokyo", 20},
		{"10/calendar month", "30/30day", 20},
		{"10/calendar month", "30/min", 30},
		{"10/calendar month", "30/calendar day", 25}, // it knows no more than that they took a day
		{"10/calendar day", "30/calendar month", 24},
		{"10/calendar day", "30/day", 24},
		{"10/2day", "30 calls/2day", 30},
	} {
		k := newKey(t, c.from, at(t, "2024-05-19T11:00:00Z"))
		k.take(4)
		k.now += day
		k.take(6)
		k.now += hour
		k.set(c.to)
		equal(t, c.from+" to "+c.to, k.remaining(), c.remaining)
	}
}

func TestUsageAboveALowerQuotaIsRememberedButNotOwed(t *testing.T) {
	for _, period := range []string{"/day", "/calendar day"} {
		k := newKey(t, "30"+period, 0)
		grant := k.take(25)
		k.set("10" + period)
		equal(t, "wait", k.wait(10), day)
		k.set("30" + period)
		equal(t, "remaining", k.remaining(), 5)
		k.cancel(grant)
		equal(t, "remaining after a refund", k.remaining(), 30)
	}
}

func TestLowerRateNeverLengthensADebt(t *testing.T) {
	for _, kind := range []string{"/min smooth burst 0", "/min burst 1", "/min warmup 0s burst 0", "/min", "/calendar minute"} {
		k := newKey(t, "6000"+kind, 0)
		k.Overrun(&k.state, 60_000, 0)
		lower, higher, debt := k.clone(), k.clone(), k.wait(0)
		lower.set("6" + kind)
		equal(t, kind+": at a lower rate", lower.wait(0), debt)
		higher.set("600000" + kind)
		equal(t, kind+": at a higher rate", higher.wait(0) <= debt/100, true)
	}
}

func TestOrderOfPartsNeverMatters(t *testing.T) {
	parts := slices.Concat(someParts, []string{"5/2s burst 9", "100/7s burst 5", "9/s burst 20", "9/s", "40/h", "90/calendar hour"})
	for seed := range 400 {
		random := seeded(seed)
		from, to := random.Perm(len(parts))[:4], random.Perm(len(parts))[:4]
		var want map[int]Usage
		for range 4 {
			text := func(picks []int) string {
				random.Shuffle(len(picks), func(i, j int) { picks[i], picks[j] = picks[j], picks[i] })
				return strings.Join([]string{parts[picks[0]], parts[picks[1]], parts[picks[2]], parts[picks[3]]}, ", ")
			}
			k := newKey(t, text(from), 0)
			grant := k.take(3)
			k.now += second / 3
			k.Overrun(&k.state, 12, k.now)
			k.now += second
			k.set(text(to))
			k.cancel(grant)
			got := map[int]Usage{}
			for i, usage := range k.Usage(&k.state, k.now) {
				if got[to[i]] = usage; want != nil {
					equal(t, parts[to[i]], usage, want[to[i]])
				}
			}
			want = got
		}
	}
}

func TestRefundsAreVoidIfAMeterMovesInTheReceipt(t *testing.T) {
	from := compile(t, "9/s burst 9, 50/min burst 30", nil)
	equal(t, "reordered", NewChange(from, compile(t, "50/min burst 30, 9/s burst 9", nil)).Reshapes, false)
	equal(t, "the first dropped", NewChange(from, compile(t, "50/min burst 30", nil)).Reshapes, true)
}

func TestRefundOfWhatAShortWindowForgotTakesNothingFromALongOne(t *testing.T) {
	k := newKey(t, "10/s", 0)
	old := k.take(5)
	k.now = second / 2
	k.take(3)
	k.now = second
	k.set("10/min")
	k.cancel(old)
	equal(t, "remaining", k.remaining(), 7)
}
