package model

import (
	"math"
	"time"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

const (
	// reach bounds each number in a word's sums, so that none overflows.
	reach = 1 << 61
	// Reserved and all above it are never states; owners use them as marks.
	Reserved = 2*reach + 1
)

// Frame fits the state of a lone Smooth or Bucket into one word, which a
// compare-and-swap can update. The word is the meter's paidUntil, in the same
// ticks, but counted from a recent base time: it gives up range, never
// precision. When time outruns a frame its owner makes a new one.
//
// The zero Frame covers no time and packs no state.
type Frame struct {
	base      int64
	span      uint64 // nanoseconds covered, from base
	counts    uint64 // calls for fewer permits than this can use the word
	perNano   int64
	perPermit int64
	capacity  int64
	upFront   int64 // all ones if the cost must be stored first, else zero
	most      int64 // the most permits that a call is charged
	rule      *Rule
}

// Frame returns a frame that starts at now, or the zero Frame if r has none.
func (r *Rule) Frame(now int64) Frame {
	if len(r.parts) == 0 {
		return Frame{base: now, span: reach, rule: r} // Free: its word stays zero
	}
	p := &r.parts[0]
	if len(r.parts) > 1 || p.spec.Kind != spec.Smooth && p.spec.Kind != spec.Bucket {
		return Frame{}
	}
	m := p.meter
	capacity, fits := m.capacity.Int64()
	span := reach / m.perNano
	if !fits || capacity > reach || m.perPermit > reach || span < int64(time.Second) {
		return Frame{}
	}
	f := Frame{
		base: now, span: uint64(span), counts: uint64(min(r.Largest, reach/m.perPermit)) + 1,
		perNano: m.perNano, perPermit: m.perPermit, capacity: capacity, most: p.cost(math.MaxInt64), rule: r,
	}
	if m.payFirst {
		f.upFront = -1
	}
	return f
}

// Exists reports whether f is not the zero Frame.
func (f *Frame) Exists() bool { return f.rule != nil }

// Free reports whether the rule limits nothing. Such a frame counts no call.
func (f *Frame) Free() bool { return f.Exists() && f.perPermit == 0 }

// Covers reports whether words of this frame can be used at now.
func (f *Frame) Covers(now int64) bool { return uint64(now-f.base) < f.span }

// Expired reports whether time has outrun f, so that a new frame is due.
func (f *Frame) Expired(now int64) bool { return f.Exists() && now-f.base >= int64(f.span) }

// Counts reports whether a call for n permits can be decided by Try.
func (f *Frame) Counts(n int64) bool { return uint64(n) < f.counts }

// Try is Rule.Try on a word. The frame must cover now and count n.
func (f *Frame) Try(word, n, now int64) (charged int64, ok bool) {
	now, cost := (now-f.base)*f.perNano, min(n, f.most)*f.perPermit
	return max(word, now-f.capacity) + cost, word <= now-cost&f.upFront
}

// Wait returns the time until a call that Try has refused at now would pass.
func (f *Frame) Wait(word, n, now int64) int64 {
	missing := word + min(n, f.most)*f.perPermit&f.upFront - (now-f.base)*f.perNano
	return (missing + f.perNano - 1) / f.perNano
}

// Room is Rule.Room on a word that Try has just returned or refused at now.
func (f *Frame) Room(word, now int64) Room {
	if f.Free() {
		return Boundless
	}
	room := Room{Rate: f.rule.parts[0].spec.Rate}
	stored := (now-f.base)*f.perNano - word
	// The first call needs its own permit stored, or with pay-later nothing.
	needed := f.perPermit & f.upFront
	if stored >= needed {
		room.Remaining = (stored-needed)/f.perPermit + 1
		needed += room.Remaining * f.perPermit
	}
	if needed <= f.capacity {
		room.Refill = (needed - stored + f.perNano - 1) / f.perNano
	}
	return room
}

// Forgiven is Rule.Forgiven on a word, at any time.
func (f *Frame) Forgiven(word, now int64) float64 {
	if f.Free() {
		return 0
	}
	used := wide.From(word + f.capacity).Sub(wide.Mul(now-f.base, f.perNano))
	return wide.Max(used, wide.Int{}).Float() / float64(f.perNano)
}

// Pack returns s as a word, if the frame covers now and the debt is in reach.
func (f *Frame) Pack(s *State, now int64) (word int64, ok bool) {
	if !f.Covers(now) || f.Free() {
		return 0, f.Covers(now)
	}
	// A meter that was full at the base is as full as one that was long before.
	paidUntil := wide.Max(s.wide(0).Sub(wide.Mul(f.base, f.perNano)), wide.From(-f.capacity))
	word, fits := paidUntil.Int64()
	return word, fits && word < Reserved
}

// Unpack makes s the state that word stands for, reusing its memory.
func (f *Frame) Unpack(word int64, s *State) {
	if f.Free() {
		*s = (*s)[:0]
		return
	}
	if len(*s) != f.rule.words {
		*s = s.blank(f.rule.words)
	}
	*s.wide(0) = wide.From(word).Add(wide.Mul(f.base, f.perNano))
}
