package queue

import "github.com/pace/pace/internal/core/model"

// Advance serves, in order, the waiters that are due by now.
func (l *Line) Advance(now int64) {
	if l.backlog != nil {
		l.serve(now)
	}
}

func (l *Line) serve(now int64) {
	b := l.backlog
	// Waiters are charged as of their due time, but a process that has stalled
	// must not wake into a flood.
	from := max(b.checked, l.pausedUntil, now-model.Lateness)
	b.checked = now
	for now >= b.firstDue {
		w := b.first
		if w == nil {
			l.backlog = nil
			return
		}
		due := l.Rule.Due(&l.State, w.Permits, from)
		if due > now {
			b.firstDue = due
			w.wakeAt(due, now)
			return
		}
		b.remove(w)
		if w.Caller.Gone() {
			b.plan.stale = true
			w.finish(Abandoned)
			continue
		}
		l.Rule.Serve(&l.State, w.Permits, from, due, now)
		b.plan.stale = b.plan.stale || due < now
		w.Receipt, w.Room, w.Piece = l.Receipt(w.Permits, now), l.Rule.Room(&l.State, now), l.Rule.Piece
		if b.first != nil {
			w.Room.Remaining = 0 // what is left belongs to those behind
		}
		w.finish(Granted)
	}
}

// Join puts w last in line, after Try has failed for it.
func (l *Line) Join(w *Waiter, now int64) {
	if l.backlog == nil {
		l.backlog = &backlog{checked: now, firstDue: now, plan: newPlan(now)}
	}
	b := l.backlog
	b.push(w)
	if b.plan.made {
		b.plan.add(l.Rule, w.Permits, l.Rule.Due(&b.plan.state, w.Permits, l.earliest(now)), l.earliest(now))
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
	gone := w.Caller.Gone()
	if !gone && now < w.Deadline {
		return
	}
	l.backlog.remove(w)
	l.disturb(now)
	if gone {
		w.finish(Abandoned)
	} else {
		l.refuse(w, l.Forecast(w.Permits, now), now)
	}
}

func (l *Line) refuse(w *Waiter, due, now int64) {
	w.RetryAfter, w.Room = model.Until(due, now), l.Room(now)
	w.finish(Late)
}

// disturb follows a change that may have moved the waiters' times.
func (l *Line) disturb(now int64) {
	if b := l.backlog; b != nil {
		b.plan.stale, b.firstDue = true, now
		l.serve(now)
	}
}

// delay follows a change that may have pushed waiters past their deadlines.
func (l *Line) delay(now int64) {
	l.disturb(now)
	if b := l.backlog; b != nil && b.bounded > 0 && b.plan.afford(b.count, now) {
		l.review(now)
	}
}
