// Package queue decides who is served when. A Line is one limit's state with
// its pause and its waiters. Like the model it has no clock and no locks.
package queue

import (
	"math"

	"github.com/pace/pace/internal/core/model"
)

// Line is one limit in use. Call Advance with the current time before any
// other method.
type Line struct {
	Rule  *model.Rule
	State model.State
	// Era changes whenever charges are wiped, which voids their refunds.
	Era Era

	pausedUntil int64
	backlog     *backlog // nil unless somebody waits
	start       model.Start
	tookOne     bool
}

// Era counts the events that wiped a line's charges.
type Era struct{ Resets, Reshapes uint32 }

// After returns the era that follows a change of rule.
func (e Era) After(change *model.Change) Era {
	if change.Reshapes {
		e.Reshapes++
	}
	return e
}

// Receipt is what settling needs to know about a grant.
type Receipt struct {
	model.Receipt
	Era Era
}

// Receipt describes the grant of n permits that was just made.
func (l *Line) Receipt(n, now int64) Receipt { return Receipt{l.Rule.Receipt(&l.State, n, now), l.Era} }

// Begin makes l a line that is new at now.
func (l *Line) Begin(rule *model.Rule, start model.Start, now int64) {
	l.Rule, l.Era, l.pausedUntil, l.backlog, l.start = rule, Era{}, math.MinInt64, nil, start
	l.tookOne = false
	rule.Begin(&l.State, start, now)
}

// Held reports whether waiters or a pause keep new calls from passing.
func (l *Line) Held(now int64) bool { return l.backlog != nil || now < l.pausedUntil }

// Waiters returns how many callers wait.
func (l *Line) Waiters() int {
	if l.backlog == nil {
		return 0
	}
	return l.backlog.count
}

// Try takes n permits if they are free now and nobody is ahead.
func (l *Line) Try(n, now int64) bool {
	ok := !l.Held(now) && l.Rule.Try(&l.State, n, now)
	if ok && n == 1 && !l.tookOne { // a needless write would take the cache line from other cores
		l.tookOne = true
	}
	return ok
}

// TookOne reports whether a Try since Begin took exactly one permit.
func (l *Line) TookOne() bool { return l.tookOne }

// Room returns what a new call could take now.
func (l *Line) Room(now int64) model.Room {
	room := l.Rule.Room(&l.State, now)
	if l.Held(now) {
		room.Remaining, room.Refill = 0, model.Until(l.behindPlan(1, now), now)
	}
	return room
}

// Pause holds every call until the given time, unless it already is for longer.
func (l *Line) Pause(until, now int64) {
	if until > max(now, l.pausedUntil) {
		l.pausedUntil = until
		l.delay(now)
	}
}

// Reset forgets all usage and any pause. Waiters keep their places.
func (l *Line) Reset(now int64) {
	l.Rule.Begin(&l.State, l.start, now)
	l.pausedUntil = math.MinInt64
	l.Era.Resets++
	l.review(now)
}

// Apply moves the line to a new rule, keeping its usage, pause and waiters.
func (l *Line) Apply(change *model.Change, now int64) {
	change.Apply(&l.State, l.start, now)
	l.Rule, l.Era = change.To, l.Era.After(change)
	l.review(now)
}

// Settle corrects a grant to its actual cost. If cancel, actual is zero and
// the call itself is given back too.
func (l *Line) Settle(grant Receipt, actual int64, cancel bool, now int64) {
	switch overrun := actual - grant.Permits; {
	case overrun > 0:
		l.Rule.Overrun(&l.State, overrun, now)
		l.delay(now)
	case overrun < 0 && grant.Era == l.Era:
		l.Rule.Refund(&l.State, grant.Receipt, -overrun, cancel, now)
		l.disturb(now)
	}
}
