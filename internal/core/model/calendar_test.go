package model

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/pace/pace/internal/core/spec"
)

func TestCalendarOpensAtTheStartOfItsUnit(t *testing.T) {
	for _, c := range []struct{ unit, now, opens string }{
		{"month", "2024-02-01T00:00:00Z", "2024-03-01T00:00:00Z"},
		{"month", "2023-12-31T23:59:59Z", "2024-01-01T00:00:00Z"},
		{"day", "2024-02-28T12:00:00Z", "2024-02-29T00:00:00Z"},
		{"week", "2024-03-10T23:00:00Z", "2024-03-11T00:00:00Z"},
		{"week", "2024-03-11T00:00:00Z", "2024-03-18T00:00:00Z"},
		{"day in America/Los_Angeles", "2024-03-10T00:00:00-08:00", "2024-03-11T00:00:00-07:00"},
		{"day in America/Los_Angeles", "2024-11-03T00:00:00-07:00", "2024-11-04T00:00:00-08:00"},
		{"hour in America/Los_Angeles", "2024-11-03T01:30:00-07:00", "2024-11-03T01:00:00-08:00"},
		{"minute in America/Los_Angeles", "2024-11-03T01:59:30-07:00", "2024-11-03T01:00:00-08:00"},
		{"hour in Asia/Kathmandu", "2024-06-01T10:10:00+05:45", "2024-06-01T11:00:00+05:45"},
		{"day in America/Havana", "2024-03-09T12:00:00-05:00", "2024-03-10T01:00:00-04:00"},   // no midnight
		{"day in America/Havana", "2024-11-03T00:30:00-04:00", "2024-11-04T00:00:00-05:00"},   // two midnights
		{"day in America/Santiago", "2024-04-06T23:30:00-03:00", "2024-04-07T00:00:00-04:00"}, // 23:00 twice
		{"day in Pacific/Apia", "2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00"},     // no 30th
		{"month in Europe/Berlin", "2040-12-31T12:00:00+01:00", "2041-01-01T00:00:00+01:00"},  // past the zone's table
	} {
		k := newKey(t, "3/calendar "+c.unit, at(t, c.now))
		k.take(3)
		equal(t, c.unit+" at "+c.now, k.now+k.wait(1), at(t, c.opens))
		k.now = at(t, c.opens) - 1
		equal(t, "try just before", k.try(1), false)
		k.now++
		equal(t, "remaining", k.remaining(), 3)
	}
}

// The plain way to find a period's end is to watch the zone's clock.
func TestPeriodsAgreeWithTheZonesClock(t *testing.T) {
	const step = 15 * time.Minute
	names := map[spec.Unit]func(time.Time) string{
		spec.Day:   func(t time.Time) string { return t.Format(time.DateOnly) },
		spec.Week:  func(t time.Time) string { return fmt.Sprint(t.ISOWeek()) },
		spec.Month: func(t time.Time) string { return t.Format("2006-01") },
	}
	for _, name := range []string{"America/Havana", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for unit, nameOf := range names {
			p := &periods{unit: unit, zone: zone, usual: int64(spec.NewCalendar(1, unit, spec.Zone{}).Rate.Period)}
			first := time.Date(2040, 1, 2, 5, 0, 0, 0, zone)
			ended, last := int64(0), first
			for now := first; now.Sub(first) < 400*24*time.Hour; now = now.Add(step) {
				if nameOf(now) != nameOf(now.Add(-step)) {
					what := fmt.Sprint(unit, " before ", now)
					equal(t, what, p.end(last.UnixNano()), now.UnixNano())
					equal(t, what, p.endAfter(first.UnixNano(), ended), now.UnixNano())
					equal(t, what, p.start(now.UnixNano()+hour), now.UnixNano())
					ended, last = ended+1, now
				}
			}
		}
	}
}

func TestCalendarFollowsAWallClockThatIsSet(t *testing.T) {
	lead := at(t, "2024-05-02T00:10:00Z")
	k := &key{Rule: compile(t, "2/calendar day", func(now int64) int64 { return now + lead }), t: t}
	k.Begin(&k.state, Fresh, 0)
	k.take(2)
	lead, k.now = lead-hour-ms, ms // back into the day before
	equal(t, "wait", k.wait(1), day+50*minute)
	k.now += hour
	equal(t, "try once the same day has begun again", k.try(1), false)
	lead, k.now = lead+day, k.now+ms // as after the machine has slept
	equal(t, "remaining", k.remaining(), 2)
}

func TestCalendarRefundsOnlyWithinThePeriod(t *testing.T) {
	k := newKey(t, "10/calendar hour", 50*minute)
	old, recent := k.take(4), k.take(4)
	k.cancel(recent)
	equal(t, "remaining", k.remaining(), 6)
	k.now = hour
	k.take(10)
	k.cancel(old)
	equal(t, "remaining in the next hour", k.remaining(), 0)
}

func TestCalendarOverrunCountsAgainstThePeriodsThatFollow(t *testing.T) {
	k := newKey(t, "10/calendar hour", 0)
	grant := k.take(4)
	k.Overrun(&k.state, 23, 0)
	equal(t, "wait for 3", k.wait(3), 2*hour)
	equal(t, "wait for 4", k.wait(4), 3*hour)
	k.cancel(grant)
	k.now = 2 * hour
	equal(t, "remaining", k.remaining(), 7)
	k.Overrun(&k.state, Never, k.now)
	equal(t, "wait after a huge one", k.wait(1), Never)
}

func TestLeaseDoesNotOutliveACalendarsPeriod(t *testing.T) {
	k := newKey(t, "10/calendar hour", 0)
	now := hour - Lateness
	equal(t, "to the next hour", k.Lease(&k.state, 2, 2, now, now, hour), false)
	equal(t, "within this one", k.Lease(&k.state, 2, 2, now, now, hour-1), true)
}

func TestNewQuotaKeepsTheCountWhenTheClockHasBeenSetBack(t *testing.T) {
	lead := at(t, "2024-05-02T01:00:00Z")
	wall := func(now int64) int64 { return now + lead }
	k := &key{Rule: compile(t, "2/calendar day", wall), t: t}
	k.Begin(&k.state, Fresh, 0)
	k.take(2)
	lead, k.now = lead-90*minute, hour
	change := NewChange(k.Rule, compile(t, "5/calendar day", wall))
	change.Apply(&k.state, Fresh, k.now)
	k.Rule = change.To
	equal(t, "remaining", k.remaining(), 3)
}
