package model

import (
	"math"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

// ramp is WarmUp's price line. With stable interval s, period P and cold
// factor c, a permit costs c*s when cold and falls in a straight line to s:
//
//	price
//	c*s |\
//	    |#\
//	    |##\
//	  s |---+----------+
//	    |   |          |
//	    0 length      warm     warmth: each permit taken adds s
//
// Guava counts coldness in permits, from the right; this is the same line
// counted in time, from the left, so that it does not depend on the rate.
// length is 2P/(1+c), which makes the whole area above it P, and the flat
// stretch is P/2. The meter charges the area below s exactly; the triangle is
// the surcharge. At 2/s with P = 4s and c = 3, length is 2s and the triangle
// 2s. The first permit moves warmth to 0.5s and leaves (3/4)² of the triangle,
// so it costs 0.5s + 2s*7/16 = 1.375s.
//
// With a start rate it is the rate that is straight, against time. As a share of
// the full rate it is start + 2kt, where k is (1-start)/2P. So at time t the warmth
// is start*t + kt², and length is P(1+start)/2. With a time u to go, u - ku² of
// warmth is missing, and ku² is the surcharge still to be paid.
type ramp struct {
	length, warm wide.Int
	stores       wide.Int // the most that the capacity grows to with the warmth
	curvature    float64  // the triangle's area over length squared, or k
	cooling      float64  // warmth lost in a tick of idleness: all of it in P
	start        float64  // zero with a cold factor
	light        lightUse
}

// RampShape returns a WarmUp's length as a share of its period, and its start rate
// as a share of the full one, or 0 if it has a cold factor.
func RampShape(p *spec.Part) (length, start float64) {
	if !p.HasStartRate() {
		return 2 / (1 + p.ColdFactor), 0
	}
	start = p.StartRate.Permits / p.Rate.Permits * (float64(p.Rate.Period) / float64(p.StartRate.Period))
	start = min(max(start, 0x1p-500), 1) // its square must not round to zero
	return (1 + start) / 2, start
}

func newRamp(period wide.Int, part *spec.Part) *ramp {
	p := period.Float()
	share, start := RampShape(part)
	length := wide.Max(wide.Round(p*share), wide.From(1))
	r := &ramp{length: length, warm: length.Add(wide.Round(p / 2)), cooling: share + 0.5, start: start}
	if r.curvature = p * (1 - share); start == 0 {
		r.curvature = r.curvature / length.Float() / length.Float()
	} else {
		r.curvature = r.curvature / p / p
	}
	return r
}

// surcharge is the area above the stable price between two warmths. As a difference
// of rounded totals it telescopes: rounding does not pile up over many calls.
func (r *ramp) surcharge(from, to wide.Int) wide.Int {
	if !from.Less(r.length) {
		return wide.Int{}
	}
	return r.beyond(from).Sub(r.beyond(to))
}

// beyond is all the surcharge that is still to be paid at a warmth.
func (r *ramp) beyond(warmth wide.Int) wide.Int {
	if !warmth.Less(r.length) {
		return wide.Int{}
	}
	side := r.length.Sub(warmth).Float()
	if r.start > 0 {
		side *= 2 / (1 + r.rate(warmth)) // the time to go, at the mean rate on the way
	}
	return wide.Round(side * side * r.curvature)
}

// rate is the share of the full rate that a ramp with a start rate has at a warmth.
func (r *ramp) rate(warmth wide.Int) float64 {
	return math.Sqrt(r.start*r.start + 4*r.curvature*warmth.Float())
}

// buys returns about how far a budget raises the warmth, given the surcharge beyond it.
func (r *ramp) buys(warmth, beyond, budget wide.Int) wide.Int {
	side := r.length.Sub(warmth)
	if past := budget.Sub(beyond); side.Less(past) {
		return past
	}
	b := budget.Float()
	if r.start > 0 {
		return wide.Round(b * (r.rate(warmth) + r.curvature*b))
	}
	// x costs x*price - x*x*curvature, where price is that of the first tick.
	price := 1 + 2*side.Float()*r.curvature
	return wide.Round(2 * b / (price + math.Sqrt(max(price*price-4*r.curvature*b, 0))))
}

func (r *ramp) cooled(warmth, idle wide.Int) wide.Int {
	lost := wide.Round(min(idle.Float()*r.cooling, 0x1p126))
	return wide.Max(warmth.Sub(lost), wide.Int{})
}

// coolsIn is the idle time that takes all of a warmth.
func (r *ramp) coolsIn(warmth wide.Int) wide.Int {
	return wide.Round(min(warmth.Float()/r.cooling, 0x1p125))
}
