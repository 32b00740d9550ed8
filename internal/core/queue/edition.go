package queue

import (
	"math"
	"slices"

	"github.com/pace/pace/internal/core/model"
)

// maxEditions bounds the limits that a line remembers, counting the one in force.
// A rolling deploy or a change of plan needs two.
const maxEditions = 8

// An edition is the state of a limit that the line has left.
//
// Converting one state back and forth would refill it at every turn. So the old
// state is kept, is charged as a guest for what the new limit grants, and is
// resumed if the line moves back.
type edition struct {
	rule   *model.Rule
	state  model.State
	era    Era
	since  int64 // it has counted in full every grant after this time, whichever limit made it
	lapses int64 // when it, and those left before it, have forgotten their own callers
}

func (e *edition) convert(change *model.Change, start model.Start, now int64) {
	change.Apply(&e.state, start, now)
	if change.Reshapes {
		e.since = now
	}
}

// guest charges what another limit has granted. A meter that this empties may have
// counted only a part.
func (e *edition) guest(permits, calls, now int64) {
	e.rule.Guest(&e.state, permits, calls, now)
	if e.rule.Meters() > 0 && e.rule.Due(&e.state, 1, now) > now {
		e.since = now
	}
}

func (l *Line) current() edition {
	return edition{rule: l.Rule, state: l.State, era: l.Era, since: l.since}
}

func (l *Line) enter(rule *model.Rule, e edition) {
	l.Rule, l.State, l.Era, l.since, l.overslept = rule, e.state, e.era, e.since, overslept{}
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
	left.lapses = l.Rested(now)
	next, found := l.takeEdition(rule, now)
	if !found {
		next.era = Era{Resets: l.Era.Resets, Reshapes: era.Reshapes}
		if source := l.source(&left, now); source == nil {
			rule.Begin(&next.state, l.start, now)
			next.since = now - 1
		} else {
			next.since = source.since
			next.state.CopyFrom(&source.state)
			next.convert(model.NewChange(source.rule, rule), l.start, now)
		}
	}
	if left.lapses > now {
		l.editions = slices.Insert(l.editions[:min(len(l.editions), maxEditions-2)], 0, left)
	}
	l.enter(rule, next)
	if b := l.backlog; b != nil && rule.Largest < left.rule.Largest {
		b.someMayBeLate, b.firstDeadline = true, math.MinInt64 // only a walk finds those who are too large
	}
	l.delay(now)
}

// source returns the latest edition that has usage to hand on, or nil if the line is idle.
func (l *Line) source(inForce *edition, now int64) *edition {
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

func (e *edition) used(now int64) bool { return e.rule.Rested(&e.state, now) > now }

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
		next.era = next.era.After(change)
	}
	l.enter(change.To, next)
	l.review(now)
}

func (l *Line) applyToEdition(change *model.Change, now int64) {
	l.dropLapsed(now)
	i := slices.IndexFunc(l.editions, func(e edition) bool { return e.rule == change.From })
	switch {
	case i < 0:
	case sameLimit(change.To, l.Rule) || l.indexOf(change.To) >= 0:
		l.editions = slices.Delete(l.editions, i, i+1) // the new limit has its own count
	default:
		e := &l.editions[i]
		e.convert(change, l.start, now)
		e.rule, e.era, e.lapses = change.To, e.era.After(change), change.To.Rested(&e.state, now)
	}
}

func sameLimit(a, b *model.Rule) bool { return a == b || slices.Equal(a.Specs(), b.Specs()) }

func (l *Line) indexOf(rule *model.Rule) int {
	return slices.IndexFunc(l.editions, func(e edition) bool { return sameLimit(e.rule, rule) })
}

// takeEdition removes the edition of rule, if there is one.
func (l *Line) takeEdition(rule *model.Rule, now int64) (e edition, found bool) {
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
	if l.editions = slices.DeleteFunc(l.editions, func(e edition) bool { return e.lapses <= now }); len(l.editions) == 0 {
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
		now = max(now, l.editions[i].lapses)
	}
	return now
}

// Rested returns when the state and every edition will have forgotten their callers.
func (l *Line) Rested(now int64) int64 { return max(l.Rule.Rested(&l.State, now), l.lastLapse(now)) }

// Forgiven is the most that any of the line's limits would forgive if it were dropped.
func (l *Line) Forgiven(now int64) float64 {
	most := l.Rule.Forgiven(&l.State, now)
	for i := range l.editions {
		if e := &l.editions[i]; e.lapses > now {
			most = max(most, e.rule.Forgiven(&e.state, now))
		}
	}
	return most
}
