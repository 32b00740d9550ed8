package model

import (
	"cmp"
	"slices"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

// Change carries states from one rule to another. The order in which either lists
// its parts makes no difference.
type Change struct {
	From, To *Rule
	// Reshapes says that some part does not inherit the charges made so far,
	// and so must not be given their refunds.
	Reshapes bool

	origins [spec.MaxParts]int8 // for each part of To, an index into From's parts, or one of:
}

const (
	fromNothing = -1 - iota
	fromInfinite
	fromCounters // the one that remembers the most, which depends on the state
)

// NewChange finds for each part of to the part of from that it continues.
func NewChange(from, to *Rule) *Change {
	c := &Change{From: from, To: to}
	c.match()
	return c
}

func (c *Change) match() {
	origins := c.origins[:len(c.To.parts)]
	for i := range origins {
		origins[i] = fromNothing
	}
	for range origins {
		if !c.pairClosest(origins) {
			break
		}
	}
	for i, origin := range origins {
		p := &c.To.parts[i]
		switch {
		case origin >= 0:
			// Receipts know a meter by its rank.
			c.Reshapes = c.Reshapes || p.rank != c.From.parts[origin].rank
		case slices.ContainsFunc(c.From.parts, p.countsLike):
			origins[i] = fromCounters
		default:
			c.Reshapes = true
			if p.meter != nil && slices.ContainsFunc(c.From.specs, func(old spec.Part) bool {
				return old.Kind == spec.Unlimited || old.Rate.Infinite() && sameKind(&old, p.spec)
			}) {
				origins[i] = fromInfinite
			}
		}
	}
}

// pairClosest pairs the two most alike of the parts that are still single.
func (c *Change) pairClosest(origins []int8) (found bool) {
	from, to, bestI, bestJ := c.From.parts, c.To.parts, 0, 0
	for i := range to {
		for j := range from {
			if origins[i] != fromNothing || !continues(to[i].spec, from[j].spec) || slices.Contains(origins, int8(j)) {
				continue
			}
			if !found || cmp.Or(
				cmp.Compare(distance(to[i].spec, from[j].spec), distance(to[bestI].spec, from[bestJ].spec)),
				compareParts(to[i].spec, to[bestI].spec), compareParts(from[j].spec, from[bestJ].spec),
			) < 0 {
				found, bestI, bestJ = true, i, j
			}
		}
	}
	if found {
		origins[bestI] = int8(bestJ)
	}
	return found
}

func sameKind(a, b *spec.Part) bool { return a.Kind == b.Kind && a.PerCall == b.PerCall }

// continues reports whether a can simply go on where b was. Counters must count the
// same span of time.
func continues(a, b *spec.Part) bool {
	return sameKind(a, b) && (!counts(a.Kind) || a.Rate.Period == b.Rate.Period && a.Zone == b.Zone)
}

// distance is 0 for equal parts, under 1 for those with one period, and otherwise
// more. Within that it grows with the ratio of their rates.
func distance(a, b *spec.Part) float64 {
	if *a == *b {
		return 0
	}
	x, y := min(interval(a), Never), min(interval(b), Never)
	ratio := max(x/y, y/x)
	if a.Rate.Period == b.Rate.Period {
		return 1 - 1/(1+ratio)
	}
	return 1 + ratio
}

// countsLike reports whether p and other are counters of the same thing.
func (p *part) countsLike(other part) bool {
	return p.meter == nil && other.meter == nil && p.perCall == other.perCall
}

// Apply restates s, a state of From, as a state of To at now.
func (c *Change) Apply(s *State, start Start, now int64) {
	if c.From.Additive() && c.To.Additive() && c.origins[0] == 0 && c.From.words == c.To.words {
		// A rate that changes all the time needs no new memory.
		old, m := c.From.parts[0].meter, c.To.parts[0].meter
		m.setLevel(*s, m.adopt(old, old.level(*s), now))
		return
	}
	var next State
	c.To.Begin(&next, start, now)
	for i, origin := range c.origins[:len(c.To.parts)] {
		switch p := &c.To.parts[i]; {
		case origin == fromNothing:
		case origin == fromInfinite:
			p.meter.beginWarm(next, p.spec, now)
		case p.meter != nil:
			old := c.From.parts[origin].meter
			p.meter.setLevel(next, p.meter.adopt(old, old.level(*s), now))
		case origin == fromCounters:
			next = p.kind.(counter).inherit(next, p.recallFrom(c.From.parts, *s, now), now)
		default:
			next = p.kind.(counter).inherit(next, p.recallFrom(c.From.parts[origin:origin+1], *s, now), now)
		}
	}
	*s = next
}

// recallFrom returns the history for p to continue: that of the old counter which
// remembers the most. Among equals, a window knows the times better than a calendar,
// and a short one better than a long one.
func (p *part) recallFrom(olds []part, s State, now int64) (best history) {
	var source *spec.Part
	var most int64
	horizon := p.kind.(counter).horizon(now)
	for _, old := range olds {
		if !p.countsLike(old) {
			continue
		}
		from := horizon
		if old.spec.Kind == spec.Calendar && continues(p.spec, old.spec) {
			from = -Never // all of it, even if the clock has been set back
		}
		h := old.kind.(counter).recall(s, from, now, nil)
		// A lower rate never lengthens a debt.
		rate, oldRate := wide.Mul(p.spec.Burst, int64(old.spec.Rate.Period)), wide.Mul(old.spec.Burst, int64(p.spec.Rate.Period))
		if rate.Less(oldRate) {
			h.owed, _ = wide.From(h.owed).Scale(rate, oldRate).Int64()
		}
		sum := h.owed
		for _, e := range h.grants {
			sum = saturatingAdd(sum, e.permits)
		}
		if source == nil || sum > most || sum == most && compareParts(old.spec, source) < 0 {
			best, source, most = h, old.spec, sum
		}
	}
	return best
}
