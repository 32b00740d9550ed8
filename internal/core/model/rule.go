// Package model is the arithmetic of every kind of limit. It has no clock and
// no locks: times are arguments, in nanoseconds since any fixed epoch, and
// those given as now must not go back.
package model

import (
	"math"

	"github.com/pace/pace/internal/core/spec"
)

// Start says how a part begins.
type Start bool

const (
	// Fresh is a new limiter: Smooth and WarmUp have stored nothing.
	Fresh Start = false
	// Rested is a new key: like one that has long been idle.
	Rested Start = true
)

// Begin makes s the state of a limit that is new at now, reusing its memory.
func (r *Rule) Begin(s *State, start Start, now int64) {
	*s = s.blank(r.words)
	for i := range r.parts {
		r.parts[i].begin(*s, start, now)
	}
}

// Due returns the first time, not before from, at which a call for n permits
// passes. n is from 0 to Largest.
func (r *Rule) Due(s *State, n, from int64) int64 { return r.DueBehind(s, 0, 0, n, from) }

// DueBehind returns a time before which a call for n permits cannot pass, behind
// others that want permits in all, of which calls want any. It is exact if the
// rule is Additive, and for calls of one permit under a lone Window or Calendar.
func (r *Rule) DueBehind(s *State, permits, calls, n, from int64) int64 {
	due := from
	for i := range r.parts {
		p := &r.parts[i]
		due = max(due, p.due(*s, p.share(permits, calls), p.cost(n), from))
	}
	return due
}

// Additive reports whether a line of waiters costs just what their sum does,
// whatever their sizes and order.
func (r *Rule) Additive() bool { return len(r.parts) == 1 && r.parts[0].meter != nil }

// Try charges every part for n permits if all have them at now, else none.
func (r *Rule) Try(s *State, n, now int64) bool {
	if n > r.Largest {
		return false
	}
	if len(r.parts) == 0 {
		return true
	}
	// The first part decides last, so that it can check and charge in one step.
	first, others := &r.parts[0], r.parts[1:]
	for i := range others {
		if p := &others[i]; p.due(*s, 0, p.cost(n), now) > now {
			return false
		}
	}
	charged, ok := first.try(*s, first.cost(n), now)
	if !ok {
		return false
	}
	for i := range others {
		charged, _ = others[i].try(charged, others[i].cost(n), now)
	}
	if len(charged) != len(*s) { // a needless write would take the cache line from other cores
		*s = charged
	}
	return true
}

// Lease takes permits for so many calls, which may be made up to until, at most
// Lateness after now. Meters are charged as of asOf, and must have let the last
// call pass by now. A Window counts them all from until, and a Calendar's period
// must last that long.
func (r *Rule) Lease(s *State, permits, calls, asOf, now, until int64) bool {
	until = min(max(until, now), After(now, Lateness))
	for i := range r.parts {
		p := &r.parts[i]
		n, from := p.share(permits, calls), now
		if p.meter != nil {
			from = asOf
		}
		if p.due(*s, max(n-1, 0), min(n, 1), from) > now {
			return false
		}
		if c, ok := p.kind.(*calendar); ok && c.endsBy(*s, now, until) {
			return false
		}
	}
	for i := range r.parts {
		p, c := &r.parts[i], charge{now: now, until: until}
		if c.permits = p.share(permits, calls); p.meter != nil {
			c.now = asOf
		}
		*s = p.charge(*s, c)
	}
	return true
}

// Serve charges a call that has waited since from, was Due at due and is let
// go at now. Windows and Calendars count now; meters charge as of due, so that a
// late wake-up costs nothing.
func (r *Rule) Serve(s *State, n, from, due, now int64) {
	for i := range r.parts {
		p, asOf := &r.parts[i], due
		if p.meter == nil {
			asOf = now
		} else if p.due(*s, 0, p.cost(n), from) == due {
			// due is rounded up to a nanosecond. The part that set it was not idle
			// for that fraction, which must not be lost to its capacity.
			asOf = from
		}
		*s = p.charge(*s, charge{permits: p.cost(n), now: asOf, until: asOf})
	}
}

