package model

import (
	"math"
	"math/big"
	"strconv"

	"github.com/pace/pace/internal/core/spec"
)

// maxPerNano keeps any time in ticks below 2^123. It caps rates near 1e27/s.
const maxPerNano = 1 << 60

// ticks returns the sizes of a permit and of a nanosecond in the largest unit
// that measures both. At 3/s a permit is 1e9 ticks and a nanosecond is 3, so
// all later arithmetic is on integers and drops nothing.
func ticks(rate spec.Rate) (perPermit, perNano int64) {
	if permits := int64(min(rate.Permits, 1<<53)); float64(permits) == rate.Permits {
		common := gcd(int64(rate.Period), permits) // the usual case needs no big numbers
		return int64(rate.Period) / common, permits / common
	}
	// The shortest decimal is the number that was typed: 0.1, not its float.
	permits, _ := new(big.Rat).SetString(strconv.FormatFloat(rate.Permits, 'g', -1, 64))
	interval := new(big.Rat).Quo(big.NewRat(int64(rate.Period), 1), permits)
	fits := func() bool { return interval.Num().IsInt64() && interval.Denom().BitLen() <= 60 }
	// A long fraction, such as that of 100.0/3, is rounding noise.
	if noisy := !permits.IsInt() && interval.Denom().BitLen() > 24; noisy || !fits() {
		interval = simplest(interval)
	}
	switch {
	case fits():
		return interval.Num().Int64(), interval.Denom().Int64()
	case interval.Num().Cmp(interval.Denom()) > 0:
		return math.MaxInt64, 1
	default:
		return 1, maxPerNano
	}
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// simplest returns the first continued-fraction convergent of x that a
// float64 cannot tell from x.
func simplest(x *big.Rat) *big.Rat {
	tolerance := new(big.Rat).Mul(x, big.NewRat(1, 1<<52))
	num, den := new(big.Int).Set(x.Num()), new(big.Int).Set(x.Denom())
	p, lastP := big.NewInt(1), big.NewInt(0)
	q, lastQ := big.NewInt(0), big.NewInt(1)
	for {
		term, rest := new(big.Int).QuoRem(num, den, new(big.Int))
		num, den = den, rest
		p, lastP = lastP.Add(lastP, new(big.Int).Mul(term, p)), p
		q, lastQ = lastQ.Add(lastQ, new(big.Int).Mul(term, q)), q
		convergent := new(big.Rat).SetFrac(p, q)
		if gap := new(big.Rat).Sub(convergent, x); gap.Abs(gap).Cmp(tolerance) <= 0 {
			return convergent
		}
	}
}
