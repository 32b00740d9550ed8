package paceredis_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/pace/pace"
)

// setClocks moves the bubble and the server to one time. A double holds the server's
// exactly as long as it is in whole seconds.
func (r *rig) setClocks(t *testing.T, text string) {
	then, err := time.Parse(time.RFC3339, text)
	must(t, err)
	r.step.Store(bubbleEpoch.UnixNano())
	time.Sleep(time.Until(then))
}

func TestCalendarOpensWhenItDoesInMemory(t *testing.T) {
	r := newRig(t)
	for zone, start := range map[string]string{
		"UTC":                 "2024-02-28T22:59:30Z",
		"UTC+05:45":           "2099-12-30T10:00:00Z", // 2100 is no leap year
		"America/Los_Angeles": "2024-11-03T07:59:30Z",
		"America/Havana":      "2024-03-09T03:00:00Z", // no midnight
		"America/Santiago":    "2024-04-06T01:00:00Z",
		"Australia/Lord_Howe": "2024-10-05T13:00:00Z", // half an hour
		"Pacific/Apia":        "2011-12-29T09:00:00Z", // no 30th
		"Europe/Berlin":       "2040-12-30T09:00:00Z",
	} {
		for _, unit := range []string{"minute", "hour", "day", "week", "month"} {
			text := "3/calendar " + unit + " in " + zone
			r.run(t, text, func(t *testing.T) {
				r.setClocks(t, start)
				key, local := r.key(t, text), pace.New(parse(t, text))
				for _, cost := range []int{3, 3, 14, 1, 3} {
					want, err := local.Acquire(t.Context(), 1)
					must(t, err)
					got := take(t, key, 1)
					equal(t, "refill", got.Refill, want.Refill)
					must(t, got.Settle(t.Context(), cost))
					must(t, want.Settle(t.Context(), cost))
					equal(t, "status", statusOf(t, key), local.Status())
					time.Sleep(local.Status().NextPermit)
					equal(t, "status then", statusOf(t, key), local.Status())
				}
			})
		}
	}
}

func TestCalendarGoesByTheServersClock(t *testing.T) {
	r := newRig(t)
	r.run(t, "and opens no period twice", func(t *testing.T) {
		r.setClocks(t, "2024-05-01T23:40:00Z")
		r.step.Add(int64(30 * time.Minute))
		key := r.key(t, "2/calendar day")
		take(t, key, 2)
		equal(t, "status", statusOf(t, key), pace.Status{NextPermit: 24*time.Hour - 10*time.Minute})
		r.step.Add(-int64(time.Hour))
		equal(t, "status once set back", statusOf(t, key), pace.Status{NextPermit: 24*time.Hour + 50*time.Minute})
	})
	r.run(t, "and counts a guest's calls without its zone", func(t *testing.T) {
		r.setClocks(t, "2024-05-01T12:00:00+09:00")
		low, high := r.key(t, "10/calendar day in Asia/Tokyo"), r.key(t, "30/day")
		take(t, low, 10)
		take(t, high, 15)
		remaining(t, high, 5)
		equal(t, "status", statusOf(t, low), pace.Status{NextPermit: 12 * time.Hour})
	})
	r.run(t, "and leases nothing across its end", func(t *testing.T) {
		r.setClocks(t, "2024-05-01T23:59:59.900Z")
		key := r.key(t, "1M/calendar day")
		for range 150 * 20 {
			try(t, key, 1)
			time.Sleep(ms / 20)
		}
		time.Sleep(20 * ms)
		remaining(t, key, 1_000_000-50*20)
	})
}
