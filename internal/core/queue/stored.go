package queue

import "github.com/pace/pace/internal/core/model"

// A store keeps a Line with no waiters of its own: they are in other processes, on
// Remote lines. This file is what it needs to save the line and to serve them.

// Editions returns the limit in force and then those that the line has left.
func (l *Line) Editions(now int64) []Edition {
	l.dropLapsed(now)
	inForce := l.current()
	inForce.Lapses = l.Rested(now)
	return append([]Edition{inForce}, l.editions...)
}

// Restore makes l the key that had these Editions.
func (l *Line) Restore(editions []Edition, pausedUntil int64) {
	first := editions[0]
	l.Resume(first.Rule, model.Rested, first.State, first.Era)
	l.since, l.pausedUntil = first.Since, pausedUntil
	l.editions = append(l.editions, editions[1:]...)
}

// PausedUntil returns the end of the last pause.
func (l *Line) PausedUntil() int64 { return l.pausedUntil }

// DueBehind returns the soonest, not before from, that a call for n permits can pass
// behind others.
func (l *Line) DueBehind(ahead Demand, n, from int64) int64 {
	return l.Rule.DueBehind(&l.State, ahead.Permits, ahead.Calls, n, l.earliest(from))
}

// Serve charges a call that has waited since from and is due by now. It returns when it was.
func (l *Line) Serve(n, from, now int64) (due int64) {
	from = l.earliest(from)
	due = l.Rule.Due(&l.State, n, from)
	l.charge(n, from, due, now)
	return due
}

// Lease charges permits that may be spent as late as until, if they are due by now.
func (l *Line) Lease(permits, from, now, until int64) bool {
	leased := now >= l.pausedUntil && l.Rule.Lease(&l.State, permits, 1, l.earliest(from), now, until)
	if leased {
		l.chargeEditions(permits, now)
	}
	return leased
}
