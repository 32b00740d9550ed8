package paceredis

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"time"
)

// The script takes the keys of a batch as KEYS. ARGV is the caller, and then for
// each key its calls, back to back. It returns their answers, back to back.
// Numbers travel as little-endian doubles, which Lua neither parses nor rounds.

type verb byte

const (
	acquire verb = iota + 1
	status
	overrun
	refund
	cancel
	pause
	reset
)

// request is one verb on one key.
type request struct {
	verb    verb
	permits int
	span    time.Duration // how long an acquire may wait, or a pause lasts
	receipt receipt
}

// receipt is what the script needs to find a grant again.
type receipt struct{ time, era float64 }

type verdict byte

const (
	passed  verdict = iota + 1
	late            // an acquire would wait too long
	crowded         // an acquire would be one waiter too many
	paused          // a status found the key paused
	foreign         // the key holds something that the script cannot read
)

type answer struct {
	verdict   verdict
	tightest  byte          // the part with the least room
	wait      time.Duration // until the call's slot, or for status a one-permit call's
	remaining int
	refill    time.Duration
	waiters   int
	receipt   receipt
}

const (
	requestSize = 1 + 4*8
	answerSize  = 2 + 6*8
)

// newID returns a number that a double holds exactly, with room to count on.
func newID() float64 { return float64(1 + rand.Int64N(1<<52)) }

// encodeCaller describes who sends a batch. The script numbers the eras that it
// begins from a random start, so that no two are alike.
func encodeCaller(id float64, t *terms, maxWaiters int) []byte {
	b := make([]byte, 0, 4*8+2+len(t.encoded))
	b = appendNumbers(b, id, newID(), float64(time.Since(t.since)), float64(maxWaiters))
	return append(binary.LittleEndian.AppendUint16(b, uint16(len(t.encoded))), t.encoded...)
}

func (r *request) appendTo(b []byte) []byte {
	span := float64(r.span)
	if r.verb == acquire && r.span == forever {
		span = math.Inf(1)
	}
	return appendNumbers(append(b, byte(r.verb)), float64(r.permits), span, r.receipt.time, r.receipt.era)
}

func appendNumbers(b []byte, numbers ...float64) []byte {
	for _, number := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(number))
	}
	return b
}

func decodeAnswer(text string) answer {
	number := func(i int) float64 {
		return math.Float64frombits(binary.LittleEndian.Uint64([]byte(text[2+8*i:][:8])))
	}
	return answer{
		verdict: verdict(text[0]), tightest: text[1],
		wait: saturate(number(0), forever), remaining: saturate(number(1), math.MaxInt),
		refill: saturate(number(2), forever), waiters: int(number(3)),
		receipt: receipt{number(4), number(5)},
	}
}

func saturate[T int | time.Duration](f float64, most T) T {
	if f >= float64(most) {
		return most
	}
	return T(f)
}
