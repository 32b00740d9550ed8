package model

import (
	"math"
	"math/bits"

	"github.com/pace/pace/internal/core/spec"
)

const (
	// maxPerNano keeps any time in ticks below 2^123. It caps rates near 1e27/s.
	maxPerNano = 1 << 60
	// A float64 that a decimal of up to 13 digits rounds to was typed as that. With
	// more, one in a hundred would be such a decimal by chance.
	maxTyped = 1e13
	// A fraction with a longer denominator than this is rounding noise.
	maxTypedPerNano = 1 << 24
)

// ticks returns the sizes of a permit and of a nanosecond in the largest unit
// that measures both. At 3/s a permit is 1e9 ticks and a nanosecond is 3, so
// all later arithmetic is on integers and drops nothing.
//
// A float stands for the number that was meant: 0.1 is a tenth, and 100.0/3 a third
// of 100.
func ticks(rate spec.Rate) (perPermit, perNano int64) {
	period := uint64(rate.Period)
	switch interval := float64(period) / rate.Permits; {
	case interval >= math.MaxInt64:
		return math.MaxInt64, 1
	case interval <= 1.0/maxPerNano:
		return 1, maxPerNano
	}
	if permits := uint64(min(rate.Permits, maxPerNano)); float64(permits) == rate.Permits {
		common := gcd(period, permits)
		return int64(period / common), int64(permits / common)
	}
	if perPermit, perNano, ok := decimalTicks(period, rate.Permits); ok {
		return perPermit, perNano
	}
	fraction, exponent := math.Frexp(rate.Permits)
	mantissa, shift := uint64(fraction*(1<<53)), exponent-53
	if shift < 0 {
		return simplest(period, uint(-shift), mantissa)
	}
	perNano, perPermit = simplest(mantissa, uint(shift), period)
	return perPermit, min(perNano, maxPerNano)
}

// decimalTicks is ticks for permits that are a short decimal.
func decimalTicks(period uint64, permits float64) (perPermit, perNano int64, ok bool) {
	for scale := 10.0; scale <= 1e19 && permits*scale < maxTyped; scale *= 10 {
		digits := int64(permits*scale + 0.5)
		if float64(digits)/scale != permits {
			continue
		}
		inPeriod := gcd(period, uint64(digits))
		rest := uint64(digits) / inPeriod
		inScale := gcd(uint64(scale), rest)
		over, product := bits.Mul64(period/inPeriod, uint64(scale)/inScale)
		return int64(product), int64(rest / inScale), over == 0 && product <= math.MaxInt64 && rest/inScale < maxTypedPerNano
	}
	return 0, 0, false
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// simplest returns the first continued-fraction convergent of (top<<shift)/bottom
// that a float64 cannot tell from it. The quotient must be about 2^63 at most.
func simplest(top uint64, shift uint, bottom uint64) (num, den int64) {
	hi, lo := top>>(64-shift), top<<shift
	if shift > 64 {
		hi = top << (shift - 64)
	}
	p, rest := bits.Div64(hi, lo, bottom)
	q, lastP, lastQ := uint64(1), uint64(1), uint64(0)
	// p/q is out by rest/(q*top<<shift) of itself.
	tolerance := math.Ldexp(float64(top), int(shift)-52)
	for float64(int64(rest)) > tolerance*float64(int64(q)) {
		term := bottom / rest
		bottom, rest = rest, bottom%rest
		p, lastP = lastP+term*p, p
		q, lastQ = lastQ+term*q, q
	}
	return int64(min(p, math.MaxInt64)), int64(q)
}
