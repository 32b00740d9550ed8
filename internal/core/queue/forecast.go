package queue

import "github.com/pace/pace/internal/core/model"

// A forecast must know the state that the waiters will leave behind. For an
// additive rule their sum gives it. Otherwise it takes a walk along the line,
// whose result is kept as a plan until something disturbs it.
//
// A walk after each of many cancellations would take quadratic time, so walks
// are paid from an allowance of steps. Only when a long line is disturbed over
// and over does that run out; forecasts then use the last plan, and a waiter
// that has become late learns so at its deadline rather than at once. Grants
// never depend on the plan.
const (
	fullAllowance = 1 << 20
	stepsPerCall  = 128
	nanosPerStep  = 1000
)

type plan struct {
	state   model.State // after every waiter is served
	lastDue int64
	made    bool
	stale   bool

	allowance int64
	toppedUp  int64
}

func newPlan(now int64) plan { return plan{stale: true, allowance: fullAllowance, toppedUp: now} }

// afford reports whether a walk past the given waiters may be made, and pays for it.
func (p *plan) afford(waiters int, now int64) bool {
	steps := int64(waiters)
	p.allowance = min(p.allowance+stepsPerCall+(now-p.toppedUp)/nanosPerStep, max(fullAllowance, steps))
	p.toppedUp = now
	if p.made && p.allowance < steps {
		return false
	}
	p.allowance -= steps
	return true
}

func (p *plan) add(rule *model.Rule, n, due, from int64) {
	p.lastDue = max(p.lastDue, due)
	rule.Serve(&p.state, n, from, due, p.lastDue)
}

func (l *Line) earliest(now int64) int64 { return max(now, l.pausedUntil) }

// Forecast returns when a new call for n permits would be served. It may end
// the waits of callers that have become late, and so return now.
func (l *Line) Forecast(n, now int64) int64 {
	if b := l.backlog; b != nil && b.plan.stale {
		if _, sums := l.sum(); !sums && b.plan.afford(b.count, now) {
			l.review(now)
		}
	}
	return l.behindPlan(n, now)
}

// sum returns the permits that the waiters want, if that says all about them.
func (l *Line) sum() (int64, bool) {
	permits, fits := l.backlog.permits.Int64()
	return permits, fits && l.Rule.Additive()
}

// behindPlan is Forecast from what is already known.
func (l *Line) behindPlan(n, now int64) int64 {
	b, from := l.backlog, l.earliest(now)
	if b == nil {
		return l.Rule.Due(&l.State, n, from)
	}
	if permits, sums := l.sum(); sums {
		return l.Rule.DueBehind(&l.State, permits, int64(b.calls), n, from)
	}
	if !b.plan.made {
		return b.firstDue
	}
	return max(b.firstDue, b.plan.lastDue, l.Rule.Due(&b.plan.state, n, from))
}

// review makes a new plan, and turns away the waiters that it cannot serve.
func (l *Line) review(now int64) {
	b := l.backlog
	if b == nil {
		return
	}
	from, plan := l.earliest(now), &b.plan
	plan.state.CopyFrom(&l.State)
	plan.lastDue = from
	var late []*Waiter
	for next := b.first; next != nil; {
		w := next
		next = w.next
		if w.Permits > l.Rule.Largest {
			b.remove(w)
			w.finish(TooLarge)
			continue
		}
		due := l.Rule.Due(&plan.state, w.Permits, from)
		if max(due, plan.lastDue) > max(w.Deadline, now) {
			b.remove(w)
			late = append(late, w)
			continue
		}
		plan.add(l.Rule, w.Permits, due, from)
	}
	plan.made, plan.stale, b.firstDue = true, false, now
	l.serve(now)
	// A retry would go behind those who stay, so this comes last.
	for _, w := range late {
		l.refuse(w, l.behindPlan(w.Permits, now), now)
	}
}
