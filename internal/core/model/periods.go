package model

import (
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/spec"
)

// periods divides Unix nanoseconds into the units of a zone's calendar.
//
// A day, week or month ends when the zone's clock first reads a later one. A minute
// or hour ends whenever the clock reads a whole one, so the hour that daylight
// saving repeats is a period like any other.
type periods struct {
	unit  spec.Unit
	usual int64 // length
	zone  *time.Location
	known atomic.Pointer[span] // the period last asked about, as most calls ask the same
}

type span struct{ from, end int64 }

// end returns when the period that wall is in ends.
func (p *periods) end(wall int64) int64 {
	if known := p.known.Load(); known != nil && known.from <= wall && wall < known.end {
		return known.end
	}
	known := &span{wall, p.endAfter(wall, 0)}
	p.known.Store(known)
	return known.end
}

// start returns when the period that wall is in started.
func (p *periods) start(wall int64) int64 {
	start := p.endAfter(wall-3*p.usual, 0) // no period is twice as long as usual
	for end := start; end <= wall && end != Never; end = p.endAfter(end, 0) {
		start = end
	}
	return start
}

// endAfter returns the end of the n-th period after the one that wall is in.
func (p *periods) endAfter(wall, n int64) int64 {
	if n > (Never-max(wall, 0))/p.usual {
		return Never
	}
	short := p.unit == spec.Minute || p.unit == spec.Hour
	if short {
		wall, n = wall+n*p.usual, 0
	}
	t := time.Unix(0, wall).In(p.zone)
	target := p.next(reading(t), int(n))
	for {
		// The clock gets there at this time, unless its offset changes first.
		end := t.Add(target.Sub(reading(t)))
		if _, change := t.ZoneBounds(); change.After(t) && !change.After(end) {
			t, end = change, change
			if now := reading(t); now.Before(target) && (!short || !now.Truncate(time.Duration(p.usual)).Equal(now)) {
				continue
			}
		}
		if end.After(time.Unix(0, Never)) {
			return Never
		}
		return end.UnixNano()
	}
}

// reading returns what t's clock reads, as a time in UTC.
func reading(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// next returns the reading at which the n-th period after that of a reading ends.
func (p *periods) next(reading time.Time, n int) time.Time {
	year, month, day := reading.Date()
	switch p.unit {
	case spec.Day:
		day += n + 1
	case spec.Week:
		day += 7*(n+1) - (int(reading.Weekday())+6)%7 // weeks start on Monday
	case spec.Month:
		month, day = month+time.Month(n+1), 1
	default:
		return reading.Truncate(time.Duration(p.usual)).Add(time.Duration(p.usual))
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}
