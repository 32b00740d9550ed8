package queue

import "github.com/pace/pace/internal/core/model"

// Advance serves, in order, the waiters that are due by now.
func (l *Line) Advance(now int64) {
	if l.backlog != nil {
		l.serve(now)
	}
}

// serve ends the waits at the front of the line that can be ended, and sets the alarm
// of the first waiter who is left.
func (l *Line) serve(now int64) {
	b := l.backlog
	// Waiters are charged as of their due time, but a process that has stalled
	// must not wake into a flood.
	from := max(b.checked, l.pausedUntil, now-model.Lateness)
	if b.firstDue < now-model.Lateness {
		b.fallBehind()
	}
	timePassed := now > b.checked
	b.checked = now
	var late []*Waiter
	waiters := b.count
	turn := from // a waiter's turn is no sooner than that of the one before
	for wantsPlace := false; !wantsPlace && now >= b.firstDue && b.first != nil; {
		w := b.first
		if w.Permits > l.Rule.Largest {
			b.end(w, TooLarge)
			continue
		}
		switch due := l.Rule.Due(&l.State, w.Permits, from); {
		case due > max(now, w.Deadline):
			b.remove(w)
			b.plan.fresh, late = false, append(late, w)
		case due > now:
			b.firstDue = due // which ends the loop
			w.wakeAt(due, now)
		case l.Full():
			wantsPlace = true
			if timePassed {
				b.fallBehind() // forecasts take no account of places
			}
			w.wakeAt(model.Never, now) // Release will serve it
		case w.Caller.Gone():
			b.end(w, Abandoned)
		default:
			turn = max(turn, due)
			l.overslept = overslept{by: now - turn, lapses: now + model.Lateness}
			w.Among = waiters
			l.grant(w, from, due, now)
		}
	}
	if b.first == nil {
		l.backlog = nil
	}
	l.refuseAll(late, now)
}

// grant serves the first waiter, who has waited since from and was due at due.
func (l *Line) grant(w *Waiter, from, due, now int64) {
	b := l.backlog
	b.remove(w)
	l.charge(w.Permits, from, due, now)
	if due < now {
		b.plan.fresh = false // a Window counts it later than the plan did
	}
	if w.Occupies {
		l.Occupy()
	}
	w.Receipt, w.Room, w.Piece = l.Receipt(w.Permits, now), l.Rule.Room(&l.State, now), l.Rule.Piece
	if b.first != nil {
		w.Room.Remaining = 0 // what is left belongs to those behind
	}
	w.finish(Granted)
}

// Join puts w last in line, after Try has failed for it.
func (l *Line) Join(w *Waiter, now int64) {
	if l.backlog == nil {
		l.backlog = &backlog{checked: now, firstDue: now, firstDeadline: model.Never}
	}
	b, from := l.backlog, l.earliest(now)
	b.push(w)
	b.earnSteps()
	b.firstDeadline = min(b.firstDeadline, w.Deadline)
	if b.plan.fresh {
		b.plan.add(l.Rule, w.Permits, l.Rule.Due(&b.plan.state, w.Permits, from), from)
	} else if w.Deadline != model.Never && w != b.first && !l.sums() {
		b.someMayBeLate = true // it was let in on a lower bound
	}
	w.alarm = model.Never
	if w == b.first {
		l.serve(now)
	} else {
		w.wakeAt(model.Never, now)
	}
}

// Wake ends w's wait if its caller has gone or its time is up.
func (l *Line) Wake(w *Waiter, now int64) {
	if w.Outcome != Waiting {
		return
	}
	gone, late := w.Caller.Gone(), now >= w.Deadline
	if !gone && !late {
		return
	}
	l.backlog.remove(w)
	l.disturb(now)
	// A wait for a place runs to the context's deadline, and must still say why it failed.
	if !gone || late && l.Full() {
		l.refuse(w, l.Forecast(w.Permits, now), now)
	} else {
		w.finish(Abandoned)
	}
}

// refuseAll comes after the others are served, as a retry would go behind those who stay.
func (l *Line) refuseAll(late []*Waiter, now int64) {
	for _, w := range late {
		l.refuse(w, l.estimate(w.Permits, now), now)
	}
}

func (l *Line) refuse(w *Waiter, due, now int64) {
	w.RetryAfter, w.Room, w.NoPlace = l.RetryAfter(due, now), l.Room(now), l.Full()
	w.finish(Late)
}
