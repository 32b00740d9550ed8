package paceredis

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/shared"
)

// The script takes the keys of its visits as KEYS, and one argument: the caller, the
// limits, and the visits with their steps. It returns a reply to each visit, back to
// back. Numbers travel as little-endian doubles, which Lua neither parses nor rounds.

// A caller is who sends a batch.
type caller struct {
	id                      float64
	sequence                int64
	maxWaiters, maxInFlight int
	resent                  bool
}

// newID returns a number that a double holds exactly, with room to count on.
func newID() float64 { return float64(1 + rand.Int64N(1<<52)) }

const visitSize, stepSize = 8 + 6*8, 1 + 4*8 + 2

func (c caller) encode(visits []*shared.Visit) []byte {
	var space [4]*shared.Limit
	limits, size := space[:0], 5*8+3
	for _, v := range visits {
		if size += visitSize + min(len(v.Steps), 4)*stepSize; !slices.Contains(limits, v.Limit) {
			limits, size = append(limits, v.Limit), size+2*8+2*2+len(v.Limit.Encoded)
		}
	}
	// The script numbers the eras that it begins from a random start, so that no two are alike.
	b := appendNumbers(make([]byte, 0, size), c.id, float64(c.sequence), newID(), float64(c.maxWaiters), float64(c.maxInFlight))
	if b = append(b, 0); c.resent {
		b[len(b)-1] = 1
	}
	b = binary.LittleEndian.AppendUint16(b, uint16(len(limits)))
	for _, limit := range limits {
		var owner, age float64
		if !limit.Since.IsZero() {
			owner, age = c.id, float64(time.Since(limit.Since))
		}
		b = appendText(appendText(appendNumbers(b, owner, age), limit.Encoded), encodeZones(limit.Rule))
	}
	for _, v := range visits {
		b = c.appendVisit(b, v, slices.Index(limits, v.Limit)+1)
	}
	return b
}

// tries is the script's verb for steps that each repeat the one before.
const tries = shared.Usage + 1

// repeatsOf returns how many of the first steps travel as one.
func (c caller) repeatsOf(steps []shared.Step) int {
	count := 1
	for c.maxInFlight == 0 && count < len(steps) && steps[count].Repeats(&steps[count-1]) {
		count++
	}
	return count
}

func (c caller) appendVisit(b []byte, v *shared.Visit, limit int) []byte {
	if v.Probe() {
		limit = 0
	}
	start, sent := len(b), 0
	b = append(b, make([]byte, 8)...) // for its length, its limit and its number of steps
	b = appendNumbers(b, float64(v.Places), float64(v.LastStamp), float64(v.Gap), float64(v.Advance), float64(v.Lease.Permits), float64(v.Lease.Calls))
	for steps := v.Steps; len(steps) > 0; sent++ {
		step, count := &steps[0], c.repeatsOf(steps)
		verb, calls, span := step.Verb, step.Calls, float64(step.MaxWait)
		switch {
		case count > 1:
			verb, calls = tries, int64(count)
		case verb == shared.Behind:
			span = float64(step.Waiters)
		case verb.Asks() && step.MaxWait == model.Never:
			span = math.Inf(1)
		}
		b = appendNumbers(append(b, byte(verb)), float64(step.Permits), float64(calls), span, float64(step.Stamp))
		b, steps = appendText(b, step.Receipt), steps[count:]
	}
	binary.LittleEndian.PutUint32(b[start:], uint32(len(b)-start))
	binary.LittleEndian.PutUint16(b[start+4:], uint16(limit))
	binary.LittleEndian.PutUint16(b[start+6:], uint16(sent))
	return b
}

func appendNumbers(b []byte, numbers ...float64) []byte {
	for _, number := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(number))
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint16(b, uint16(len(text))), text...)
}
