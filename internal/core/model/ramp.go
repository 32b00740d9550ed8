package model

import (
	"math"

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
// The zero ramp has no surcharge.
type ramp struct {
	length, warm wide.Int
	curvature    float64 // the triangle's area over length squared
	cooling      float64 // warmth lost in a tick of idleness: all of it in P
}

func newRamp(period wide.Int, coldFactor float64) ramp {
	if period.Zero() {
		return ramp{}
	}
	p, steepShare := period.Float(), 2/(1+coldFactor)
	length := wide.Max(wide.Round(p*steepShare), wide.From(1))
	return ramp{
		length:    length,
		warm:      length.Add(wide.Round(p / 2)),
		curvature: p * (1 - steepShare) / length.Float() / length.Float(),
		cooling:   steepShare + 0.5,
	}
}

// surcharge is the triangle's area between two warmths. As a difference of
// rounded totals it telescopes: rounding does not pile up over many calls.
func (r *ramp) surcharge(from, to wide.Int) wide.Int {
	return r.triangleBeyond(from).Sub(r.triangleBeyond(to))
}

func (r *ramp) triangleBeyond(warmth wide.Int) wide.Int {
	if !warmth.Less(r.length) {
		return wide.Int{}
	}
	side := r.length.Sub(warmth).Float()
	return wide.Round(side * side * r.curvature)
}

// buys returns about how far a budget raises the warmth, given the triangle beyond it.
func (r *ramp) buys(warmth, triangle, budget wide.Int) wide.Int {
	if triangle.Zero() {
		return budget
	}
	side := r.length.Sub(warmth)
	if beyond := budget.Sub(triangle); side.Less(beyond) {
		return beyond
	}
	// x costs x*price - x*x*curvature, where price is that of the first tick.
	price := 1 + 2*side.Float()*r.curvature
	discriminant := max(price*price-4*r.curvature*budget.Float(), 0)
	return wide.Round(2 * budget.Float() / (price + math.Sqrt(discriminant)))
}

func (r *ramp) cooled(warmth, idle wide.Int) wide.Int {
	lost := wide.Round(min(idle.Float()*r.cooling, 0x1p126))
	return wide.Max(warmth.Sub(lost), wide.Int{})
}
