package model

import (
	"math"
	"time"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

const (
	// WarmBurst is the most permits that a WarmUp stores by default once it is warm.
	// With fewer, one that sheds calls which come at random never warms.
	WarmBurst = 20
	// WarmStore bounds that in time. It is what Smooth stores.
	WarmStore = int64(time.Second)
	// guestDebt is the longest that another limit's large call holds up a Smooth or
	// WarmUp, unless one permit takes longer.
	guestDebt = int64(time.Minute)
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
	at                 int // of its words in a State
	perPermit, perNano int64
	capacity           wide.Int // for a WarmUp, when it is cold
	payFirst           bool
	ramp               *ramp // nil unless it is a WarmUp with a period
}

// level is the state of a meter. Only one with a ramp stores its warmth.
type level struct {
	paidUntil wide.Int
	warmth    wide.Int // zero is cold
}

func (m *meter) init(p *spec.Part) {
	m.payFirst = p.Kind == spec.Bucket
	m.perPermit, m.perNano = ticks(p.Rate)
	switch {
	case p.HasBurst:
		m.capacity = m.price(p.Burst)
	case p.Kind == spec.Smooth:
		m.capacity = m.time(int64(time.Second))
	default:
		m.capacity = m.price(m.permitsIn(Lateness))
	}
	if p.Kind == spec.WarmUp && p.WarmUp > 0 {
		if m.ramp = newRamp(m.time(int64(p.WarmUp)), p); !p.HasBurst {
			m.ramp.stores = wide.Min(m.time(WarmStore), m.price(WarmBurst))
		}
		m.learnLightUse()
	}
}

// lightUse is what one permit leaves of a WarmUp that had rested. Far below its rate
// that is how every call finds it, and the curve is more than half of a call's cost.
type lightUse struct {
	warmth, stored wide.Int
	rests          wide.Int // it has rested again once paidUntil is this far back
	calls, refill  int64    // its room
}

func (m *meter) learnLightUse() {
	l, light := m.charged(level{paidUntil: m.time(0).Sub(m.capacity)}, 1, 0), &m.ramp.light
	light.warmth, light.stored = l.warmth, m.time(0).Sub(l.paidUntil)
	light.rests = m.capacityAt(l.warmth).Add(l.warmth).Add(l.warmth) // cooling is at least a half
	light.calls, light.refill = m.roomAt(l, 0)
}

func (m *meter) words() int {
	if m.ramp == nil {
		return wideWords
	}
	return levelWords
}

func (m *meter) paidUntil(s State) *wide.Int { return s.wide(m.at) }

func (m *meter) level(s State) level {
	if m.ramp == nil {
		return level{paidUntil: *m.paidUntil(s)}
	}
	return *s.level(m.at)
}

func (m *meter) setLevel(s State, l level) {
	if m.ramp == nil {
		*m.paidUntil(s) = l.paidUntil
	} else {
		*s.level(m.at) = l
	}
}

func (m *meter) time(nanos int64) wide.Int { return wide.Mul(nanos, m.perNano) }

// price is what n permits cost at the stable rate.
func (m *meter) price(n int64) wide.Int { return wide.Mul(n, m.perPermit) }

func (m *meter) permitsIn(nanos int64) int64 { return m.time(nanos).Div(m.perPermit) }

// capacityAt is the most that is stored at a warmth. By default a WarmUp stores as
// much time as it has warmth, so a cold one never sends a burst.
func (m *meter) capacityAt(warmth wide.Int) wide.Int {
	if m.ramp == nil {
		return m.capacity
	}
	return wide.Max(m.capacity, wide.Min(warmth, m.ramp.stores))
}

// lack is how far the meter is from full at now.
func (m *meter) lack(s State, now int64) wide.Int {
	l := m.level(s)
	return wide.Max(l.paidUntil.Add(m.capacityAt(l.warmth)).Sub(m.time(now)), wide.Int{})
}

// after returns when so many ticks have passed since now.
func (m *meter) after(now int64, ticks wide.Int) int64 {
	if ticks.Positive() {
		return After(now, ticks.DivUp(m.perNano))
	}
	return now
}

// caughtUp forgets idle time beyond the capacity, which cools a WarmUp instead.
func (m *meter) caughtUp(l level, now int64) level {
	present := m.time(now)
	if l.warmth.Zero() {
		return level{paidUntil: wide.Max(l.paidUntil, present.Sub(m.capacity))}
	}
	if idle := present.Sub(l.paidUntil).Sub(m.capacityAt(l.warmth)); idle.Positive() {
		l.warmth = m.ramp.cooled(l.warmth, idle)
		l.paidUntil = present.Sub(m.capacityAt(l.warmth))
	}
	return l
}

// charged returns l after n permits were taken at now.
func (m *meter) charged(l level, n, now int64) level {
	l = m.caughtUp(l, now)
	cost := m.price(n)
	if m.ramp != nil {
		warmer := wide.Min(l.warmth.Add(cost), m.ramp.warm)
		cost = cost.Add(m.ramp.surcharge(l.warmth, warmer))
		l.warmth = warmer
	}
	l.paidUntil = wide.Min(l.paidUntil.Add(cost), wide.Ceiling)
	return l
}

// passesAt is the time at which n permits pass.
func (m *meter) passesAt(paidUntil wide.Int, n int64) wide.Int {
	if m.payFirst {
		return paidUntil.Add(m.price(n))
	}
	return paidUntil
}

func (m *meter) begin(s State, start Start, now int64) {
	if *m.paidUntil(s) = m.time(now); start == Rested || m.payFirst {
		*m.paidUntil(s) = m.time(now).Sub(m.capacity)
	}
}

func (m *meter) try(s State, n, now int64) (State, bool) {
	l, present := m.level(s), m.time(now)
	switch {
	case present.Less(m.passesAt(l.paidUntil, n)):
		return s, false
	case m.ramp != nil && n == 1 && l.warmth == m.ramp.light.warmth && m.ramp.light.rests.Less(present.Sub(l.paidUntil)):
		*m.paidUntil(s) = present.Sub(m.ramp.light.stored)
	default:
		m.setLevel(s, m.charged(l, n, now))
	}
	return s, true
}

func (m *meter) due(s State, ahead, n, from int64) int64 {
	paidUntil := *m.paidUntil(s)
	if ahead > 0 {
		paidUntil = m.charged(m.level(s), ahead, from).paidUntil
	}
	return m.after(from, m.passesAt(paidUntil, n).Sub(m.time(from)))
}

func (m *meter) charge(s State, c charge) State {
	before := m.level(s)
	l := m.charged(before, c.permits, c.now)
	if c.guest {
		// A guest empties a Bucket at most. Other meters owe for its last call only.
		most := m.time(c.now)
		if !m.payFirst {
			cost := l.paidUntil.Sub(m.caughtUp(before, c.now).paidUntil)
			most = most.Add(wide.Min(cost, wide.Max(m.time(guestDebt), m.price(1))))
		}
		l.paidUntil = wide.Min(l.paidUntil, wide.Max(before.paidUntil, most))
	}
	m.setLevel(s, l)
	return s
}

// refund undoes a charge: work that never happened warmed nothing either.
//
// Had nobody else called, the meter would by now have regained all that it lacked
// after the grant but for a rest. A larger refund would return permits twice.
func (m *meter) refund(s State, n int64, grant granted, now int64) State {
	lacked := wide.Max(wide.Round(min(grant.lacked*float64(m.perPermit), 0x1p126)), m.price(grant.permits))
	rest := wide.Max(lacked.Sub(m.time(max(now-grant.time, 0))), wide.Int{})
	l, credit := m.caughtUp(m.level(s), now), wide.Min(m.price(n), rest)
	if m.ramp != nil {
		colder := wide.Max(l.warmth.Sub(credit), wide.Int{})
		credit, l.warmth = wide.Min(credit.Add(m.ramp.surcharge(colder, l.warmth)), rest), colder
	}
	full := m.time(now).Sub(m.capacityAt(l.warmth))
	l.paidUntil = l.paidUntil.Sub(wide.Min(credit, l.paidUntil.Sub(full)))
	m.setLevel(s, l)
	return s
}

func (m *meter) room(s State, now int64) (calls, refill int64) {
	l := m.level(s)
	if m.ramp != nil && l.warmth == m.ramp.light.warmth && m.time(now).Sub(l.paidUntil) == m.ramp.light.stored {
		return m.ramp.light.calls, m.ramp.light.refill
	}
	return m.roomAt(l, now)
}

func (m *meter) roomAt(l level, now int64) (calls, refill int64) {
	l = m.caughtUp(l, now)
	stored := m.time(now).Sub(l.paidUntil)
	var needed wide.Int // for one more call
	switch {
	case m.payFirst:
		calls = min(wide.Max(stored, wide.Int{}).Div(m.perPermit), math.MaxInt64-1)
		needed = m.price(calls + 1)
	case stored.Negative():
	case m.ramp != nil && l.warmth.Less(m.ramp.length):
		calls, needed = m.coldRoom(l.warmth, stored)
	default:
		// One more than is stored passes, and pays later.
		calls = min(stored.Div(m.perPermit), math.MaxInt64-2) + 1
		needed = m.price(calls)
	}
	if m.capacityAt(l.warmth).Less(needed) || needed.Less(stored) {
		return calls, 0
	}
	return calls, needed.Sub(stored).DivUp(m.perNano)
}

// coldRoom returns the fewest permits that cost more than is stored, and their cost.
func (m *meter) coldRoom(warmth, stored wide.Int) (calls int64, cost wide.Int) {
	surcharges := m.ramp.beyond(warmth)
	costOf := func(n int64) wide.Int {
		price := m.price(n)
		return price.Add(surcharges).Sub(m.ramp.beyond(warmth.Add(price)))
	}
	calls = min(m.ramp.buys(warmth, surcharges, stored).Div(m.perPermit), math.MaxInt64-2) + 1
	// buys rounds, and so may be one out either way.
	if cost = costOf(calls); !stored.Less(cost) {
		return calls + 1, costOf(calls + 1)
	}
	if fewer := costOf(calls - 1); stored.Less(fewer) {
		return calls - 1, fewer
	}
	return calls, cost
}

func (m *meter) whole(s State, now int64) int64 { return m.after(now, m.lack(s, now)) }

// unrest is how long after now the meter is full and cold.
func (m *meter) unrest(s State, now int64) wide.Int {
	l := m.level(s)
	unrest := l.paidUntil.Add(m.capacityAt(l.warmth)).Sub(m.time(now))
	if !l.warmth.Zero() {
		unrest = wide.Min(unrest, wide.Ceiling).Add(m.ramp.coolsIn(l.warmth))
	}
	return wide.Max(unrest, wide.Int{})
}

func (m *meter) rested(s State, now int64) int64 { return m.after(now, m.unrest(s, now)) }

func (m *meter) forgiven(s State, now int64) float64 {
	return m.unrest(s, now).Float() / float64(m.perNano)
}

// adopt restates a level of the meter old as one of m. It rounds against the
// caller, by less than a tick.
func (m *meter) adopt(old *meter, l level, now int64) level {
	l = old.caughtUp(l, now)
	var adopted level
	if !l.warmth.Zero() && m.ramp != nil {
		adopted.warmth = l.warmth.Scale(m.ramp.warm, old.ramp.warm)
	}
	balance, capacity := old.time(now).Sub(l.paidUntil), m.capacityAt(adopted.warmth)
	switch {
	case balance.Positive() && !m.payFirst:
		balance = balance.Scale(capacity, old.capacityAt(l.warmth)) // as full as before
	case balance.Negative() && m.slowerThan(old):
		balance = balance.Scale(m.time(1), old.time(1)) // a debt that ends when it would have
	default:
		balance = wide.Min(balance.Scale(m.price(1), old.price(1)), capacity) // as many permits
	}
	adopted.paidUntil = wide.Min(m.time(now).Sub(balance), wide.Ceiling)
	return adopted
}

func (m *meter) slowerThan(other *meter) bool {
	return wide.Mul(other.perPermit, m.perNano).Less(wide.Mul(m.perPermit, other.perNano))
}

// beginWarm is begin for a meter whose rate was infinite: it is full, or warm.
func (m *meter) beginWarm(s State, p *spec.Part, now int64) {
	if p.Kind != spec.WarmUp {
		m.begin(s, Rested, now)
	} else if m.ramp != nil {
		s.level(m.at).warmth = m.ramp.warm
	}
}
