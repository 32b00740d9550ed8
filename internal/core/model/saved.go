package model

import (
	"math/big"
	"slices"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

// SavedPart is the state of one limiting part in plain values. State files
// hold it by its field names, so those are fixed.
type SavedPart struct {
	PerNano           int64 // the ticks in a nanosecond, in case a later release picks others
	PaidUntil, Warmth *big.Int

	Since          int64
	Times, Permits []int64
}

// Save returns the parts of s, in the order of r's.
func (r *Rule) Save(s *State) []SavedPart {
	saved := make([]SavedPart, len(r.parts))
	for i := range saved {
		state := s.part(i)
		saved[i] = SavedPart{
			PerNano: r.parts[i].meter.perNano, PaidUntil: state.level.paidUntil.Big(), Warmth: state.level.warmth.Big(),
			Since: state.log.since,
		}
		for _, e := range state.log.live() {
			saved[i].Times, saved[i].Permits = append(saved[i].Times, e.time), append(saved[i].Permits, e.permits)
		}
	}
	return saved
}

// Restore makes s the state that Save returned, and reports whether it fits r.
func (r *Rule) Restore(s *State, saved []SavedPart) bool {
	if len(saved) != len(r.parts) {
		return false
	}
	r.Begin(s, Fresh, 0)
	for i, from := range saved {
		if from.PerNano < 1 || from.PaidUntil == nil || from.Warmth == nil || from.Warmth.Sign() < 0 ||
			len(from.Times) != len(from.Permits) || !slices.IsSorted(from.Times) {
			return false
		}
		state, meter := s.part(i), &r.parts[i].meter
		inTicks := func(x *big.Int) wide.Int { return wide.FromBig(x).Scale(meter.time(1), wide.From(from.PerNano)) }
		state.level = level{paidUntil: inTicks(from.PaidUntil), warmth: wide.Min(inTicks(from.Warmth), meter.ramp.warm)}
		state.log.since = from.Since
		for j, permits := range from.Permits {
			if permits < 0 {
				return false
			}
			state.log.entries = append(state.log.entries, entry{from.Times[j], permits})
			state.log.used = state.log.used.Add(wide.From(permits))
		}
	}
	return true
}

// Dropped returns the limiting parts of From that no part of To continues.
func (c *Change) Dropped() (dropped []spec.Part) {
	for i, p := range c.From.parts {
		if !slices.Contains(c.origins, i) {
			dropped = append(dropped, p.Part)
		}
	}
	return dropped
}
