package paceredis

import (
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// kindCodes are stored in Redis, and so never change. 2 is the first release's WarmUp.
var kindCodes = map[spec.Kind]byte{spec.Smooth: 1, spec.Bucket: 3, spec.Window: 4, spec.Calendar: 5, spec.WarmUp: 6}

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
	case p.HasBurst, counts(p):
	case p.Kind == spec.Smooth:
		capacity = float64(time.Second) * nano
	default:
		capacity = math.Floor(float64(model.Lateness)*p.Rate.Permits/float64(p.Rate.Period)) * permit
	}
	b = appendNumbers(append(b, kindCodes[p.Kind], perCall), float64(p.Rate.Period), permit, nano, capacity)
	switch p.Kind {
	case spec.WarmUp:
		var stores float64
		if !p.HasBurst {
			stores = min(float64(model.WarmStore)*nano, model.WarmBurst*permit)
		}
		length, start := model.RampShape(&p)
		return appendNumbers(b, float64(p.WarmUp), length, start, stores)
	case spec.Calendar:
		return appendText(b, p.Zone.Location().String())
	}
	return b
}

func counts(p spec.Part) bool { return p.Kind == spec.Window || p.Kind == spec.Calendar }

// encodeZones writes the name of each Calendar's zone, and its offsets with the second
// from which each holds. They reach from before any period that the server's clock
// can be in to more than a year ahead; the script takes the last to hold for good.
func encodeZones(rule *model.Rule) string {
	const back, ahead = 100 * 24 * time.Hour, 400 * 24 * time.Hour
	var encoded []byte
	for _, p := range rule.Specs() {
		if p.Kind != spec.Calendar || p.Zone == (spec.Zone{}) {
			continue
		}
		var shifts []byte
		now := time.Now().In(p.Zone.Location())
		for t := now.Add(-back); t.Sub(now) < ahead; {
			_, offset := t.Zone()
			shifts = appendNumbers(shifts, float64(t.Unix()), float64(offset))
			_, change := t.ZoneBounds()
			if change.IsZero() {
				break
			}
			if !change.After(t) { // so it is on the last day of a leap year, past the zone's table
				change = t.Add(time.Hour)
			}
			t = change
		}
		encoded = appendText(appendText(encoded, now.Location().String()), string(shifts))
	}
	return string(encoded)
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
	if !counts(p) && nano <= 1<<22 && permit*float64(max(p.Burst, 1)) <= 1<<52 {
		return permit, nano
	}
	nano, _ = perNano.Float64()
	return 1, min(max(nano, 0x1p-63), 0x1p60) // the model's range
}
