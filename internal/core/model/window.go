package model

import (
	"math"
	"sort"

	"github.com/pace/pace/internal/core/spec"
)

const (
	// ExactEntries is how many grants a window's log keeps apart.
	ExactEntries = 512
	// Cells is how finely a log that would be longer still divides the period. Grants
	// in one cell share the time of the last, so each counts at most 0.4% too long.
	Cells = 256
)

// window is the arithmetic of Window: a grant counts from its time until one
// period later, exclusive. Its state is a log of the grants that may still count.
//
// Think of the quota as seats, each taken for a period. An overrun takes the free
// ones and owes the rest, and what is owed takes each seat as it comes free. So
// while anything is owed the log is full, and repeats itself in every period.
// A log can also hold more than the quota, after a change of limit or a guest's
// charge. That is not owed: it just expires.
type window struct {
	quota, period int64
	cell          int64

	at       int     // of its logHead in a State
	logs     int     // where the first window's log starts
	previous *window // the one whose log comes before
	first    shape   // of a log that has just begun
}

func newWindow(p *spec.Part, at int, previous *window) *window {
	w := &window{quota: p.Burst, period: int64(p.Rate.Period), at: at, previous: previous}
	w.cell, w.first = max(w.period/Cells, 1), w.shapeFor(1, 0)
	return w
}

func (w *window) begin(s State, _ Start, _ int64) { s.head(w.at).shape = w.first }

func (w *window) expired(granted, now int64) bool { return now-granted >= w.period }

// expire drops the entries that no longer count at now.
func (w *window) expire(l log, now int64) {
	// No entry is older than since, and reading that spares a look into the ring.
	if w.expired(l.since, now) {
		w.dropExpired(l, now)
	}
}

func (w *window) dropExpired(l log, now int64) {
	for l.count > 0 && w.expired(l.timeOf(bitsAt(l.bits, l.bitOf(0))), now) {
		oldest := l.entry(0)
		l.dropOldest()
		if l.total -= oldest.permits; l.owed() > 0 {
			w.repay(l, oldest.time+w.period, now)
		}
	}
}

// repay gives what is owed the seats that came free at a time up to now.
func (w *window) repay(l log, freed, now int64) {
	owed := l.owed()
	seats := min(owed, w.quota-(l.total-owed))
	if seats <= 0 {
		return
	}
	if w.moveSince(l, freed); l.count > 0 {
		freed = max(freed, l.time(int(l.count)-1)) // a lease's entry can be later
	}
	l.push(entry{freed, seats})
	owed -= seats
	// Whole periods pass in one step, or a huge overrun would take as many.
	if periods := min(owed/w.quota, (now-freed)/w.period); periods > 0 {
		for i := range int(l.count) {
			l.set(i, entry{l.time(i) + periods*w.period, l.permits(i)})
		}
		l.since += periods * w.period
		owed, l.total = owed-periods*w.quota, l.total-periods*w.quota
	}
	l.setOwed(owed)
}

// moveSince lets the log hold an entry for any time up to Lateness after now. The
// entries in it must still count at now.
func (w *window) moveSince(l log, now int64) {
	if now-l.since > w.period {
		l.since = now - w.period
	}
}

func (w *window) try(s State, n, now int64) (State, bool) {
	l := w.log(s)
	if w.expire(l, now); l.total > w.quota-n {
		return s, false
	}
	return w.record(s, l, n, now, now), true
}

func (w *window) due(s State, ahead, n, from int64) int64 {
	wanted, total := saturatingAdd(ahead, n), s.head(w.at).total
	if total <= w.quota-wanted {
		return from
	}
	// The call's last permit gets the seat of the seat-th oldest permit in the log,
	// after so many others have each had it for a period.
	l := w.log(s)
	seat, turns := int64(min(uint64(total)+uint64(wanted)-uint64(w.quota), math.MaxInt64)), int64(0)
	if logged := total - l.owed(); seat > logged {
		turns = (seat-logged-1)/w.quota + 1
		seat -= turns * w.quota
		// Those ahead cannot have taken it before from.
		from = After(from, saturatingMul(max(wanted-1, 0)/w.quota, w.period))
	}
	if seat <= 0 { // it is free
		return from
	}
	i := 0
	if total-l.owed() == int64(l.count) {
		i = int(seat) - 1 // each entry is one permit
	} else {
		for seat -= l.permits(0); seat > 0; seat -= l.permits(i) {
			i++
		}
	}
	return max(from, After(l.time(i), saturatingMul(saturatingAdd(turns, 1), w.period)))
}

func (w *window) charge(s State, c charge) State {
	l := w.log(s)
	w.expire(l, c.now)
	n := min(c.permits, math.MaxInt64-l.total)
	if c.guest {
		return w.record(s, l, n, c.now, c.until)
	}
	fits := min(n, max(w.quota-l.total, 0))
	return w.owe(w.record(s, l, fits, c.now, c.until), n-fits)
}

// owe adds to what a full log owes.
func (w *window) owe(s State, n int64) State {
	if n == 0 {
		return s
	}
	l := w.log(s)
	owed := l.owed() + n
	if !l.holds(owed) {
		s = w.grown(s, 0, owed)
		l = w.log(s)
	}
	l.setOwed(owed)
	l.total += n
	return s
}

