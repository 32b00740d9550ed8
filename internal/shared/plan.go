package shared

import (
	"errors"
	"sync"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

const (
	// maxListed bounds each kind of step in a visit, which keeps the store's work on
	// it to about a millisecond. The rest go in the next.
	maxListed = 128
	// maxScanned bounds those that cost the store nothing, as they repeat the one before.
	maxScanned = 4096
)

var spareVisits = sync.Pool{New: func() any { return new(Visit) }}

// recycle follows a visit that was answered. One that failed may still be in a store's hands.
func (v *Visit) recycle() {
	clear(v.Steps)
	*v = Visit{Steps: v.Steps[:0]}
	spareVisits.Put(v)
}

// plan makes the next visit of all that has come up since the last.
func (l *line) plan(now int64) *Visit {
	v := spareVisits.Get().(*Visit)
	l.underway, l.wanted = true, false
	v.Limit = l.chooseLimit()
	v.Key, v.Places, v.line, v.view, v.began = l.key, l.places, l, l.view, now
	if l.lease != nil {
		l.countLeaseUse(unpack(l.lease.left.Load()), now)
	}

	l.changes = l.listErrands(v, l.changes)
	l.listStamped(v, now)
	l.listNewcomers(v, now)
	asked := len(v.Steps)
	l.questions = l.listErrands(v, l.questions)

	if l.stamped.First() == nil {
		l.progress = now
	}
	v.Gap, v.Advance = l.gap(l.client.ticketed.Load(), now), l.advance()
	if l.use.wantsLease && len(v.Steps) == asked && v.Limit == l.view.limit.Load() && !l.client.CountsPlaces {
		v.Lease = l.use.demand(l.roundTrip)
	}
	l.use.wantsLease, l.leaseUnwanted = false, false
	l.returning, l.returned = nil, queue.Demand{}
	return v
}

// chooseLimit picks the limit of the next visit, for the call that has been longest
// at the front. Calls under other limits take later visits.
func (l *line) chooseLimit() *Limit {
	since := int64(model.Never)
	if first := l.newcomers.First(); first != nil {
		l.view, since = waiterOf(first).key.View, waiterOf(first).arrived
	}
	for _, errands := range [][]*errand{l.changes, l.questions} {
		if len(errands) > 0 && errands[0].view != nil && errands[0].arrived < since {
			l.view, since = errands[0].view, errands[0].arrived
		}
	}
	limit := l.view.limit.Load()
	if l.limit != nil && l.limit != limit {
		l.returnLease()
		// The move to another limit may void refunds, so the lease goes back first.
		if leased := l.returning; leased == l.limit && l.stamped.First() == nil {
			l.wanted = true
			return leased
		}
		if l.review = true; limit.Rule.Largest < l.limit.Rule.Largest {
			l.dropTooLarge(limit)
		}
	}
	l.limit = limit
	return limit
}

// listErrands moves the first of some errands into the visit, and returns the rest.
func (l *line) listErrands(v *Visit, errands []*errand) []*errand {
	first := len(v.Steps)
	for i, e := range errands {
		switch listed := v.Steps[first:]; {
		case e.needless():
		case len(listed) >= maxListed || i >= maxScanned || e.view != nil && e.view.limit.Load() != v.Limit:
			l.wanted = true
			return errands[i:]
		case e.Verb == 0 || len(listed) > 0 && listed[len(listed)-1].absorb(&e.Step):
			v.riders = append(v.riders, e)
		default:
			v.Steps = append(v.Steps, e.Step)
			v.Steps[len(v.Steps)-1].errand = e
		}
	}
	return nil
}

// absorb adds a correction to s if both are alike and of one lease or visit, whose
// grants can come far faster than visits could list their corrections.
func (s *Step) absorb(next *Step) bool {
	alike := s.Verb == next.Verb && (s.Verb == Refund || s.Verb == Overrun) && s.Receipt == next.Receipt && (s.Calls > 0) == (next.Calls > 0)
	if alike {
		s.Demand = s.Plus(next.Demand)
	}
	return alike
}

// listStamped lists about as many waiters as the store may serve, and sums up the
// rest. Only after a change does it ask which of them have become late.
func (l *line) listStamped(v *Visit, now int64) {
	v.reviewed = l.review || len(l.overdue) > 0
	v.overdue, l.overdue, l.review = l.overdue, nil, false
	most := min(2*l.served+2, maxListed)
	if v.reviewed {
		most = maxListed
	}
	rest := l.stamped.Demand()
	for w := l.stamped.First(); w != nil && most > 0; w, most = w.Next(), most-1 {
		v.Steps = append(v.Steps, waiterOf(w).step(v.reviewed || w == l.stamped.First(), now))
		rest = rest.Minus(queue.DemandOf(w.Permits))
	}
	if rest.Waiters > 0 {
		rest.Permits = max(rest.Permits, rest.Calls) // their sum may have saturated
		v.Steps = append(v.Steps, Step{Verb: Behind, Demand: rest})
	}
	if last := l.stamped.Last(); last != nil {
		v.LastStamp = waiterOf(last).stamp
	}
}

// listNewcomers lists those under the visit's limit.
func (l *line) listNewcomers(v *Visit, now int64) {
	for next, listed, scanned := l.newcomers.First(), 0, 0; next != nil; scanned++ {
		if listed == maxListed || scanned == maxScanned {
			return
		}
		w := waiterOf(next)
		next = next.Next()
		switch step := w.step(true, now); {
		case w.key.View.limit.Load() != v.Limit:
		case w.Permits > v.Limit.Rule.Largest:
			l.fail(w, pace.ErrTooLarge)
		case l.client.Timeout > 0 && now-w.arrived >= int64(l.client.Timeout) && w.Deadline <= now:
			l.fail(w, l.client.Unanswered(errBehind))
		default:
			if len(v.Steps) == 0 || l.client.CountsPlaces || !step.Repeats(&v.Steps[len(v.Steps)-1]) {
				listed++
			}
			v.Steps = append(v.Steps, step)
		}
	}
}

var errBehind = errors.New("calls on one key come faster than it answers them")
