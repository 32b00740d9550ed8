package paceredis

import (
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// terms is a limit prepared for the script. It is immutable.
type terms struct {
	limit   pace.Limit
	since   time.Time
	encoded []byte
	// rates is indexed as the script numbers the parts, from 1; 0 is "none limits".
	rates          []pace.Rate
	largest, piece int
}

// kindCodes are stored in Redis, and so never change.
var kindCodes = map[spec.Kind]byte{spec.Smooth: 1, spec.WarmUp: 2, spec.Bucket: 3, spec.Window: 4}

func newTerms(limit pace.Limit) (*terms, error) {
	if err := limit.Validate(); err != nil {
		return nil, err
	}
	parts, err := bridge.Parts(limit)
	if err != nil {
		return nil, err
	}
	rule := model.Compile(parts, nil)
	t := &terms{
		limit: limit, since: time.Now(), rates: []pace.Rate{pace.PerSecond(math.Inf(1))},
		largest: int(min(rule.Largest, math.MaxInt)), piece: int(min(rule.Piece, math.MaxInt)),
	}
	for _, p := range parts {
		if !p.Rate.Infinite() {
			t.encoded = appendRule(t.encoded, p)
			t.rates = append(t.rates, pace.Per(p.Rate.Permits, p.Rate.Period))
		}
	}
	return t, nil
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
