package paceredis

import (
	"encoding/binary"
	"errors"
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

const visitSize, stepSize = 8 + 5*8, 1 + 4*8 + 2

func (c caller) encode(visits []*shared.Visit) []byte {
	var space [4]*shared.Limit
	limits, size := space[:0], 5*8+3
	for _, v := range visits {
		if size += visitSize + len(v.Steps)*stepSize; !slices.Contains(limits, v.Limit) {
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
		b = appendVisit(b, v, slices.Index(limits, v.Limit)+1)
	}
	return b
}

func appendVisit(b []byte, v *shared.Visit, limit int) []byte {
	if v.Probe() {
		limit = 0
	}
	start := len(b)
	b = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(append(b, 0, 0, 0, 0), uint16(limit)), uint16(len(v.Steps)))
	b = appendNumbers(b, float64(v.Places), float64(v.LastStamp), float64(v.Gap), float64(v.Lease.Permits), float64(v.Lease.Calls))
	for i := range v.Steps {
		step := &v.Steps[i]
		span := float64(step.MaxWait)
		if step.Verb == shared.Behind {
			span = float64(step.Waiters)
		} else if step.Verb.Asks() && step.MaxWait == model.Never {
			span = math.Inf(1)
		}
		b = appendNumbers(append(b, byte(step.Verb)), float64(step.Permits), float64(step.Calls), span, float64(step.Stamp))
		b = appendText(b, step.Receipt)
	}
	binary.LittleEndian.PutUint32(b[start:], uint32(len(b)-start))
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

// The reply to a visit begins with one of these.
const (
	plain    = iota // the answers follow
	summedUp        // a summary, and then the answers
	foreign         // the key holds something that the script cannot read
	repeated        // the batch may have run before
)

var errGarbled = errors.New("the script's reply is not what was asked for")

// A reply is what is left to read of one. Past its end it gives zeros.
type reply struct {
	rest    string
	overrun bool
}

func (r *reply) next(size int) string {
	if len(r.rest) < size {
		r.overrun, r.rest = true, string(make([]byte, size))
	}
	text := r.rest[:size]
	r.rest = r.rest[size:]
	return text
}

func (r *reply) byte() byte { return r.next(1)[0] }

func (r *reply) text() string { return r.next(int(binary.LittleEndian.Uint16([]byte(r.next(2))))) }

// number saturates.
func (r *reply) number() int64 {
	if f := math.Float64frombits(binary.LittleEndian.Uint64([]byte(r.next(8)))); f < math.MaxInt64 {
		return int64(f)
	}
	return math.MaxInt64
}

// read fills in a visit's answers, and returns the byte that its reply begins with.
func (r *reply) read(v *shared.Visit) byte {
	kind := r.byte()
	if kind == summedUp {
		r.readSummary(v)
	} else if kind != plain {
		return kind
	}
	for i := range v.Steps {
		switch step := &v.Steps[i]; step.Verb {
		case shared.Take, shared.Pass, shared.Status:
			if step.Verdict = shared.Verdict(r.byte()); step.Verdict != shared.Waits {
				rate := rateOf(v.Limit.Rule, r.byte())
				step.Wait = r.number()
				step.Room = model.Room{Remaining: r.number(), Refill: r.number(), Rate: rate}
				step.Receipt = r.text()
			}
		case shared.Usage:
			for _, part := range v.Limit.Rule.Specs() {
				usage := model.Usage{Remaining: math.MaxInt64}
				if !part.Rate.Infinite() {
					usage = model.Usage{Remaining: r.number(), Whole: r.number()}
				}
				step.Usage = append(step.Usage, usage)
			}
		}
	}
	return kind
}

func (r *reply) readSummary(v *shared.Visit) {
	s := &v.Summary
	s.Waiters, s.Places = r.number(), r.number()
	switch ticketed, leased := r.byte() == 1, r.byte() == 1; {
	case ticketed:
		s.Stamp, s.FirstWait, s.LastWait, s.NoPlace = r.number(), r.number(), r.number(), r.byte() == 1
		s.Ahead, s.Processes = r.number(), r.number()
	case leased:
		s.Lease.Permits, s.Lease.Calls, s.LeaseLife = r.number(), r.number(), r.number()
		rate := rateOf(v.Limit.Rule, r.byte())
		s.LeaseRoom = model.Room{Remaining: r.number(), Refill: r.number(), Rate: rate}
		s.Receipt = r.text()
	}
}
