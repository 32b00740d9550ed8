package model

import (
	"math"
	"sort"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/core/wide"
)

// wallTrust is how long the wall clock is taken to keep step with the model's
// time. Asking it for every call would double the cost of one.
const wallTrust = int64(time.Millisecond)

// calendar is the arithmetic of Calendar: a grant counts until its period ends.
type calendar struct {
	periods
	quota int64
	at    int // of its tally in a State

	wall          Wall
	lead, checked atomic.Int64 // the wall clock less the model's time, and when it was
}

// tally is the state of a calendar.
type tally struct {
	// end is when the period that it counts ends, by the wall clock. It never goes
	// back, so a clock that is set back opens no period twice.
	end  int64
	used int64 // above the quota only by a change of limit or a guest, and then not owed
	owed int64 // of overruns, to the periods that follow
	// The grants that it counts were made from first to last, in the model's time.
	first, last int64
}

func newCalendar(p *spec.Part, at int, wall Wall) *calendar {
	c := &calendar{quota: p.Burst, at: at, wall: wall}
	c.unit, c.usual, c.zone = p.Unit, int64(p.Rate.Period), p.Zone.Location()
	c.checked.Store(math.MinInt64)
	return c
}

func (c *calendar) tally(s State) *tally { return s.tally(c.at) }

// read returns the wall clock at now.
func (c *calendar) read(now int64) int64 {
	if c.wall != nil && uint64(now-c.checked.Load()) >= uint64(wallTrust) {
		c.lead.Store(c.wall(now) - now)
		c.checked.Store(now)
	}
	lead := c.lead.Load()
	if lead > 0 {
		return After(now, lead)
	}
	return now + lead
}

// current returns t for the period that it is in at the wall clock's reading.
func (c *calendar) current(t tally, wall, now int64) tally {
	if wall < t.end {
		return t
	}
	if t.owed > 0 { // each whole period since has paid a quota of it
		most := int(min((t.owed-1)/c.quota+1, (wall-t.end)/c.usual*2+2))
		passed := sort.Search(most, func(n int) bool { return c.endAfter(t.end, int64(n)) > wall })
		t.owed = max(t.owed-saturatingMul(int64(passed), c.quota), 0)
	}
	used := min(t.owed, c.quota)
	return tally{end: c.end(wall), used: used, owed: t.owed - used, first: now, last: now}
}

func (c *calendar) begin(s State, _ Start, _ int64) { c.tally(s).end = math.MinInt64 }

// open returns the tally in s, brought up to now, and the wall clock's reading.
func (c *calendar) open(s State, now int64) (t *tally, wall int64) {
	if t, wall = c.tally(s), c.read(now); wall >= t.end {
		*t = c.current(*t, wall, now)
	}
	return t, wall
}

// left is the permits that t's period still has, or less than none while it owes.
func (c *calendar) left(t *tally) int64 { return max(c.quota-t.used, 0) - t.owed }

func (t *tally) count(n, now int64) {
	if n == 0 {
		return
	}
	if t.used == 0 {
		t.first = now
	}
	t.used, t.last = saturatingAdd(t.used, n), now
}

func (c *calendar) try(s State, n, now int64) (State, bool) {
	t, _ := c.open(s, now)
	if n > c.left(t) {
		return s, false
	}
	t.count(n, now)
	return s, true
}

func (c *calendar) due(s State, ahead, n, from int64) int64 {
	wanted, t := saturatingAdd(ahead, n), c.tally(s)
	if wanted <= c.left(t) {
		return from // a later period has no less
	}
	wall := c.read(from)
	if wall >= t.end {
		current := c.current(*t, wall, from)
		if t = &current; wanted <= c.left(t) {
			return from
		}
	}
	// Only those ahead can use what is left, as a call is not split between periods.
	opens, unserved := t.end, saturatingAdd(wanted-min(max(c.left(t), 0), ahead), t.owed)
	if unserved > c.quota {
		opens = c.endAfter(t.end, (unserved-1)/c.quota-1)
	}
	return After(from, Until(opens, wall))
}

// endsBy reports whether the period that it is in at now has ended at a later time.
func (c *calendar) endsBy(s State, now, later int64) bool {
	t, wall := c.open(s, now)
	return later-now >= Until(t.end, wall)
}

func (c *calendar) charge(s State, ch charge) State {
	t, _ := c.open(s, ch.now)
	fits := ch.permits
	if !ch.guest {
		fits = min(fits, max(c.left(t), 0))
	}
	t.count(fits, ch.now)
	t.owed = saturatingAdd(t.owed, ch.permits-fits)
	return s
}

func (c *calendar) refund(s State, n int64, grant granted, now int64) State {
	t, _ := c.open(s, now)
	if grant.time < t.first {
		return s
	}
	// What is owed takes the room that this makes.
	owed := t.owed
	t.used, t.owed = t.used-min(n, t.used), 0
	return c.charge(s, charge{permits: owed, now: now})
}

func (c *calendar) room(s State, now int64) (calls, refill int64) {
	switch t, wall := c.open(s, now); {
	case t.used == 0:
		return c.quota, 0
	case t.owed < c.quota:
		return max(c.left(t), 0), Until(t.end, wall)
	}
	return 0, Until(c.due(s, 0, 1, now), now)
}

func (c *calendar) whole(s State, now int64) int64 { return c.due(s, 0, c.quota, now) }

func (c *calendar) rested(s State, now int64) int64 { return c.whole(s, now) }

func (c *calendar) forgiven(s State, now int64) float64 {
	t, left := c.tally(s), float64(Until(c.whole(s, now), now))
	if left == 0 || t.owed > 0 {
		return left
	}
	return weigh(t.used, c.quota, float64(c.usual), left)
}

func (c *calendar) horizon(now int64) int64 {
	wall := c.read(now)
	return now - (wall - c.start(wall))
}

// recall knows only when the first and the last grant were made. It takes the
// others to be spread evenly, and dates them all as late as they can be.
func (c *calendar) recall(s State, horizon, now int64, grants []entry) history {
	t, _ := c.open(s, now)
	if used := t.used; used > 0 && t.last >= horizon {
		if t.first < horizon {
			used = wide.Mul(used, t.last-horizon+1).DivUp(t.last - t.first + 1)
		}
		grants = append(grants, entry{t.last, used})
	}
	return history{grants: grants, since: t.first, owed: t.owed}
}

func (c *calendar) inherit(s State, h history, now int64) State {
	t, _ := c.open(s, now)
	for _, e := range h.grants {
		t.count(e.permits, min(e.time, now))
	}
	if t.used > 0 {
		t.first = min(t.first, max(h.since, c.horizon(now)))
	}
	return c.charge(s, charge{permits: h.owed, now: now})
}
