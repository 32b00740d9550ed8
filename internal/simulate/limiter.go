// Package simulate runs limits on a virtual clock. It drives the model and the
// line of waiters that real limiters use, in memory that does not grow with the
// number of calls.
package simulate

import (
	"fmt"
	"slices"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/spec"
)

// MaxCalls bounds the calls of one simulation, and so the time that it takes.
const MaxCalls = 1_000_000_000

// Subject is a limit to simulate, and the size of the calls made to it.
type Subject struct {
	name    string
	rule    *model.Rule
	start   model.Start
	permits int64
	end     int64 // of the virtual clock
}

// A Start gives the wall clock's reading at time 0, for a Calendar in zone.
type Start func(zone *time.Location) time.Time

// newYear is a Monday, so every unit of a Calendar begins with it.
func newYear(zone *time.Location) time.Time {
	return time.Date(2024, time.January, 1, 0, 0, 0, 0, zone)
}

// The wall clock counts nanoseconds in an int64, which ends in 2262.
const firstYear, lastYear = 1970, 2261

// NewSubject prepares limit for calls of the given permits. It starts as a new
// Limiter does, or if keyed as a new key of a Keyed does. start is asked about
// the zone of its first Calendar; if nil, time 0 begins the year 2024.
func NewSubject(limit pace.Limit, permits int64, keyed bool, start Start) (Subject, error) {
	parts, err := bridge.Parts(limit)
	if err != nil {
		return Subject{}, err
	}
	s := Subject{name: limit.String(), start: model.Start(keyed), permits: permits, end: model.Never}
	var began int64
	if i := slices.IndexFunc(parts, isCalendar); i >= 0 {
		if start == nil {
			start = newYear
		}
		at := start(parts[i].Zone.Location())
		if year := at.UTC().Year(); year < firstYear || year > lastYear {
			return Subject{}, fmt.Errorf("a simulation can start from %d to %d, not in %d", firstYear, lastYear, year)
		}
		began = at.UnixNano()
		s.end = time.Date(lastYear+1, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano() - began
	}
	s.rule = model.Compile(parts, func(now int64) int64 { return model.After(began, now) })
	if permits > s.rule.Largest {
		return Subject{}, fmt.Errorf("%q can never grant %d permits to one call; the most is %d", s, permits, s.rule.Largest)
	}
	return s, nil
}

func isCalendar(part spec.Part) bool { return part.Kind == spec.Calendar }

// HasCalendar reports whether the date matters to the limit.
func (s Subject) HasCalendar() bool { return slices.ContainsFunc(s.rule.Specs(), isCalendar) }

// String returns the limit's text.
func (s Subject) String() string { return s.name }

// limiter is a line with a virtual clock.
//
// Nobody overtakes or gives up, so what happens to a call depends only on those
// before it. A call can therefore join the line once they have all been served,
// with the clock ahead of its arrival, and the line never holds more than one.
type limiter struct {
	Subject
	line   queue.Line
	waiter queue.Waiter
	now    int64
	alarm  int64
}

func (s Subject) newLimiter() *limiter {
	l := &limiter{Subject: s}
	l.line.Begin(s.rule, s.start, 0)
	return l
}

// acquire is Limiter.AcquireWithin for a call that arrives no earlier than the
// last one. If it is granted, the clock is then at the time of the grant.
func (l *limiter) acquire(arrival int64, maxWait time.Duration) (granted bool, err error) {
	if l.now = max(l.now, arrival); l.now >= l.end {
		return false, l.outOfTime()
	}
	if l.line.Try(l.permits, l.now) {
		return true, nil
	}
	deadline := model.After(arrival, int64(maxWait))
	if deadline != model.Never && l.line.Forecast(l.permits, l.now) > deadline {
		return false, nil
	}
	l.waiter, l.alarm = queue.Waiter{Caller: l, Permits: l.permits, Deadline: model.Never}, model.Never
	l.line.Join(&l.waiter, l.now)
	for l.waiter.Outcome == queue.Waiting {
		if l.alarm >= l.end {
			return false, l.outOfTime()
		}
		l.now, l.alarm = l.alarm, model.Never
		l.line.Advance(l.now)
	}
	return true, nil
}

func (l *limiter) outOfTime() error {
	const year = 8766 * time.Hour
	return fmt.Errorf("under %q the calls would take more than %d years, where the clock ends; simulate fewer", l.Subject, l.end/int64(year))
}

func (l *limiter) Alarm(d int64) { l.alarm = model.After(l.now, d) }
func (l *limiter) Finished()     {}
func (l *limiter) Gone() bool    { return false }
