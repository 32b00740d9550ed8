package model

import (
	"cmp"
	"math"
	"time"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

// Rule is a limit prepared for arithmetic. It is safe for concurrent use.
type Rule struct {
	// Largest is the most permits that one call can ever be granted.
	Largest int64
	// Piece is a tenth of a second's worth of permits, from 1 to Largest.
	Piece int64

	parts  []part // those that limit anything
	specs  []spec.Part
	words  int // in a State that has just begun
	meters int
}

type part struct {
	kind
	meter   *meter // the kind, if it is one
	spec    *spec.Part
	perCall bool
	rank    uint8 // among the meters, in an order that does not depend on the limit's
}

// cost is what a call for n permits takes from p.
func (p *part) cost(n int64) int64 { return p.share(n, min(n, 1)) }

// share is what p counts of so many permits in so many calls.
func (p *part) share(permits, calls int64) int64 {
	if p.perCall {
		return calls
	}
	return permits
}

// Compile prepares a valid limit. The rule keeps specs.
func Compile(specs []spec.Part, wall Wall) *Rule {
	r, spare := newRule(specs)
	r.Largest, r.Piece, r.specs = math.MaxInt64, math.MaxInt64, specs
	var lastWindow *window
	for i := range specs {
		p := part{spec: &specs[i], perCall: specs[i].PerCall}
		switch {
		case p.spec.Rate.Infinite():
			continue
		case p.spec.Kind == spec.Window:
			lastWindow = newWindow(p.spec, r.reserve(headWords), lastWindow)
			p.kind = lastWindow
		case p.spec.Kind == spec.Calendar:
			p.kind = newCalendar(p.spec, r.reserve(tallyWords), wall)
		default:
			if p.meter = spare; spare == nil {
				p.meter = new(meter)
			}
			p.meter.init(p.spec)
			p.meter.at, p.kind = r.reserve(p.meter.words()), p.meter
			r.meters++
		}
		r.add(p)
	}
	for w, logs := lastWindow, r.words; w != nil; w = w.previous {
		w.logs = logs
		r.reserve(w.first.words())
	}
	return r
}

// newRule returns a Rule with memory for its parts. A lone meter is what changes most
// often, so one allocation holds that too.
func newRule(specs []spec.Part) (*Rule, *meter) {
	if len(specs) != 1 || counts(specs[0].Kind) {
		return &Rule{parts: make([]part, 0, len(specs))}, nil
	}
	block := new(struct {
		Rule
		part  [1]part
		meter meter
	})
	block.parts = block.part[:0]
	return &block.Rule, &block.meter
}

// reserve returns where in a State the next so many words are.
func (r *Rule) reserve(words int) (at int) {
	r.words += words
	return r.words - words
}

func (r *Rule) add(p part) {
	for i := range r.parts {
		switch other := &r.parts[i]; {
		case p.meter == nil || other.meter == nil:
		case compareParts(p.spec, other.spec) < 0:
			other.rank++
		default:
			p.rank++
		}
	}
	r.parts = append(r.parts, p)
	if p.perCall {
		return
	}
	const tenth = int64(time.Second / 10)
	var piece int64
	if p.meter != nil {
		piece = p.meter.permitsIn(tenth)
	} else {
		piece = wide.Mul(p.spec.Burst, tenth).Div(int64(p.spec.Rate.Period))
	}
	if p.meter == nil || p.meter.payFirst {
		r.Largest = min(r.Largest, p.spec.Burst)
	}
	r.Piece = max(1, min(r.Piece, r.Largest, piece))
}

// compareParts puts parts in one order, however their limit lists them.
func compareParts(a, b *spec.Part) int {
	return cmp.Or(
		compareBools(a.PerCall, b.PerCall), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Rate.Period, b.Rate.Period), cmp.Compare(interval(a), interval(b)),
		compareBools(a.HasBurst, b.HasBurst), cmp.Compare(a.Burst, b.Burst),
		cmp.Compare(a.WarmUp, b.WarmUp), cmp.Compare(a.ColdFactor, b.ColdFactor),
		cmp.Compare(a.StartRate.Period, b.StartRate.Period), cmp.Compare(a.StartRate.Permits, b.StartRate.Permits),
		cmp.Compare(a.Zone.Location().String(), b.Zone.Location().String()),
	)
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// interval is about the nanoseconds in which p earns a permit.
func interval(p *spec.Part) float64 { return float64(p.Rate.Period) / p.Rate.Permits }

// Specs returns the limit that r was compiled from. Do not change it.
func (r *Rule) Specs() []spec.Part { return r.specs }

// Burst returns the most whole permits that a valid part ever stores.
func Burst(p spec.Part) int64 {
	switch {
	case p.Rate.Infinite():
		return math.MaxInt64
	case p.HasBurst || counts(p.Kind):
		return p.Burst
	}
	var m meter
	m.init(&p)
	if m.ramp == nil {
		return m.capacity.Div(m.perPermit)
	}
	return m.capacityAt(m.ramp.warm).Div(m.perPermit)
}
