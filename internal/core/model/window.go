package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/pace/pace/internal/core/wide"
)

const (
	// ExactEntries is how many grants a window's log keeps apart.
	ExactEntries = 512
	// Cells is how finely a longer log still divides the period. Grants in one
	// cell share the time of the last, so each counts at most 0.4% too long.
	Cells = 256
	// firstEntries fill a cache line, and spare a short log its regrowth.
	firstEntries = 4
)

// window is the arithmetic of Window: a grant counts from its time until one
// period later, exclusive.
type window struct{ permits, period int64 }

// log is the state of a window: the grants that may still count, oldest first.
type log struct {
	entries []entry
	expired int      // entries before this index are dead; their room is reused
	used    wide.Int // the sum of the live entries
	since   int64    // grants before this time are not in the log
}

// entry holds the permits granted after the entry before it, up to its time.
type entry struct{ time, permits int64 }

func (l *log) live() []entry { return l.entries[l.expired:] }

func (w window) expire(l *log, now int64) {
	for _, oldest := range l.live() {
		if now-oldest.time < w.period {
			return
		}
		l.used = l.used.Sub(wide.From(oldest.permits))
		l.since = oldest.time + 1
		l.expired++
	}
}

// excess is by how much n more permits would overfill the log.
func (w window) excess(l *log, n int64) wide.Int { return l.used.Add(wide.From(n - w.permits)) }

func (w window) due(l *log, n, from int64) int64 {
	excess := w.excess(l, n)
	for _, oldest := range l.live() {
		if !excess.Positive() {
			break
		}
		excess = excess.Sub(wide.From(oldest.permits))
		from = max(from, After(oldest.time, w.period))
	}
	return from
}

func (w window) charge(l *log, n, now int64) {
	if n == 0 {
		return
	}
	w.expire(l, now)
	if live := l.live(); len(live) == 0 {
		l.entries, l.expired, l.since = slices.Grow(l.entries[:0], int(min(w.permits, firstEntries))), 0, now
	} else if last := &live[len(live)-1]; last.time >= now || len(live) >= ExactEntries && w.sameCell(last.time, now) {
		n = min(n, math.MaxInt64-last.permits)
		*last = entry{max(last.time, now), last.permits + n}
		l.used = l.used.Add(wide.From(n))
		return
	}
	if len(l.entries) == cap(l.entries) && l.expired > len(l.entries)/4 {
		l.entries, l.expired = append(l.entries[:0], l.live()...), 0
	}
	l.entries = append(l.entries, entry{now, n})
	l.used = l.used.Add(wide.From(n))
}

func (w window) sameCell(a, b int64) bool {
	cell := max(w.period/Cells, 1)
	return a/cell == b/cell
}

// refund takes n permits out of the entry of the grant made at granted.
func (w window) refund(l *log, n, granted, now int64) {
	w.expire(l, now)
	live := l.live()
	i, _ := slices.BinarySearchFunc(live, granted, func(e entry, t int64) int { return cmp.Compare(e.time, t) })
	if granted < l.since || i == len(live) {
		return
	}
	n = min(n, live[i].permits)
	l.used = l.used.Sub(wide.From(n))
	if live[i].permits -= n; live[i].permits == 0 {
		l.entries = slices.Delete(l.entries, l.expired+i, l.expired+i+1)
	}
}

// remaining returns the room at now and the time until it grows.
func (w window) remaining(l *log, now int64) (room, refill int64) {
	w.expire(l, now)
	if excess := w.excess(l, 0); excess.Negative() {
		room, _ = wide.Int{}.Sub(excess).Int64()
	}
	if room == w.permits {
		return room, 0
	}
	return room, Until(w.due(l, room+1, now), now)
}

// load goes by permits before age: a key that has used all of its quota is
// further from idle than a newer one that has used little.
func (w window) load(l log, now int64) float64 {
	w.expire(&l, now)
	live := l.live()
	if len(live) == 0 {
		return 0
	}
	age := float64(max(now-live[len(live)-1].time, 0)) / float64(w.period)
	return (l.used.Float() - age/2) / float64(w.permits)
}
