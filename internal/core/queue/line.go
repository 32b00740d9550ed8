// Package queue decides who is served when. A Line is one limit's state with
// its pause and its waiters. Like the model it has no clock and no locks.
package queue

import (
	"math"
	"math/rand/v2"

	"github.com/pace/pace/internal/core/model"
)

// Line is one limit in use. Call Advance with the current time before any
// other method.
type Line struct {
	Rule  *model.Rule
	State model.State
	// Era changes whenever charges are wiped, which voids their refunds.
	Era Era
	// MaxInFlight is how many places there are, or 0 for no bound. Begin and Resume leave it alone.
	MaxInFlight int
	// Refused is set when a Try fails.
	Refused bool

	inFlight    int
	pausedUntil int64
	overslept   overslept
	editions    []Edition // the latest first
	since       int64     // as in an edition
	backlog     *backlog  // nil unless somebody waits
	start       model.Start
	tookOne     bool
}

// Era names the charges that a state holds. It counts the events that wiped them.
type Era struct{ Resets, Reshapes uint32 }

// NewEra returns an era for a limit that lines will move to. It is random, so that
// it differs from those of other limits, in any process.
func NewEra() Era { return Era{Reshapes: rand.Uint32()} }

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
	l.Resume(rule, start, l.State, Era{})
	rule.Begin(&l.State, start, now)
}

// Resume makes l the Plain line that has the given state.
func (l *Line) Resume(rule *model.Rule, start model.Start, state model.State, era Era) {
	*l = Line{Rule: rule, State: state, Era: era, MaxInFlight: l.MaxInFlight, pausedUntil: math.MinInt64, since: math.MinInt64, start: start}
}

// Held reports whether waiters, a pause or the want of a place keep new calls from passing.
func (l *Line) Held(now int64) bool { return l.backlog != nil || now < l.pausedUntil || l.Full() }

// InUse reports whether the line has waiters, a pause or calls in flight. Such a
// line is not idle, whatever its state, and must not be dropped.
func (l *Line) InUse(now int64) bool {
	return l.backlog != nil || now < l.pausedUntil || l.inFlight > 0
}

// Plain reports whether the line is no more than its Rule, State and Era.
func (l *Line) Plain(now int64) bool {
	return !l.InUse(now) && l.overslept.credit(now) == 0 && l.lastLapse(now) == now
}

// Waiters returns how many callers wait.
func (l *Line) Waiters() int {
	if l.backlog == nil {
		return 0
	}
	return l.backlog.count
}

// Try takes n permits if they and a place are free now, and nobody is ahead.
func (l *Line) Try(n, now int64) bool {
	ok := false
	switch credit := l.overslept.credit(now); {
	case l.Held(now):
	case credit > 0:
		ok = l.tryWithCredit(n, credit, now)
	default:
		if ok = l.Rule.Try(&l.State, n, now); ok && l.editions != nil {
			l.chargeEditions(n, now)
		}
	}
	// A needless write would take the cache line from other cores.
	if ok && n == 1 && !l.tookOne {
		l.tookOne = true
	} else if !ok && !l.Refused {
		l.Refused = true
	}
	return ok
}

// charge takes n permits for a call that has waited since from and was due at due.
func (l *Line) charge(n, from, due, now int64) {
	l.Rule.Serve(&l.State, n, from, due, now)
	if l.editions != nil {
		l.chargeEditions(n, now)
	}
}

// TookOne reports whether a Try since Begin took exactly one permit.
func (l *Line) TookOne() bool { return l.tookOne }

// Room returns what a new call could take now.
func (l *Line) Room(now int64) model.Room {
	room := l.Rule.Room(&l.State, now)
	if l.Held(now) {
		room.Remaining, room.Refill = 0, model.Until(l.estimate(1, now), now)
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

// Reset forgets all usage and any pause. Waiters and calls in flight stay.
func (l *Line) Reset(now int64) {
	l.Rule.Begin(&l.State, l.start, now)
	l.pausedUntil, l.overslept, l.editions, l.since = math.MinInt64, overslept{}, nil, math.MinInt64
	l.Era.Resets++
	l.review(now)
}
