package queue

import (
	"slices"

	"github.com/pace/pace/internal/core/model"
)

// Settle corrects a grant to its actual cost. If cancel, actual is zero and
// the call itself is given back too.
func (l *Line) Settle(grant Receipt, actual int64, cancel bool, now int64) {
	l.dropLapsed(now)
	current := l.current()
	// If no edition made the grant, its charges were wiped, or have been forgotten.
	known := grant.Era == l.Era || slices.ContainsFunc(l.editions, func(e Edition) bool { return e.Era == grant.Era })
	overrun := actual - grant.Permits
	if !known {
		if overrun <= 0 {
			return
		}
		grant.Era = l.Era
	}
	asOf := now
	if l.Rule.Additive() && l.editions == nil {
		asOf -= l.overslept.credit(now) // bringing a meter up to now would spill the credit
	}
	current.settle(&grant, overrun, cancel, asOf)
	l.State, l.since = current.State, current.Since
	for i := range l.editions {
		e := &l.editions[i]
		if e.settle(&grant, overrun, cancel, now); overrun > 0 && e.Era == grant.Era {
			e.Lapses = max(e.Lapses, e.Rule.Rested(&e.State, now))
		}
	}
	if overrun > 0 {
		l.delay(now)
	} else {
		l.disturb(now)
	}
}

// settle charges an overrun, or refunds a negative one.
func (e *Edition) settle(grant *Receipt, overrun int64, cancel bool, now int64) {
	switch own := grant.Era == e.Era; {
	case overrun > 0 && own:
		e.Rule.Overrun(&e.State, overrun, now)
	case overrun > 0:
		e.guest(overrun, 0, now)
	case overrun == 0:
	case own:
		e.Rule.Refund(&e.State, grant.Receipt, -overrun, cancel, now)
	case grant.Time > e.Since:
		// The lacks in the receipt are those of the limit that made the grant.
		e.Rule.Refund(&e.State, model.Receipt{Permits: grant.Permits, Time: grant.Time, Lasts: grant.Lasts}, -overrun, cancel, now)
	}
}
