package model

import "math/bits"

// logHead is the part of a window's state that does not move.
type logHead struct {
	total int64 // the permits of all entries, and those owed
	// Grants before since are not in the log. No entry is more than a period and
	// Lateness after it, so the low bits of an entry's time say all.
	since int64
	shape
	oldest, count uint16
}

// shape says how a log's bits are laid out. First come the permits owed, in width
// bits. Then comes a ring of entries, each a time in timeBits and its permits in
// width. At 100/min that is 43 bits for a grant.
type shape struct {
	capacity        uint16
	timeBits, width uint8
}

func (s shape) words() int {
	return (int(s.width) + int(s.capacity)*int(s.timeBits+s.width) + 63) / 64
}

// log is a window's view of a State. At four words it stays in registers.
type log struct {
	*logHead
	bits []uint64
}

// firstLogBits hold the five entries of a login limit, and spare a short log its
// regrowth. With its head and a lock, such a log fills a cache line.
const firstLogBits = 256

// shapeFor returns a shape for a log that must hold so many entries of up to so
// many permits. It has entries to spare, but not more than the quota can fill.
func (w *window) shapeFor(entries int, permits int64) shape {
	timeBits, width := bits.Len64(uint64(w.period)+uint64(Lateness)), bits.Len64(uint64(max(permits, w.quota)))
	capacity := max((firstLogBits-width)/(timeBits+width), 2*(entries-1))
	if int64(entries) <= w.quota {
		capacity = int(min(int64(capacity), w.quota))
	}
	return shape{uint16(min(capacity, ExactEntries)), uint8(timeBits), uint8(width)}
}

// logAt returns where in s the bits of w's log start.
func (w *window) logAt(s State) int {
	if w.previous == nil {
		return w.logs
	}
	return w.previous.logEnd(s)
}

func (w *window) logEnd(s State) int { return w.logAt(s) + s.head(w.at).words() }

func (w *window) log(s State) log { return log{s.head(w.at), s[w.logAt(s):]} }

// grown returns a copy of s whose log holds so many entries, and so
// many permits in each.
func (w *window) grown(s State, entries int, permits int64) State {
	old, at := w.log(s), w.logAt(s)
	larger := w.shapeFor(entries, permits)
	if larger.width = max(larger.width, old.width); entries <= int(old.capacity) {
		larger.capacity = old.capacity
	}
	before, after := s[:at], s[at+old.words():]
	s = make(State, at+larger.words()+len(after))
	copy(s, before)
	copy(s[at+larger.words():], after)
	l := w.log(s)
	l.shape, l.oldest = larger, 0
	l.setOwed(old.owed())
	for i := range int(old.count) {
		l.set(i, old.entry(i))
	}
	return s
}

// holds reports whether an entry, or what is owed, can be so many permits.
func (l log) holds(permits int64) bool { return uint64(permits)>>(l.width&63) == 0 }

func (l log) owed() int64 { return int64(l.bits[0] & lowBits(l.width)) }

func (l log) setOwed(permits int64) { l.bits[0] = l.bits[0]&^lowBits(l.width) | uint64(permits) }

// bitOf returns where the i-th oldest entry starts.
func (l *logHead) bitOf(i int) uint {
	if i += int(l.oldest); i >= int(l.capacity) {
		i -= int(l.capacity)
	}
	return uint(l.width) + uint(i)*uint(l.timeBits+l.width)
}

// timeOf restores the high bits of an entry's time.
func (l *logHead) timeOf(low uint64) int64 {
	return l.since + int64((low-uint64(l.since))&lowBits(l.timeBits))
}

func (l log) time(i int) int64 { return l.timeOf(bitsAt(l.bits, l.bitOf(i))) }

func (l log) permits(i int) int64 {
	return int64(bitsAt(l.bits, l.bitOf(i)+uint(l.timeBits)) & lowBits(l.width))
}

func (l log) entry(i int) entry {
	bit := l.bitOf(i)
	return entry{l.timeOf(bitsAt(l.bits, bit)), int64(bitsAt(l.bits, bit+uint(l.timeBits)) & lowBits(l.width))}
}

func (l log) set(i int, e entry) {
	bit := l.bitOf(i)
	setBits(l.bits, bit, lowBits(l.timeBits), uint64(e.time))
	setBits(l.bits, bit+uint(l.timeBits), lowBits(l.width), uint64(e.permits))
}

func (l log) push(e entry) {
	l.set(int(l.count), e)
	l.count++
}

func (l log) dropOldest() {
	if l.oldest++; l.oldest == l.capacity {
		l.oldest = 0
	}
	l.count--
}

// drop removes the i-th oldest entry.
func (l log) drop(i int) {
	for l.count--; i < int(l.count); i++ {
		l.set(i, l.entry(i+1))
	}
}

// lowBits returns a mask of 1 to 64 bits.
func lowBits(n uint8) uint64 { return ^uint64(0) >> (-n & 63) }

// bitsAt returns the 64 bits from a bit on. Any past the end are of no meaning.
func bitsAt(words []uint64, bit uint) uint64 {
	return words[bit/64]>>(bit%64) | words[min(bit/64+1, uint(len(words)-1))]<<1<<(^bit%64)
}

// setBits writes the masked bits of a value from a bit on.
func setBits(words []uint64, bit uint, mask, value uint64) {
	word := &words[bit/64]
	*word ^= (*word ^ value<<(bit%64)) & (mask << (bit % 64))
	if mask = mask >> 1 >> (^bit % 64); mask != 0 {
		word = &words[bit/64+1]
		*word ^= (*word ^ value>>(-bit%64)) & mask
	}
}