// record logs n permits that were granted at now and count from until. l is the
// log of s, and has expired up to now.
func (w *window) record(s State, l log, n, now, until int64) State {
	if n == 0 {
		return s
	}
	e, at := entry{until, n}, int(l.count)
	if at == 0 {
		l.since = now
	} else if last := l.entry(at - 1); last.time >= until || at == ExactEntries && w.sameCell(last.time, until) {
		at, e = at-1, entry{max(last.time, until), n + last.permits}
	} else if at == ExactEntries {
		s = w.coarsen(s)
		return w.record(s, w.log(s), n, now, until)
	}
	if at == int(l.capacity) || !l.holds(e.permits) {
		s = w.grown(s, at+1, e.permits)
		l = w.log(s)
	}
	w.moveSince(l, now)
	l.set(at, e)
	l.count, l.total = uint16(at+1), l.total+n
	return s
}

// sameCell reports whether a and the later b are in one cell.
func (w *window) sameCell(a, b int64) bool { return uint64(b-a) <= uint64(b)%uint64(w.cell) }

// coarsen merges the entries of each cell, which frees about half of a full log.
func (w *window) coarsen(s State) State {
	l := w.log(s)
	if !l.holds(l.total) { // it is overfull, so a sum may be too large for an entry
		s = w.grown(s, 0, l.total)
		l = w.log(s)
	}
	// Cells can be too many if the period is under a microsecond, or leases reach far
	// beyond it. Those then merge into the newest entry.
	kept, merged := 0, l.entry(0)
	for i := 1; i < int(l.count); i++ {
		next := l.entry(i)
		if w.sameCell(merged.time, next.time) || kept == ExactEntries-2 {
			next.permits += merged.permits
		} else {
			l.set(kept, merged)
			kept++
		}
		merged = next
	}
	l.set(kept, merged)
	l.count = uint16(kept + 1)
	return s
}

// refund takes permits out of the grant's entry, if the grant still counts. That is
// the first entry from its time on. Leases log ahead of time, so among them it may be
// another's: taking the earliest first errs on the safe side, and keeps the sum right.
func (w *window) refund(s State, n int64, grant granted, now int64) State {
	l := w.log(s)
	if w.expire(l, now); grant.time < l.since || w.expired(grant.time, now) {
		return s
	}
	i := sort.Search(int(l.count), func(i int) bool { return l.time(i) >= grant.time })
	for n > 0 && i < int(l.count) {
		e := l.entry(i)
		taken := min(n, e.permits)
		if n, l.total = n-taken, l.total-taken; taken < e.permits {
			l.set(i, entry{e.time, e.permits - taken})
		} else {
			l.drop(i)
		}
	}
	// What is owed takes the seats that this has freed.
	owed := l.owed()
	l.setOwed(0)
	l.total -= owed
	return w.charge(s, charge{permits: owed, now: now, until: now})
}

func (w *window) room(s State, now int64) (calls, refill int64) {
	l := w.log(s)
	switch w.expire(l, now); {
	case l.total == 0:
		return w.quota, 0
	case l.total <= w.quota:
		return w.quota - l.total, Until(After(l.time(0), w.period), now)
	}
	return 0, Until(w.due(s, 0, 1, now), now)
}

func (w *window) whole(s State, now int64) int64 {
	if l := w.log(s); l.count > 0 && l.owed() == 0 {
		return max(now, After(l.time(int(l.count)-1), w.period))
	}
	return w.due(s, 0, w.quota, now)
}

func (w *window) rested(s State, now int64) int64 { return w.whole(s, now) }

// forgiven goes by permits before age: a key that has used all of its quota is
// further from idle than a newer one that has used little.
func (w *window) forgiven(s State, now int64) float64 {
	l, left := w.log(s), float64(Until(w.whole(s, now), now))
	if left == 0 || l.owed() > 0 {
		return left
	}
	used := l.total
	for i := 0; w.expired(l.time(i), now); i++ {
		used -= l.permits(i)
	}
	return weigh(used, w.quota, float64(w.period), left)
}

// weigh is forgiven for a counter that has used so much of its quota, and is whole
// in a time left. Age takes off at most half a permit.
func weigh(used, quota int64, period, left float64) float64 {
	return (float64(min(used, quota)-1)*period + (period+min(left, period))/2) / float64(quota)
}

func (w *window) horizon(now int64) int64 { return max(now, math.MinInt64+w.period) - w.period + 1 }

func (w *window) recall(s State, horizon, now int64, grants []entry) history {
	l := w.log(s)
	w.expire(l, now)
	for i := range int(l.count) {
		if e := l.entry(i); e.time >= horizon {
			grants = append(grants, e)
		}
	}
	return history{grants: grants, since: max(l.since, w.horizon(now)), owed: l.owed()}
}

func (w *window) inherit(s State, h history, now int64) State {
	for i, e := range h.grants {
		s = w.record(s, w.log(s), e.permits, min(e.time, now), e.time)
		if head := s.head(w.at); i == 0 {
			head.since = min(head.since, max(h.since, w.horizon(now)))
		}
	}
	return w.charge(s, charge{permits: h.owed, now: now, until: now})
}
