// Package model is the arithmetic of every kind of limit. It has no clock and
// no locks: times are arguments, in nanoseconds since any fixed epoch, and
// those given as now must not go back.
package model

import (
	"math"
	"slices"
	"time"

	"github.com/pace/pace/internal/core/spec"
)

// Rule is a limit prepared for arithmetic. It is immutable.
type Rule struct {
	// Largest is the most permits that one call can ever be granted.
	Largest int64
	// Piece is a tenth of a second's worth of permits, from 1 to Largest.
	Piece int64

	parts []part // those that limit anything
	specs []spec.Part
}

type part struct {
	spec.Part
	meter  meter  // unless it is a Window
	window window // if it is
}

// State is what a Rule remembers. Copy it with CopyFrom.
type State struct {
	first partState // inline, as most limits have one part
	rest  []partState
}

type partState struct {
	level level
	log   log
}

func (s *State) part(i int) *partState {
	if i == 0 {
		return &s.first
	}
	return &s.rest[i-1]
}

func (s *State) resize(rest int) { s.rest = slices.Grow(s.rest[:0], rest)[:rest] }

// CopyFrom makes s an independent copy of src, reusing its memory.
func (s *State) CopyFrom(src *State) {
	s.resize(len(src.rest))
	for i := range len(src.rest) + 1 {
		to, from := s.part(i), src.part(i)
		entries := append(to.log.entries[:0], from.log.live()...)
		*to = *from
		to.log.entries, to.log.expired = entries, 0
	}
}

// Compile prepares a valid limit.
func Compile(specs []spec.Part, _ Wall) *Rule {
	const tenth = int64(time.Second / 10)
	r := &Rule{Largest: math.MaxInt64, Piece: math.MaxInt64, specs: specs}
	for _, s := range specs {
		if s.Rate.Infinite() {
			continue
		}
		p := part{Part: s, meter: newMeter(s)}
		if s.Kind == spec.Window {
			p.window = window{s.Burst, int64(s.Rate.Period)}
		}
		r.parts = append(r.parts, p)
		if s.PerCall {
			continue
		}
		if s.Kind == spec.Window || s.Kind == spec.Bucket {
			r.Largest = min(r.Largest, s.Burst)
		}
		r.Piece = max(1, min(r.Piece, r.Largest, p.meter.permitsIn(tenth)))
	}
	return r
}

// Specs returns the limit that r was compiled from. Do not change it.
func (r *Rule) Specs() []spec.Part { return r.specs }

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
	s.resize(max(len(r.parts)-1, 0))
	for i := range r.parts {
		m, state := &r.parts[i].meter, s.part(i)
		state.log = log{entries: state.log.entries[:0]}
		if start == Rested || m.payFirst {
			state.level = level{paidUntil: m.fullAt(now)}
		} else {
			state.level = level{paidUntil: m.time(now)}
		}
	}
}

// cost is what a call for n permits takes from p.
func (p *part) cost(n int64) int64 {
	if p.PerCall {
		return min(n, 1)
	}
	return n
}

func (p *part) due(s *partState, n, from int64) int64 {
	if p.Kind == spec.Window {
		return p.window.due(&s.log, p.cost(n), from)
	}
	return p.meter.due(&s.level, p.cost(n), from)
}

func (p *part) charge(s *partState, permits, asOf, now int64) {
	if p.Kind == spec.Window {
		p.window.charge(&s.log, permits, now)
	} else {
		p.meter.charge(&s.level, permits, asOf)
	}
}

// Due returns the first time, not before from, at which a call for n permits
// passes. n is from 0 to Largest.
func (r *Rule) Due(s *State, n, from int64) int64 {
	for i := range r.parts {
		from = r.parts[i].due(s.part(i), n, from)
	}
	return from
}

// Try charges every part for n permits if all have them at now, else none.
func (r *Rule) Try(s *State, n, now int64) bool {
	if n > r.Largest || r.Due(s, n, now) > now {
		return false
	}
	for i := range r.parts {
		p := &r.parts[i]
		p.charge(s.part(i), p.cost(n), now, now)
	}
	return true
}

// Serve charges a call that has waited since from, was Due at due and is let
// go at now. Windows count now; the other kinds charge as of due, so that a
// late wake-up costs nothing.
func (r *Rule) Serve(s *State, n, from, due, now int64) {
	for i := range r.parts {
		p, state, asOf := &r.parts[i], s.part(i), due
		// due is rounded up to a nanosecond. The part that set it was not idle
		// for that fraction, which must not be lost to its capacity.
		if p.Kind != spec.Window && p.due(state, n, from) == due {
			asOf = from
		}
		p.charge(state, p.cost(n), asOf, now)
	}
}

// Additive reports whether a line of waiters costs just what their sum does,
// whatever their sizes and order.
func (r *Rule) Additive() bool { return len(r.parts) == 1 && r.parts[0].Kind != spec.Window }

// DueBehind is Due for a call behind others that want permits in all, of which
// calls want any. The rule must be Additive.
func (r *Rule) DueBehind(s *State, permits, calls, n, from int64) int64 {
	p, ahead := &r.parts[0], s.first.level
	if p.PerCall {
		permits = calls
	}
	p.meter.charge(&ahead, permits, from)
	return p.meter.due(&ahead, p.cost(n), from)
}

// Overrun charges n more permits to a call that has already passed.
func (r *Rule) Overrun(s *State, n, now int64) {
	for i := range r.parts {
		if p := &r.parts[i]; !p.PerCall {
			p.charge(s.part(i), n, now, now)
		}
	}
}

// Refund gives back n permits of a grant, and if
// whole, the call itself to PerCall parts.
func (r *Rule) Refund(s *State, grant Receipt, n int64, whole bool, now int64) {
	for i := range r.parts {
		switch p := &r.parts[i]; {
		case p.PerCall && !whole:
		case p.Kind == spec.Window:
			p.window.refund(&s.part(i).log, p.cost(n), grant.Time, now)
		default:
			p.meter.refund(&s.part(i).level, p.cost(n), now)
		}
	}
}

// Room describes the part of a limit that has the least left.
type Room struct {
	Remaining int64 // calls for one permit that would pass now
	Refill    int64 // the time until Remaining grows; 0 if it cannot
	Rate      spec.Rate
}

// Boundless is the Room of a rule with no limiting part.
var Boundless = Room{Remaining: math.MaxInt64, Rate: spec.NoLimit}

// Room returns what is left at now.
func (r *Rule) Room(s *State, now int64) Room {
	least := Boundless
	for i := range r.parts {
		p := &r.parts[i]
		room := Room{Rate: p.Rate}
		if p.Kind == spec.Window {
			room.Remaining, room.Refill = p.window.remaining(&s.part(i).log, now)
		} else {
			room.Remaining, room.Refill = p.meter.remaining(s.part(i).level, now)
		}
		if i == 0 || room.Remaining < least.Remaining || room.Remaining == least.Remaining && room.Refill > least.Refill {
			least = room
		}
	}
	return least
}

// Load ranks states by how far they are from Rested at now: 0 is Rested, and
// about 1 is a part used up. It leaves s alone, and now may be in the past.
func (r *Rule) Load(s *State, now int64) (load float64) {
	for i := range r.parts {
		if p := &r.parts[i]; p.Kind == spec.Window {
			load += p.window.load(s.part(i).log, now)
		} else {
			load += p.meter.load(s.part(i).level, now)
		}
	}
	return load
}
