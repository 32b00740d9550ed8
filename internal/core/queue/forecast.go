package queue

import (
	"math"

	"github.com/pace/pace/internal/core/model"
)

// A forecast must know the state that the waiters will leave behind. Their sum
// gives it at once: exactly for an additive rule, and otherwise as a lower bound.
// A walk along the line gives it exactly for any rule, and finds the waiters that
// have become late. Its result is kept as a plan until something disturbs the line.
//
// To keep the cost of a call flat, each call pays for a fixed number of steps, and a
// walk is made only once it is paid for. Grants never depend on a walk.
const (
	// stepsPerCall take a few microseconds. A line no longer than this can always be walked.
	stepsPerCall = 128
	// mostSteps bounds the steps that are saved up, to some tens of milliseconds.
	mostSteps = 1 << 20
)

type plan struct {
	fresh   bool
	state   model.State // after every waiter is served
	lastDue int64
}

func (p *plan) add(rule *model.Rule, n, due, from int64) {
	p.lastDue = max(p.lastDue, due)
	rule.Serve(&p.state, n, from, due, p.lastDue)
}

func (b *backlog) earnSteps() { b.steps = min(b.steps+stepsPerCall, max(mostSteps, b.count)) }

// earliest returns the first time, from now on, that no pause forbids.
func (l *Line) earliest(now int64) int64 { return max(now, l.pausedUntil) }

// Forecast returns when the permits of a new call for n would be due. It may end
// the waits of callers that have become late, and so return now.
func (l *Line) Forecast(n, now int64) int64 {
	if b := l.backlog; b != nil && (b.someMayBeLate || !b.plan.fresh && !l.sums()) {
		l.reviewIfPaid(now)
	}
	return l.estimate(n, now)
}

// Hopeless reports whether a call that Try has failed, and whose Forecast is due,
// is sure to miss its deadline.
func (l *Line) Hopeless(due, deadline, now int64) bool {
	if b := l.backlog; b != nil && b.someMayBeLate {
		due = b.firstDue // the forecast counts waiters who may take nothing
	}
	return due > deadline || deadline <= now
}

// sums reports whether the sum of the waiters says all about them.
//
// It does for an additive rule. For single permits under a lone Window or Calendar
// it misses only how a long log rounds its times, which is not worth a long walk.
func (l *Line) sums() bool {
	b := l.backlog
	permits, fits := b.permits.Int64()
	return fits && (l.Rule.Additive() || b.count > stepsPerCall && permits == int64(b.calls) && len(l.Rule.Specs()) == 1)
}

// estimate is Forecast from what is already known.
func (l *Line) estimate(n, now int64) int64 {
	b, from := l.backlog, l.earliest(now)
	switch {
	case b == nil:
		return l.Rule.Due(&l.State, n, from)
	case b.plan.fresh && !l.sums():
		return max(b.firstDue, b.plan.lastDue, l.Rule.Due(&b.plan.state, n, from))
	}
	permits, fits := b.permits.Int64()
	if !fits {
		permits = math.MaxInt64
	}
	return max(b.firstDue, l.Rule.DueBehind(&l.State, permits, int64(b.calls), n, from))
}

// disturb follows a change that may have moved the waiters' times.
func (l *Line) disturb(now int64) {
	if b := l.backlog; b != nil {
		b.plan.fresh, b.firstDue = false, now
		l.serve(now)
	}
}

// delay follows a change that may have pushed waiters past their deadlines.
func (l *Line) delay(now int64) {
	if b := l.backlog; b != nil {
		b.fallBehind()
		b.firstDue = now
		if !b.someMayBeLate || !l.reviewIfPaid(now) {
			l.serve(now)
		}
	}
}

// fallBehind notes that the waiters may be served later than was forecast.
func (b *backlog) fallBehind() {
	b.plan.fresh, b.someMayBeLate = false, b.someMayBeLate || b.bounded > 0
}

// reviewIfPaid reports whether it has made a review.
func (l *Line) reviewIfPaid(now int64) bool {
	b := l.backlog
	if l.sums() && l.estimate(0, now) <= b.firstDeadline {
		b.someMayBeLate = false // even the last is served before any deadline
		return false
	}
	if b.earnSteps(); b.steps < b.count {
		return false
	}
	b.steps -= b.count
	l.review(now)
	return true
}

// review walks the line. It makes a new plan, and turns away the waiters that it
// cannot serve.
func (l *Line) review(now int64) {
	b := l.backlog
	if b == nil {
		return
	}
	from, plan := l.earliest(now), &b.plan
	plan.state.CopyFrom(&l.State)
	plan.lastDue, b.firstDeadline = from, model.Never
	var late []*Waiter
	for next := b.first; next != nil; {
		w := next
		next = w.next
		if w.Permits > l.Rule.Largest {
			b.end(w, TooLarge)
			continue
		}
		due := l.Rule.Due(&plan.state, w.Permits, from)
		if max(due, plan.lastDue) > max(w.Deadline, now) {
			b.remove(w)
			late = append(late, w)
			continue
		}
		plan.add(l.Rule, w.Permits, due, from)
		b.firstDeadline = min(b.firstDeadline, w.Deadline)
	}
	plan.fresh, b.someMayBeLate, b.firstDue = true, false, now
	l.serve(now)
	l.refuseAll(late, now)
}
