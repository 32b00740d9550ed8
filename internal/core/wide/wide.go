// Package wide is the signed 128-bit integer that exact limits need: 64 bits
// cannot hold both decades and the fractions of a nanosecond in a byte rate.
package wide

import (
	"math"
	"math/big"
	"math/bits"
)

// Int is a two's complement 128-bit integer. Callers keep sums in range.
type Int struct {
	hi int64
	lo uint64
}

// Ceiling is 2^125, where results saturate. A product can still be added to it.
var Ceiling = Int{hi: 1 << 61}

// From widens x.
func From(x int64) Int { return Int{x >> 63, uint64(x)} }

// Mul returns x*y for y >= 0.
func Mul(x, y int64) Int {
	hi, lo := bits.Mul64(uint64(x), uint64(y))
	return Int{int64(hi) - x>>63&y, lo}
}

// Round returns the integer nearest to f, for 0 <= f < 2^127.
func Round(f float64) Int {
	if f < 0x1p52 {
		return Int{lo: uint64(int64(f + 0.5))}
	}
	hi := math.Floor(f * 0x1p-64)
	return Int{int64(hi), uint64(f - hi*0x1p64)}
}

// Add returns x+y.
func (x Int) Add(y Int) Int {
	lo, carry := bits.Add64(x.lo, y.lo, 0)
	return Int{x.hi + y.hi + int64(carry), lo}
}

// Sub returns x-y.
func (x Int) Sub(y Int) Int {
	lo, borrow := bits.Sub64(x.lo, y.lo, 0)
	return Int{x.hi - y.hi - int64(borrow), lo}
}

// Less reports whether x < y.
func (x Int) Less(y Int) bool { return x.hi < y.hi || x.hi == y.hi && x.lo < y.lo }

// Negative reports whether x < 0.
func (x Int) Negative() bool { return x.hi < 0 }

// Positive reports whether x > 0.
func (x Int) Positive() bool { return Int{}.Less(x) }

// Zero reports whether x == 0.
func (x Int) Zero() bool { return x == Int{} }

// Min returns the smaller of x and y.
func Min(x, y Int) Int {
	if y.Less(x) {
		return y
	}
	return x
}

// Max returns the larger of x and y.
func Max(x, y Int) Int {
	if x.Less(y) {
		return y
	}
	return x
}

// Int64 narrows x and reports whether it fits.
func (x Int) Int64() (int64, bool) { return int64(x.lo), x.hi == int64(x.lo)>>63 }

// Float approximates x, for x >= 0.
func (x Int) Float() float64 {
	if small, fits := x.Int64(); fits {
		return float64(small)
	}
	return float64(x.hi)*0x1p64 + float64(x.lo)
}

// Div returns x/y rounded down, for x >= 0 and y > 0. It saturates at MaxInt64.
func (x Int) Div(y int64) int64 {
	if x.hi >= y {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(uint64(x.hi), x.lo, uint64(y))
	return int64(min(quotient, math.MaxInt64))
}

// DivUp is Div rounded up.
func (x Int) DivUp(y int64) int64 { return x.Add(From(y - 1)).Div(y) }

// Scale returns x*num/den rounded down, for num >= 0 and den > 0. It
// saturates at plus or minus Ceiling.
func (x Int) Scale(num, den Int) Int {
	b, bFits := num.Int64()
	c, cFits := den.Int64()
	if !bFits || !cFits {
		z := x.Big()
		return FromBig(z.Div(z.Mul(z, num.Big()), den.Big()))
	}
	if x.Negative() {
		return Int{}.Sub(Int{}.Sub(x).mulAddDiv(uint64(b), uint64(c-1), uint64(c)))
	}
	return x.mulAddDiv(uint64(b), 0, uint64(c))
}

// mulAddDiv returns (x*num + add)/den for x >= 0, by way of 192 bits, up to Ceiling.
func (x Int) mulAddDiv(num, add, den uint64) Int {
	over, low := bits.Mul64(x.lo, num)
	top, middle := bits.Mul64(uint64(x.hi), num)
	low, carry := bits.Add64(low, add, 0)
	middle, carry = bits.Add64(middle, over, carry)
	if top += carry; top >= den {
		return Ceiling
	}
	hi, rest := bits.Div64(top, middle, den)
	if hi >= uint64(Ceiling.hi) {
		return Ceiling
	}
	lo, _ := bits.Div64(rest, low, den)
	return Int{int64(hi), lo}
}

// Big returns x as a new big.Int.
func (x Int) Big() *big.Int {
	z := big.NewInt(x.hi)
	return z.Lsh(z, 64).Add(z, new(big.Int).SetUint64(x.lo))
}

// FromBig narrows z, saturating at plus or minus Ceiling.
func FromBig(z *big.Int) Int {
	magnitude := Ceiling
	if abs := new(big.Int).Abs(z); abs.Cmp(Ceiling.Big()) < 0 {
		hi, lo := new(big.Int).DivMod(abs, Int{hi: 1}.Big(), new(big.Int))
		magnitude = Int{hi.Int64(), lo.Uint64()}
	}
	if z.Sign() < 0 {
		return Int{}.Sub(magnitude)
	}
	return magnitude
}
