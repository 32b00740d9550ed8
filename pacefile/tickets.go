package pacefile

import (
	"slices"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/shared"
)

// A ticket stands for all the waiters of one process. Tickets are kept in the order
// of their first waiters' stamps.
type ticket struct {
	Process     int64
	First, Last int64 // the stamps of its first and last waiters
	Due         int64 // of the first; Never if it waits for a place
	Lapses      int64 // when the process is taken for dead
	Head        int64 // the permits that the first wants
	All         queue.Demand
	Era         queue.Era // of the edition that judges them
}

// readTickets leaves only other processes' live tickets. It returns a stamp later
// than any yet given, and the soonest that any waiter was to be due.
func (s *state) readTickets(process int64) (stamp, due int64) {
	stamp, due = max(s.Now, 1), model.Never
	for _, e := range s.line.Editions(s.Now)[1:] {
		s.rivals = append(s.rivals, e.Era)
	}
	s.Tickets = slices.DeleteFunc(s.Tickets, func(t ticket) bool {
		if t.Lapses >= s.Now || t.Process == process {
			stamp, due = max(stamp, model.After(t.Last, 1)), min(due, t.Due)
		}
		return t.Lapses < s.Now || t.Process == process
	})
	return stamp, due
}

// owed returns what other processes are known to want before a stamp: each first
// waiter that is before it, and each whole line whose last is.
func (s *state) owed(stamp int64) (ahead queue.Demand, tickets int) {
	for _, t := range s.Tickets {
		if t.First >= stamp {
			break
		}
		switch tickets++; {
		case !slices.Contains(s.rivals, t.Era) && t.Last < stamp:
			ahead = ahead.Plus(t.All)
		case !slices.Contains(s.rivals, t.Era) || t.Due <= s.Now+shared.NearTurn:
			ahead = ahead.Plus(queue.DemandOf(t.Head))
		default: // waiters under a far slower limit must not hold up this one's for as long as they wait
			ahead.Waiters++
		}
	}
	return ahead, tickets
}

// places are the calls that one process has in flight. It says how many at every
// visit, and loses them if it stops visiting.
type places struct{ Process, Count, Lapses int64 }

// readPlaces leaves only other processes' live places, and counts them.
func (s *state) readPlaces(process int64) (used int64) {
	s.Places = slices.DeleteFunc(s.Places, func(p places) bool { return p.Process == process || p.Lapses < s.Now })
	for _, p := range s.Places {
		used += p.Count
	}
	return used
}
