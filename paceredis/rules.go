package paceredis

import (
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// kindCodes are stored in Redis, and so never change.
var kindCodes = map[spec.Kind]byte{spec.Smooth: 1, spec.WarmUp: 2, spec.Bucket: 3, spec.Window: 4}

// encodeLimit writes the parts that limit anything. The script numbers them from 1.
func encodeLimit(rule *model.Rule) string {
	var encoded []byte
	for _, p := range rule.Specs() {
		if !p.Rate.Infinite() {
			encoded = appendRule(encoded, p)
		}
	}
	return string(encoded)
}

// rateOf returns the rate of the script's part with that number. 0 is "none limits".
func rateOf(rule *model.Rule, number byte) spec.Rate {
	for _, p := range rule.Specs() {
		if p.Rate.Infinite() {
			continue
		}
		if number--; number == 0 {
			return p.Rate
		}
	}
	return spec.NoLimit
}

// appendRule writes a part as the script's rulesOf reads it.
func appendRule(b []byte, p spec.Part) []byte {
	var perCall byte
	if p.PerCall {
		perCall = 1
	}
	permit, nano := ticks(p)
	capacity := float64(p.Burst) * permit
	switch {
	case p.HasBurst, p.Kind == spec.Window:
	case p.Kind == spec.Smooth:
		capacity = float64(time.Second) * nano
	default:
		capacity = math.Floor(float64(model.Lateness)*p.Rate.Permits/float64(p.Rate.Period)) * permit
	}
	b = appendNumbers(append(b, kindCodes[p.Kind], perCall), float64(p.Rate.Period), permit, nano, capacity)
	if p.Kind == spec.WarmUp {
		b = appendNumbers(b, float64(p.WarmUp), p.ColdFactor)
	}
	return b
}

// ticks returns the sizes of a permit and of a nanosecond in one unit. Where the
// script's doubles have room for it both are whole, and its sums exact. Otherwise
// the unit is the permit, which keeps a burst exact and rounds only the refill.
func ticks(p spec.Part) (permit, nano float64) {
	// The shortest decimal is the number that was typed: 0.1, not its float.
	perNano, _ := new(big.Rat).SetString(strconv.FormatFloat(p.Rate.Permits, 'g', -1, 64))
	perNano.Quo(perNano, big.NewRat(int64(p.Rate.Period), 1))
	nano, _ = perNano.Num().Float64()
	permit, _ = perNano.Denom().Float64()
	if p.Kind != spec.Window && nano <= 1<<22 && permit*float64(max(p.Burst, 1)) <= 1<<52 {
		return permit, nano
	}
	nano, _ = perNano.Float64()
	return 1, min(max(nano, 0x1p-63), 0x1p60) // the model's range
}
