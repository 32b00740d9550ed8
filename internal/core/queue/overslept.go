package queue

// overslept is the time by which the last waiter woke late.
//
// A timer may be a millisecond late, which at 30,000 a second is thirty permits.
// The caller was not idle then, but a small burst cannot store them. So
// the calls that follow are judged as if they had come that much earlier, until they
// have caught up. It lapses after model.Lateness, so that an idle line is like a new one.
type overslept struct{ by, lapses int64 }

// credit returns how much earlier than now a call may be judged.
func (o overslept) credit(now int64) int64 {
	if now >= o.lapses {
		return 0
	}
	return o.by
}

// tryWithCredit is Try for a line that nothing holds.
func (l *Line) tryWithCredit(n, credit, now int64) bool {
	if n > l.Rule.Largest {
		return false
	}
	from := l.earliest(now - credit)
	due := l.Rule.Due(&l.State, n, from)
	if due > now {
		return false
	}
	l.charge(n, from, due, now)
	l.overslept.by = now - due
	return true
}
