package shared

import (
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/model"
)

// conclude passes on the outcome of the visit that was under way.
func (l *line) conclude(v *Visit, err error) {
	l.shard.mu.Lock()
	defer l.unlock()
	l.underway = false
	if now := l.client.now(); err != nil {
		l.survive(v, err, now)
	} else {
		l.accept(v, now)
		v.recycle()
	}
}

func (l *line) accept(v *Visit, now int64) {
	l.served, l.failing = 0, false
	for i := range v.Steps {
		if step := &v.Steps[i]; step.Verdict == Granted && step.waiter != nil {
			l.served, l.progress = l.served+1, now
		}
	}
	l.reschedule(v, now) // needs served, and gives the verdicts their forecasts
	for i := range v.Steps {
		switch step := &v.Steps[i]; {
		case step.waiter != nil:
			l.decide(step, v, now)
		case step.errand != nil:
			step.errand.Step, step.errand.limit, step.errand.summary = *step, v.Limit, v.Summary
			step.errand.finish(nil)
		}
	}
	for _, e := range v.riders {
		e.finish(nil)
	}
	l.stampUnbounded(v)
	l.endOverdue(v)
	l.scheduleRenewal(v)
	l.takeLease(v, now)
}

// endOverdue deals with the overdue waiters who were too far back to be listed.
func (l *line) endOverdue(v *Visit) {
	for _, w := range v.overdue {
		if !w.waiting() || w.stamp == 0 {
			continue
		}
		if l.wanted = true; l.served > 0 && v.Summary.FirstWait == 0 {
			l.overdue = append(l.overdue, w) // all who were listed have passed, and so may it
		} else {
			l.refuse(w, 0, l.emptyRoom(), l.noPlace, w.cause)
		}
	}
}

// decide gives a waiter its verdict.
func (l *line) decide(step *Step, v *Visit, now int64) {
	w := step.waiter
	if w.waiting() && w.Gone() && step.Verdict == Granted {
		l.wake(w)
	}
	if !w.waiting() { // it left while the visit was under way
		l.giveBack(step)
		return
	}
	if step.Verdict == Granted || step.Verdict == Waits && w.stamp == 0 {
		l.forgetRefusal() // its wait has grown
	}
	switch step.Verdict {
	case Granted:
		if w.stamp != 0 && v.Summary.Waiters > 0 {
			step.Room.Remaining = 0 // what is left belongs to those behind
		}
		if w.stamp != 0 {
			w.among = l.served + model.Narrow(v.Summary.Waiters)
		}
		w.early = step.Wait
		l.grant(w, step.Receipt, step.Room, v.Limit, now)
	case Waits:
		// One who came after a call under another limit must also stand behind it, and asks again.
		if w.stamp != 0 || &w.Waiter == l.newcomers.First() {
			l.stamp(w, v.Summary.Stamp)
		}
	case Late:
		if w.stamp == 0 && len(l.changes) == 0 { // or it is out of date already
			l.rememberRefusal(v, step, now)
		} else if w.stamp != 0 && l.stamped.Demand().Waiters > maxListed {
			l.review, l.wanted = true, true // those who were not listed may be late too
		}
		l.refuse(w, step.Wait, step.Room, false, w.cause)
	case NoPlace:
		l.refuse(w, step.Wait, step.Room, true, w.cause)
	default:
		l.refuse(w, step.Wait, step.Room, false, bridge.ErrQueueFull)
	}
}

// stamp puts a newcomer on the ticket.
func (l *line) stamp(w *waiter, stamp int64) {
	if w.stamp == 0 {
		l.newcomers.Leave(&w.Waiter)
		l.stamped.Join(&w.Waiter)
		w.stamp, w.expected = stamp, l.lastDue
	}
	w.stamp = min(w.stamp, stamp) // a key that the store has lost starts its clock anew
}

// stampUnbounded puts on the ticket the newcomers that the store could only tell to wait,
// so that a crowd needs no visit for each few of them. The next tells of their sum.
func (l *line) stampUnbounded(v *Visit) {
	if !l.ticketed {
		return
	}
	for waiters := v.Summary.Waiters; waiters < l.client.MaxWaiters && l.newcomers.First() != nil; waiters++ {
		w := waiterOf(l.newcomers.First())
		if w.Deadline != model.Never || w.Permits > v.Limit.Rule.Largest {
			return
		}
		l.stamp(w, v.Summary.Stamp)
		l.forgetRefusal()
		l.view, l.wanted = w.key.View, true
	}
}

// giveBack undoes what the store did for a caller who has left. The next visit
// tells of the places and the waiters as they are.
func (l *line) giveBack(step *Step) {
	if step.Verdict == Granted && step.Permits > 0 {
		l.add(&errand{Step: refundOf(step.Demand, step.Receipt)})
	}
	l.wanted = l.wanted || step.Verdict == Granted || step.Verdict == Waits
}

// giveBackAll undoes a visit whose answers came after it had timed out.
func (v *Visit) giveBackAll() {
	if v.Probe() {
		return
	}
	l := v.line.client.lock(v.Key, v.view)
	defer l.unlock()
	for i := range v.Steps {
		if v.Steps[i].Verb.Asks() {
			l.giveBack(&v.Steps[i])
		}
	}
	if v.Summary.Lease.Calls > 0 {
		l.add(&errand{Step: refundOf(v.Summary.Lease, v.Summary.Receipt)})
	}
}
