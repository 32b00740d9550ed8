package model

import (
	"math"
	"math/big"
	"slices"

	"github.com/pace/pace/internal/core/wide"
)

// SavedPart is the state of one limiting part in plain values. State files
// hold it by its field names, so those are fixed.
type SavedPart struct {
	// A meter's.
	PerNano           int64 // the ticks in a nanosecond, in case a later release picks others
	PaidUntil, Warmth *big.Int

	// A window's, or with one entry a calendar's.
	Since          int64
	Times, Permits []int64
	Owed           int64
	End            int64 // of the calendar's period
}

// Save returns the parts of s, in the order of r's.
func (r *Rule) Save(s *State) []SavedPart {
	saved := make([]SavedPart, len(r.parts))
	for i := range saved {
		saved[i] = r.parts[i].save(*s)
	}
	return saved
}

// Restore makes s the state that Save returned, and reports whether it fits r.
func (r *Rule) Restore(s *State, saved []SavedPart) (ok bool) {
	r.Begin(s, Fresh, 0)
	ok = len(saved) == len(r.parts)
	for i := 0; ok && i < len(saved); i++ {
		*s, ok = r.parts[i].restore(*s, &saved[i])
	}
	return ok
}

func (m *meter) save(s State) SavedPart {
	l := m.level(s)
	return SavedPart{PerNano: m.perNano, PaidUntil: l.paidUntil.Big(), Warmth: l.warmth.Big()}
}

func (m *meter) restore(s State, saved *SavedPart) (State, bool) {
	if saved.PerNano < 1 || saved.PaidUntil == nil || saved.Warmth == nil || saved.Warmth.Sign() < 0 {
		return s, false
	}
	inTicks := func(x *big.Int) wide.Int { return wide.FromBig(x).Scale(m.time(1), wide.From(saved.PerNano)) }
	l := level{paidUntil: inTicks(saved.PaidUntil)}
	if m.ramp != nil {
		l.warmth = wide.Min(inTicks(saved.Warmth), m.ramp.warm)
	}
	m.setLevel(s, l)
	return s, true
}

func (p *SavedPart) validCounts() bool {
	return len(p.Times) == len(p.Permits) && slices.IsSorted(p.Times) && p.Owed >= 0 &&
		!slices.ContainsFunc(p.Permits, func(n int64) bool { return n < 0 })
}

func (w *window) save(s State) SavedPart {
	l := w.log(s)
	saved := SavedPart{Since: l.since, Owed: l.owed(), Times: make([]int64, l.count), Permits: make([]int64, l.count)}
	for i := range saved.Times {
		saved.Times[i], saved.Permits[i] = l.time(i), l.permits(i)
	}
	return saved
}

func (w *window) restore(s State, saved *SavedPart) (State, bool) {
	if !saved.validCounts() || len(saved.Times) == 0 {
		return s, saved.validCounts() && saved.Owed == 0
	}
	// The newest entry was made no more than Lateness before its time. Those that had
	// expired by then were already gone, or a longer period has since dropped them.
	made := max(saved.Times[len(saved.Times)-1], math.MinInt64+Lateness) - Lateness
	h, total := history{since: saved.Since}, int64(0)
	for i, time := range saved.Times {
		if permits := min(saved.Permits[i], math.MaxInt64-total); permits > 0 && time >= w.horizon(made)-1 {
			h.grants, total = append(h.grants, entry{time, permits}), total+permits
		}
	}
	s = w.inherit(s, h, made)
	if len(h.grants) > 0 {
		s.head(w.at).since = min(max(saved.Since, w.horizon(made)-1), h.grants[0].time)
	}
	return w.owe(s, min(saved.Owed, math.MaxInt64-total)), saved.Owed == 0 || total >= w.quota
}

func (c *calendar) save(s State) SavedPart {
	t := c.tally(s)
	return SavedPart{Since: t.first, Times: []int64{t.last}, Permits: []int64{t.used}, Owed: t.owed, End: t.end}
}

func (c *calendar) restore(s State, saved *SavedPart) (State, bool) {
	if !saved.validCounts() || len(saved.Times) != 1 || saved.Since > saved.Times[0] {
		return s, false
	}
	*c.tally(s) = tally{end: saved.End, used: saved.Permits[0], owed: saved.Owed, first: saved.Since, last: saved.Times[0]}
	return s, true
}
