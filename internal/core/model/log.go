package model

import (
	"math/bits"
	"slices"
)

// logHead is the part of a window's state that has a fixed place.
type logHead struct {
	total int64 // the permits of all entries, and those owed
	// Grants before since are not in the log. No entry is more than a period and
	// Lateness after it, so the low bits of an entry's time say all.
	since int64
	shape
	oldest, count uint16
}

// shape says how a log's bits are laid out. First come the permits owed, in width
// bits. Then comes a ring of entries, each a time in the window's timeBits and its
// permits in width. At 100/min that is 43 bits for a grant.
type shape struct {
	capacity uint16
	width    uint16
}

// log is a window's view of a State.
type log struct {
	*logHead
	bits     []uint64
	timeBits uint
}

// firstLogBits hold the five entries of a login limit, and spare a short log its
// regrowth. With its head and a lock, such a log fills a cache line.
const firstLogBits = 256

// shapeFor returns a shape for a log that needs room for so many entries of up to
// so many permits. It has room to spare, but not more than the quota can fill.
func (w *window) shapeFor(entries int, permits int64) shape {
	width := bits.Len64(uint64(max(permits, w.quota)))
	capacity := max((firstLogBits-width)/(int(w.timeBits)+width), 2*(entries-1))
	if int64(entries) <= w.quota {
		capacity = int(min(int64(capacity), w.quota))
	}
	return shape{uint16(min(capacity, ExactEntries)), uint16(width)}
}

func (w *window) logWords(s shape) int {
	return (int(s.width) + int(s.capacity)*(int(w.timeBits)+int(s.width)) + 63) / 64
}

// logAt returns where in s the bits of w's log start.
func (w *window) logAt(s State) int {
	at := w.logs
	for w := w.previous; w != nil; w = w.previous {
		at += w.logWords(w.head(s).shape)
	}
	return at
}

func (w *window) head(s State) *logHead { return fieldsAt[logHead](s, w.at) }

func (w *window) log(s State) log { return log{w.head(s), s[w.logAt(s):], w.timeBits} }

// grown returns a copy of s whose log has room for so many entries, and for so
// many permits in each.
func (w *window) grown(s State, entries int, permits int64) State {
	old, at := w.log(s), w.logAt(s)
	larger := w.shapeFor(entries, permits)
	if larger.width = max(larger.width, old.width); entries <= int(old.capacity) {
		larger.capacity = old.capacity
	}
	var blank [(64 + ExactEntries*128) / 64]uint64
	s = slices.Concat(s[:at], blank[:w.logWords(larger)], s[at+w.logWords(old.shape):])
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

func (l log) owed() int64 { return int64(l.read(0, uint(l.width))) }

func (l log) setOwed(permits int64) { l.write(0, uint(l.width), uint64(permits)) }

// bitOf returns where the i-th oldest entry starts.
func (l log) bitOf(i int) uint {
	if i += int(l.oldest); i >= int(l.capacity) {
		i -= int(l.capacity)
	}
	return uint(l.width) + uint(i)*(l.timeBits+uint(l.width))
}

func (l log) time(i int) int64 {
	return l.since + int64((l.read(l.bitOf(i), l.timeBits)-uint64(l.since))&lowBits(l.timeBits))
}

func (l log) permits(i int) int64 { return int64(l.read(l.bitOf(i)+l.timeBits, uint(l.width))) }

func (l log) entry(i int) entry { return entry{l.time(i), l.permits(i)} }

func (l log) set(i int, e entry) {
	bit := l.bitOf(i)
	l.write(bit, l.timeBits, uint64(e.time))
	l.write(bit+l.timeBits, uint(l.width), uint64(e.permits))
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
func lowBits(n uint) uint64 { return ^uint64(0) >> (-n & 63) }

func (l log) read(bit, n uint) uint64 {
	word, shift := bit/64, bit%64
	value := l.bits[word] >> shift
	if shift+n > 64 {
		value |= l.bits[word+1] << (-shift & 63)
	}
	return value & lowBits(n)
}

func (l log) write(bit, n uint, value uint64) {
	word, shift, mask := bit/64, bit%64, lowBits(n)
	l.bits[word] = l.bits[word]&^(mask<<shift) | value&mask<<shift
	if shift+n > 64 {
		l.bits[word+1] = l.bits[word+1]&^(mask>>(-shift&63)) | value&mask>>(-shift&63)
	}
}
