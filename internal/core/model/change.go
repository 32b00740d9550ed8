package model

import (
	"slices"

	"github.com/pace/pace/internal/core/spec"
)

// Change carries states from one rule to another.
type Change struct {
	From, To *Rule
	// Reshapes says that some part does not inherit the charges made so far,
	// and so must not be given their refunds.
	Reshapes bool

	origins []int // for each part of To, an index into From's parts, or one of:
}

const (
	fromNothing = -1 - iota
	fromInfinite
)

// NewChange pairs each part of to with the part of from that it continues.
func NewChange(from, to *Rule) *Change {
	c := &Change{From: from, To: to, origins: slices.Repeat([]int{fromNothing}, len(to.parts))}
	// The closest matches go first, so that parts may be reordered, added or dropped.
	for _, matches := range []func(a, b spec.Part) bool{
		func(a, b spec.Part) bool { return a == b },
		func(a, b spec.Part) bool { return sameKind(a, b) && a.Rate.Period == b.Rate.Period },
		sameKind,
	} {
		for i := range to.parts {
			for j := range from.parts {
				if c.origins[i] == fromNothing && !slices.Contains(c.origins, j) && matches(to.parts[i].Part, from.parts[j].Part) {
					c.origins[i] = j
				}
			}
		}
	}
	for i := range to.parts {
		if c.origins[i] != fromNothing {
			continue
		}
		c.Reshapes = true
		if slices.ContainsFunc(from.specs, func(old spec.Part) bool {
			return old.Kind == spec.Unlimited || old.Rate.Infinite() && sameKind(old, to.parts[i].Part)
		}) {
			c.origins[i] = fromInfinite
		}
	}
	return c
}

func sameKind(a, b spec.Part) bool { return a.Kind == b.Kind && a.PerCall == b.PerCall }

// Apply restates s, a state of From, as a state of To at now.
func (c *Change) Apply(s *State, start Start, now int64) {
	old := *s
	*s = State{}
	c.To.Begin(s, start, now)
	for i, origin := range c.origins {
		switch p, state := &c.To.parts[i], s.part(i); {
		case origin == fromNothing:
		case origin == fromInfinite && p.Kind == spec.WarmUp:
			state.level.warmth = p.meter.ramp.warm
		case origin == fromInfinite:
			state.level.paidUntil = p.meter.fullAt(now)
		case p.Kind == spec.Window:
			state.log = old.part(origin).log
			c.From.parts[origin].window.expire(&state.log, now)
		default:
			state.level = p.meter.adopt(&c.From.parts[origin].meter, old.part(origin).level, now)
		}
	}
}
