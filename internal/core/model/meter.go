package model

import (
	"math"
	"time"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

// meter is the arithmetic of Smooth, WarmUp and Bucket.
//
// Guava remembers when the next permit is free and how many are stored. Only
// one of the two is ever of interest, so one number holds both: paidUntil, the
// time at which the balance is zero. In the future it is debt; in the past it
// is stored permits, which stop growing at the capacity.
//
//	   now-capacity      paidUntil        now
//	--------|----------------|=============|-------->  stored
//	--------|------------------------------|#####|-->  in debt
//	                                      now  paidUntil
//
// The kinds differ only in when a call passes (Bucket needs its permits stored,
// the others need no debt) and in what it costs (WarmUp adds a surcharge).
// All quantities but times given as int64 are in ticks.
type meter struct {
	perPermit, perNano int64
	capacity           wide.Int
	payFirst           bool
	ramp               ramp
}

// level is the state of a meter.
type level struct {
	paidUntil wide.Int
	warmth    wide.Int // zero is cold
}

func newMeter(p spec.Part) meter {
	m := meter{payFirst: p.Kind == spec.Bucket}
	m.perPermit, m.perNano = ticks(p.Rate)
	switch {
	case p.HasBurst:
		m.capacity = m.price(p.Burst)
	case p.Kind == spec.Smooth:
		m.capacity = m.time(int64(time.Second))
	default:
		m.capacity = m.price(m.permitsIn(Lateness))
	}
	if p.Kind == spec.WarmUp {
		m.ramp = newRamp(m.time(int64(p.WarmUp)), p.ColdFactor)
	}
	return m
}

func (m *meter) time(nanos int64) wide.Int { return wide.Mul(nanos, m.perNano) }

// price is what n permits cost at the stable rate.
func (m *meter) price(n int64) wide.Int { return wide.Mul(n, m.perPermit) }

func (m *meter) permitsIn(nanos int64) int64 { return m.time(nanos).Div(m.perPermit) }

// fullAt is the paidUntil of a meter that is just full at now.
func (m *meter) fullAt(now int64) wide.Int { return m.time(now).Sub(m.capacity) }

// shortfall is how much is missing at now for n permits to pass.
func (m *meter) shortfall(l *level, n, now int64) wide.Int {
	missing := l.paidUntil.Sub(m.time(now))
	if m.payFirst {
		return missing.Add(m.price(n))
	}
	return missing
}

func (m *meter) due(l *level, n, from int64) int64 {
	if missing := m.shortfall(l, n, from); missing.Positive() {
		return After(from, missing.DivUp(m.perNano))
	}
	return from
}

// catchUp forgets idle time beyond the capacity, which cools a WarmUp instead.
func (m *meter) catchUp(l *level, now int64) {
	if full := m.fullAt(now); l.paidUntil.Less(full) {
		if !l.warmth.Zero() {
			l.warmth = m.ramp.cooled(l.warmth, full.Sub(l.paidUntil))
		}
		l.paidUntil = full
	}
}

func (m *meter) charge(l *level, n, now int64) {
	m.catchUp(l, now)
	cost := m.price(n)
	if !m.ramp.warm.Zero() {
		warmer := wide.Min(l.warmth.Add(cost), m.ramp.warm)
		cost = cost.Add(m.ramp.surcharge(l.warmth, warmer))
		l.warmth = warmer
	}
	l.paidUntil = wide.Min(l.paidUntil.Add(cost), wide.Ceiling)
}

// refund undoes a charge: work that never happened warmed nothing either.
func (m *meter) refund(l *level, n, now int64) {
	m.catchUp(l, now)
	colder := wide.Max(l.warmth.Sub(m.price(n)), wide.Int{})
	credit := m.price(n).Add(m.ramp.surcharge(colder, l.warmth))
	l.warmth = colder
	l.paidUntil = l.paidUntil.Sub(wide.Min(credit, l.paidUntil.Sub(m.fullAt(now))))
}

// remaining returns how many calls for one permit would pass at now, and the
// time until one more would, or 0 if no more ever will.
func (m *meter) remaining(l level, now int64) (calls, refill int64) {
	m.catchUp(&l, now)
	stored, triangle := m.time(now).Sub(l.paidUntil), m.ramp.triangleBeyond(l.warmth)
	cost := func(n int64) wide.Int {
		price := m.price(n)
		return price.Add(triangle).Sub(m.ramp.triangleBeyond(l.warmth.Add(price)))
	}
	var needed wide.Int // for one more call
	switch {
	case m.payFirst:
		calls = min(wide.Max(stored, wide.Int{}).Div(m.perPermit), math.MaxInt64-1)
		needed = m.price(calls + 1)
	case !stored.Negative():
		// One more than is stored passes, and pays later.
		calls = min(m.ramp.buys(l.warmth, triangle, stored).Div(m.perPermit), math.MaxInt64-2) + 1
		if needed = cost(calls); !triangle.Zero() { // where buys has rounded
			if !stored.Less(needed) {
				calls, needed = calls+1, cost(calls+1)
			} else if fewer := cost(calls - 1); stored.Less(fewer) {
				calls, needed = calls-1, fewer
			}
		}
	}
	if m.capacity.Less(needed) || needed.Less(stored) {
		return calls, 0
	}
	return calls, needed.Sub(stored).DivUp(m.perNano)
}

func (m *meter) load(l level, now int64) float64 {
	m.catchUp(&l, now)
	load := l.paidUntil.Sub(m.fullAt(now)).Float() / (m.capacity.Float() + float64(m.perPermit))
	if !l.warmth.Zero() {
		load += l.warmth.Float() / m.ramp.warm.Float()
	}
	return load
}

// adopt restates a level of the meter old in m's terms. It rounds against the
// caller, by less than a tick.
func (m *meter) adopt(old *meter, l level, now int64) level {
	old.catchUp(&l, now)
	var adopted level
	if !l.warmth.Zero() {
		adopted.warmth = l.warmth.Scale(m.ramp.warm, old.ramp.warm)
	}
	balance := old.time(now).Sub(l.paidUntil)
	if balance.Positive() && !m.payFirst {
		balance = balance.Scale(m.capacity, old.capacity) // as full as before
	} else {
		balance = wide.Min(balance.Scale(m.price(1), old.price(1)), m.capacity) // as many permits
	}
	adopted.paidUntil = wide.Min(m.time(now).Sub(balance), wide.Ceiling)
	return adopted
}
