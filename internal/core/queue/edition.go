package queue

import (
	"math"
	"slices"

	"github.com/pace/pace/internal/core/model"
)

// maxEditions bounds the limits that a line remembers, counting the one in force.
// A rolling deploy or a change of plan needs two.
const maxEditions = 8

// An Edition is a line's state under one limit.
//
// Converting one state back and forth would refill it at every turn. So that of a
// limit which the line leaves is kept, is charged as a guest for what the new
// limit grants, and is resumed if the line moves back.
type Edition struct {
	Rule   *model.Rule
	State  model.State
	Era    Era
	Since  int64 // it has counted in full every grant after this time, whichever limit made it
	Lapses int64 // when it, and those left before it, have forgotten their own callers
}

func (e *Edition) convert(change *model.Change, start model.Start, now int64) {
	change.Apply(&e.State, start, now)
	if change.Reshapes {
		e.Since = now
	}
}

// guest charges what another limit has granted. A meter that this empties may have
// counted only a part.
func (e *Edition) guest(permits, calls, now int64) {
	e.Rule.Guest(&e.State, permits, calls, now)
	if e.Rule.Meters() > 0 && e.Rule.Due(&e.State, 1, now) > now {
		e.Since = now
	}
}

func (l *Line) current() Edition {
	return Edition{Rule: l.Rule, State: l.State, Era: l.Era, Since: l.since}
}

func (l *Line) enter(rule *model.Rule, e Edition) {
	l.Rule, l.State, l.Era, l.since, l.overslept = rule, e.State, e.Era, e.Since, overslept{}
}

// MoveTo puts the line under rule, with its waiters, pause and places. If the line
// has no edition of that limit, its state is converted as by Apply, and takes the
// given era. An idle line starts as new.
func (l *Line) MoveTo(rule *model.Rule, era Era, now int64) {
	if rule != l.Rule {
		l.move(rule, era, now)
	}
}

func (l *Line) move(rule *model.Rule, era Era, now int64) {
	if sameLimit(rule, l.Rule) {
		l.Rule = rule
		return
	}
	left := l.current()
	// While another edition lives this one must too, or it would be converted from that
	// again, and never be seen to refill.
	left.Lapses = l.Rested(now)
	next, found := l.takeEdition(rule, now)
	if !found {
		next.Era = Era{Resets: l.Era.Resets, Reshapes: era.Reshapes}
		if source := l.source(&left, now); source == nil {
			rule.Begin(&next.State, l.start, now)
			next.Since = now - 1
		} else {
			next.Since = source.Since
			next.State.CopyFrom(&source.State)
			next.convert(model.NewChange(source.Rule, rule), l.start, now)
		}
	}
	if left.Lapses > now {
		l.editions = slices.Insert(l.editions[:min(len(l.editions), maxEditions-2)], 0, left)
	}
	l.enter(rule, next)
	if b := l.backlog; b != nil && rule.Largest < left.Rule.Largest {
		b.someMayBeLate, b.firstDeadline = true, math.MinInt64 // only a walk finds those who are too large
	}
	l.delay(now)
}

// source returns the latest edition that has usage to hand on, or nil if the line is idle.
func (l *Line) source(inForce *Edition, now int64) *Edition {
	if l.backlog != nil || inForce.used(now) {
		return inForce
	}
	for i := range l.editions {
		if l.editions[i].used(now) {
			return &l.editions[i]
		}
	}
	if l.InUse(now) {
		return inForce
	}
	return nil
}

func (e *Edition) used(now int64) bool { return e.Rule.Rested(&e.State, now) > now }

// Apply replaces the rule change.From, be it in force or an edition, and keeps its
// usage. It does nothing to a line that has neither.
func (l *Line) Apply(change *model.Change, now int64) {
	if l.Rule != change.From {
		l.applyToEdition(change, now)
		return
	}
	next, found := l.takeEdition(change.To, now)
	if !found {
		next = l.current()
		next.convert(change, l.start, now)
		next.Era = next.Era.After(change)
	}
	l.enter(change.To, next)
	l.review(now)
}

func (l *Line) applyToEdition(change *model.Change, now int64) {
	l.dropLapsed(now)
	i := slices.IndexFunc(l.editions, func(e Edition) bool { return e.Rule == change.From })
	switch {
	case i < 0:
	case sameLimit(change.To, l.Rule) || l.indexOf(change.To) >= 0:
		l.editions = slices.Delete(l.editions, i, i+1) // the new limit has its own count
	default:
		e := &l.editions[i]
		e.convert(change, l.start, now)
		e.Rule, e.Era, e.Lapses = change.To, e.Era.After(change), max(e.Lapses, change.To.Rested(&e.State, now))
	}
}

func sameLimit(a, b *model.Rule) bool { return a == b || slices.Equal(a.Specs(), b.Specs()) }

func (l *Line) indexOf(rule *model.Rule) int {
	return slices.IndexFunc(l.editions, func(e Edition) bool { return sameLimit(e.Rule, rule) })
}

// takeEdition removes the edition of rule, if there is one.
func (l *Line) takeEdition(rule *model.Rule, now int64) (e Edition, found bool) {
	l.dropLapsed(now)
	i := l.indexOf(rule)
	if i < 0 {
		return e, false
	}
	e = l.editions[i]
	l.editions = slices.Delete(l.editions, i, i+1)
	return e, true
}

func (l *Line) dropLapsed(now int64) {
	if l.editions = slices.DeleteFunc(l.editions, func(e Edition) bool { return e.Lapses <= now }); len(l.editions) == 0 {
		l.editions = nil
	}
}

// chargeEditions charges a call for n permits to the limits that did not judge it.
func (l *Line) chargeEditions(n, now int64) {
	l.dropLapsed(now)
	for i := range l.editions {
		l.editions[i].guest(n, min(n, 1), now)
	}
}

// lastLapse returns when the line will have no edition, or now if it has none.
func (l *Line) lastLapse(now int64) int64 {
	for i := range l.editions {
		now = max(now, l.editions[i].Lapses)
	}
	return now
}

// Rested returns when the state and every edition will have forgotten their callers.
func (l *Line) Rested(now int64) int64 { return max(l.Rule.Rested(&l.State, now), l.lastLapse(now)) }

// Forgiven is the most that any of the line's limits would forgive if it were dropped.
func (l *Line) Forgiven(now int64) float64 {
	most := l.Rule.Forgiven(&l.State, now)
	for i := range l.editions {
		if e := &l.editions[i]; e.Lapses > now {
			most = max(most, e.Rule.Forgiven(&e.State, now))
		}
	}
	return most
}
