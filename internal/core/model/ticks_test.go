package model

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/pace/pace/internal/core/spec"
)

func TestRateIsTheNumberThatWasMeant(t *testing.T) {
	check := func(num, den int64, period time.Duration) {
		perPermit, perNano := ticks(spec.Rate{Permits: float64(num) / float64(den), Period: period})
		want := new(big.Rat).Mul(big.NewRat(den, num), big.NewRat(int64(period), 1))
		if perPermit != want.Num().Int64() || perNano != want.Denom().Int64() {
			t.Fatalf("%d/%d in %v: an interval of %d/%d, not %v", num, den, period, perPermit, perNano, want)
		}
	}
	for num := int64(1); num < 1500; num++ {
		for _, den := range []int64{1, 3, 7, 10, 60, 1000} {
			check(num, den, time.Second)
		}
		check(num, 10, 365*24*time.Hour)
	}
	check(1, 1e9, time.Second)
	check(1234567, 1000, time.Minute)
}

func TestAnyRateIsReadToAFloatsPrecision(t *testing.T) {
	random := seeded(1)
	for range 20_000 {
		rate := spec.Rate{Permits: math.Exp2(random.Float64()*200 - 70), Period: time.Duration(math.Exp2(random.Float64() * 62))}
		perPermit, perNano := ticks(rate)
		want := min(max(float64(rate.Period)/rate.Permits, 1.0/maxPerNano), math.MaxInt64)
		if got := float64(perPermit) / float64(perNano); perPermit < 1 || perNano < 1 || perNano > maxPerNano || math.Abs(got/want-1) > 1e-15 {
			t.Fatalf("%+v: an interval of %d/%d, not %v", rate, perPermit, perNano, want)
		}
	}
}

func TestArbitraryRatesNearlyAlwaysFitAWord(t *testing.T) {
	random, fit := seeded(1), 0
	for range 1000 {
		rate := spec.Rate{Permits: math.Exp2(random.Float64() * 20), Period: time.Second}
		if frame := Compile([]spec.Part{{Kind: spec.Smooth, Rate: rate}}, nil).Frame(0); frame.Exists() {
			fit++
		}
	}
	if fit < 990 {
		t.Fatalf("%d of 1000 fit", fit)
	}
}
