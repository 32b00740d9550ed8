package statefile

import (
	"cmp"
	"slices"
	"time"

	"github.com/pace/pace/internal/core/model"
)

const (
	maxWaiters = 4096
	// Nobody can wake a waiter, so it looks at the file at least this often, to
	// notice refunds, a new limit, and those ahead of it leaving.
	lookEvery = 500 * time.Millisecond
	// lookPerWaiter stretches that for a long line, whose looks take longer too.
	lookPerWaiter = 10 * time.Millisecond
	// grace is how late a waiter may be for its next look before it is taken
	// for dead. If it does come, its ticket gets it its place back.
	grace = 250 * time.Millisecond
)

// A waiter is a place in the line. It holds no permits.
type waiter struct {
	Ticket, Permits int64
	Back            int64 // when it will look again
}

// A caller is what one call remembers between its looks at the file.
type caller struct {
	permits int64
	ticket  int64 // 0 until it has waited
	looked  int64 // it could not be served at this time
}

type outcome uint8

const (
	granted outcome = iota + 1
	waiting
	late
	crowded
	tooLarge
)

// An answer is the result of one look.
type answer struct {
	outcome   outcome
	wait, nap int64 // until the caller is due, and until it must look again
	room      model.Room
	piece     int64
	receipt   receipt
}

// ask grants c's permits, gives it a place in line, or turns it away if it
// cannot be served within patience.
func (s *state) ask(c *caller, patience int64) answer {
	s.remove(c.ticket)
	if c.permits > s.rule.Largest {
		return answer{outcome: tooLarge}
	}
	place, from := len(s.Line), s.Now
	if c.ticket != 0 {
		place, _ = slices.BinarySearchFunc(s.Line, c.ticket, func(w waiter, ticket int64) int { return cmp.Compare(w.Ticket, ticket) })
		// As in memory, a late timer costs nothing, but a stall earns no flood.
		from = min(max(c.looked, s.Now-model.Lateness), s.Now)
	}
	wait := s.waitBehind(s.Line[:place], c.permits, from)
	switch {
	case wait == 0:
		s.rule.Serve(&s.usage, c.permits, from, s.rule.Due(&s.usage, c.permits, from), s.Now)
		return answer{outcome: granted, room: s.room(), piece: s.rule.Piece, receipt: receipt{c.permits, s.Now, s.Era}}
	case wait > patience:
		// A retry would go behind all who stay.
		return answer{outcome: late, wait: s.waitBehind(s.Line, c.permits, s.Now), room: s.room()}
	case c.ticket == 0 && len(s.Line) >= maxWaiters:
		return answer{outcome: crowded, wait: wait, room: s.room()}
	case c.ticket == 0:
		c.ticket = s.nextSerial()
	}
	nap := min(wait, int64(max(lookEvery, time.Duration(len(s.Line))*lookPerWaiter)))
	c.looked, s.Line = s.Now, slices.Insert(s.Line, place, waiter{c.ticket, c.permits, model.After(s.Now, nap)})
	return answer{outcome: waiting, nap: nap}
}

// remove takes a ticket out of the line, and with it the waiters that are gone.
func (s *state) remove(ticket int64) {
	s.Line = slices.DeleteFunc(s.Line, func(w waiter) bool {
		return w.Ticket == ticket || w.Back < s.Now-int64(grace) || w.Permits > s.rule.Largest
	})
}

// waitBehind returns how long a call for n permits must wait if those ahead are
// served first, each as soon after from as it can be.
func (s *state) waitBehind(ahead []waiter, n, from int64) int64 {
	var plan model.State
	plan.CopyFrom(&s.usage)
	last := s.Now
	for _, w := range ahead {
		due := s.rule.Due(&plan, w.Permits, from)
		last = max(last, due)
		s.rule.Serve(&plan, w.Permits, from, due, last)
	}
	return model.Until(max(last, s.rule.Due(&plan, n, from)), s.Now)
}

// room is what a new call could take now.
func (s *state) room() model.Room {
	room := s.rule.Room(&s.usage, s.Now)
	if len(s.Line) > 0 {
		if wait := s.waitBehind(s.Line, 1, s.Now); wait > 0 {
			room.Refill = wait
		}
		room.Remaining = 0 // what is left belongs to those who wait
	}
	return room
}
