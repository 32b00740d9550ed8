package paceredis

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/shared"
)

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
	rest      string
	truncated bool
}

func (r *reply) next(size int) string {
	if len(r.rest) < size {
		r.truncated, r.rest = true, string(make([]byte, size))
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
func (r *reply) read(v *shared.Visit, asker caller) byte {
	kind := r.byte()
	if kind == summedUp {
		r.readSummary(v)
	} else if kind != plain {
		return kind
	}
	for steps := v.Steps; len(steps) > 0; {
		count := asker.repeatsOf(steps)
		switch step := &steps[0]; {
		case count > 1:
			r.readTries(steps[:count], v.Limit.Rule)
		case step.Verb.Asks() || step.Verb == shared.Status:
			r.readAnswer(step, v.Limit.Rule)
		case step.Verb == shared.Usage:
			r.readUsage(step, v.Limit.Rule)
		}
		steps = steps[count:]
	}
	return kind
}

func (r *reply) readAnswer(step *shared.Step, rule *model.Rule) {
	if step.Verdict = shared.Verdict(r.byte()); step.Verdict != shared.Waits {
		rate := rateOf(rule, r.byte())
		step.Wait = r.number()
		step.Room = model.Room{Remaining: r.number(), Refill: r.number(), Rate: rate}
		step.Receipt = r.text()
	}
}

// readTries reads how many tries passed, the answer to the last of those, and the
// answer to the rest.
func (r *reply) readTries(steps []shared.Step, rule *model.Rule) {
	passed := min(r.number(), int64(len(steps)))
	for _, same := range [][]shared.Step{steps[:passed], steps[passed:]} {
		if len(same) == 0 {
			continue
		}
		var answer shared.Step
		r.readAnswer(&answer, rule)
		for i := len(same) - 1; i >= 0; i-- {
			same[i].Verdict, same[i].Wait, same[i].Room, same[i].Receipt = answer.Verdict, answer.Wait, answer.Room, answer.Receipt
			if answer.Verdict == shared.Granted && answer.Room.Remaining < math.MaxInt64 {
				answer.Room.Remaining++
			}
		}
	}
}

func (r *reply) readUsage(step *shared.Step, rule *model.Rule) {
	for _, part := range rule.Specs() {
		usage := model.Usage{Remaining: math.MaxInt64}
		if !part.Rate.Infinite() {
			usage = model.Usage{Remaining: r.number(), Whole: r.number()}
		}
		step.Usage = append(step.Usage, usage)
	}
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