// Overrun charges n more permits to a call that has already passed. What a Window
// or Calendar has no room for counts against the room that comes next.
func (r *Rule) Overrun(s *State, n, now int64) {
	for i := range r.parts {
		if p := &r.parts[i]; !p.perCall {
			*s = p.charge(*s, charge{permits: n, now: now, until: now})
		}
	}
}

// Guest charges permits that another limit granted, to so many calls. They use up
// what this one has, but a far higher limit's traffic must not leave it long in
// debt: a Window or Calendar is whole within a period of the last.
func (r *Rule) Guest(s *State, permits, calls, now int64) {
	for i := range r.parts {
		p := &r.parts[i]
		*s = p.charge(*s, charge{permits: p.share(permits, calls), now: now, until: now, guest: true})
	}
}

// Refund gives back n permits of a grant, and if whole, the call itself to PerCall
// parts. Each part takes back only what it has not regained by itself.
func (r *Rule) Refund(s *State, grant Receipt, n int64, whole bool, now int64) {
	var calls int64
	if whole {
		calls = min(n, 1)
	}
	r.Return(s, grant, n, calls, now)
}

// Return is Refund for what is left of a lease: permits, and calls to PerCall parts.
func (r *Rule) Return(s *State, grant Receipt, permits, calls, now int64) {
	for i := range r.parts {
		p := &r.parts[i]
		own := granted{permits: p.cost(grant.Permits), time: grant.Time}
		if p.meter != nil {
			if grant.Lasts > 0 && float64(now-grant.Time) > grant.Lasts {
				continue
			}
			own.lacked = grant.Lack(int(p.rank))
		}
		if n := p.share(permits, calls); n > 0 {
			*s = p.refund(*s, n, own, now)
		}
	}
}

// Room describes the part of a limit that has the least left.
type Room struct {
	Remaining int64 // calls for one permit that would pass now
	Refill    int64 // the time until Remaining grows; 0 if it cannot
	Rate      spec.Rate
}

// Narrow returns a count as the API gives it: on 32 bits, the largest int stands for any more.
func Narrow(count int64) int { return int(min(count, math.MaxInt)) }

// Boundless is the Room of a rule with no limiting part.
var Boundless = Room{Remaining: math.MaxInt64, Rate: spec.NoLimit}

// Room returns what is left at now.
func (r *Rule) Room(s *State, now int64) Room {
	least := Boundless
	for i := range r.parts {
		p := &r.parts[i]
		calls, refill := p.room(*s, now)
		if i == 0 || calls < least.Remaining || calls == least.Remaining && refill > least.Refill {
			least = Room{calls, refill, p.spec.Rate}
		}
	}
	return least
}

// Usage is what one part has left.
type Usage struct {
	Remaining int64 // calls for one permit that it would pass now
	Whole     int64 // the time until it has all that it can hold
}

// Usage returns what is left at now of each of Specs.
func (r *Rule) Usage(s *State, now int64) []Usage {
	usage, limiting := make([]Usage, len(r.specs)), r.parts
	for i := range usage {
		if r.specs[i].Rate.Infinite() {
			usage[i].Remaining = math.MaxInt64
			continue
		}
		usage[i].Remaining, _ = limiting[0].room(*s, now)
		usage[i].Whole = Until(limiting[0].whole(*s, now), now)
		limiting = limiting[1:]
	}
	return usage
}

// Rested returns when s, if left alone, equals a new key's state, or now if it does.
func (r *Rule) Rested(s *State, now int64) int64 {
	rested := now
	for i := range r.parts {
		rested = max(rested, r.parts[i].rested(*s, now))
	}
	return rested
}

// Forgiven measures what dropping s at now would give away: the nanoseconds that
// each part takes to earn what has been used of it, added up. So a day's quota
// outweighs a minute's. It is 0 if s has Rested. now may be in the past.
func (r *Rule) Forgiven(s *State, now int64) (nanos float64) {
	for i := range r.parts {
		nanos += r.parts[i].forgiven(*s, now)
	}
	return nanos
}
