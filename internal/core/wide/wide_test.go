package wide

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// samples returns numbers of up to the given bits and of both signs: those
// around every power of two, where carries go wrong, and random ones.
func samples(bits int) []*big.Int {
	random := rand.New(rand.NewPCG(1, 2))
	var all []*big.Int
	for _, size := range []int{0, 1, 2, 31, 32, 52, 53, 62, 63, 64, 65, 100, 124, 125} {
		if size > bits {
			break
		}
		power := new(big.Int).Lsh(big.NewInt(1), uint(size))
		noise := new(big.Int).Mul(new(big.Int).SetUint64(random.Uint64()), new(big.Int).SetUint64(random.Uint64()))
		for _, z := range []*big.Int{power, new(big.Int).Sub(power, big.NewInt(1)), noise.Mod(noise, power)} {
			if z.BitLen() <= bits {
				all = append(all, z, new(big.Int).Neg(z))
			}
		}
	}
	return all
}

func check(t *testing.T, name string, got Int, want *big.Int, operands ...*big.Int) {
	t.Helper()
	if got.Big().Cmp(want) != 0 {
		t.Fatalf("%s of %v: got %v, want %v", name, operands, got.Big(), want)
	}
}

func clamp(z, bound *big.Int) *big.Int {
	if z.CmpAbs(bound) > 0 {
		return new(big.Int).Mul(bound, big.NewInt(int64(z.Sign())))
	}
	return z
}

func TestConversionsAgreeWithBig(t *testing.T) {
	for _, a := range samples(125) {
		x := FromBig(a)
		check(t, "FromBig", x, a, a)
		if small, fits := x.Int64(); fits != a.IsInt64() || fits && From(small) != x {
			t.Fatalf("Int64 of %v: got %d, %t", a, small, fits)
		}
		if x.Negative() != (a.Sign() < 0) || x.Zero() != (a.Sign() == 0) || x.Positive() != (a.Sign() > 0) {
			t.Fatalf("wrong sign for %v", a)
		}
		if f, _ := a.Float64(); f >= 0 {
			if math.Abs(x.Float()-f) > f*0x1p-52 {
				t.Fatalf("Float of %v: got %v", a, x.Float())
			}
			whole, _ := big.NewFloat(math.Round(f / 3)).Int(nil)
			check(t, "Round of a third", Round(f/3), whole, a)
		}
	}
}

func TestSumsAndOrderAgreeWithBig(t *testing.T) {
	for _, a := range samples(125) {
		for _, b := range samples(125) {
			x, y := FromBig(a), FromBig(b)
			check(t, "Add", x.Add(y), new(big.Int).Add(a, b), a, b)
			check(t, "Sub", x.Sub(y), new(big.Int).Sub(a, b), a, b)
			if less := a.Cmp(b) < 0; x.Less(y) != less || less && (Min(x, y) != x || Min(y, x) != x || Max(x, y) != y || Max(y, x) != y) {
				t.Fatalf("wrong order for %v and %v", a, b)
			}
		}
	}
}

func TestProductsAndQuotientsAgreeWithBig(t *testing.T) {
	most := big.NewInt(math.MaxInt64)
	for _, b := range samples(63) {
		for _, a := range samples(125) {
			if a.IsInt64() && b.Sign() >= 0 {
				check(t, "Mul", Mul(a.Int64(), b.Int64()), new(big.Int).Mul(a, b), a, b)
			}
			if a.Sign() >= 0 && b.Sign() > 0 {
				down, rest := new(big.Int).DivMod(a, b, new(big.Int))
				up := new(big.Int).Add(down, big.NewInt(int64(rest.Sign())))
				check(t, "Div", From(FromBig(a).Div(b.Int64())), clamp(down, most), a, b)
				check(t, "DivUp", From(FromBig(a).DivUp(b.Int64())), clamp(up, most), a, b)
			}
		}
	}
}

func TestScaleRoundsDownAndSaturates(t *testing.T) {
	all := samples(125)
	for _, a := range all {
		for _, num := range all {
			for _, den := range all {
				if num.Sign() >= 0 && den.Sign() > 0 {
					want := new(big.Int).Mul(a, num)
					check(t, "Scale", FromBig(a).Scale(FromBig(num), FromBig(den)), clamp(want.Div(want, den), Ceiling.Big()), a, num, den)
				}
			}
		}
	}
}
