// Package shared is a process's side of a limit that several processes share,
// in Redis or in a file.
//
// Callers wait in their own process, in a line for each key. The line visits the
// store, one visit at a time, to ask for its first waiters and to run its errands.
// The store decides a visit atomically and charges only what it grants. If anyone
// is left waiting, it keeps a ticket for the process, so that later calls of other
// processes leave alone what these are owed:
//
//	callers -> line -> Visit -> [Breaker -> Batcher] -> Store
//	            ^                                         |
//	            +------------- answers -------------------+
//
// Nothing can wake another process, so a line visits again when its first waiter is
// due, after any change that its own process makes, and otherwise at growing gaps.
//
// This file is all that a store must know.
package shared

import (
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// These bind both stores. The Redis script has its own copies.
const (
	// TicketGrace is how late a process may be for the visit that it promised
	// before its ticket lapses. If it does come, its stamps get it its turn back.
	TicketGrace = int64(250 * time.Millisecond)
	// NearTurn is how soon a waiter must be due for others to wait for it when its claim
	// is weak: it is under another limit, or has inherited its turn.
	NearTurn = int64(500 * time.Millisecond)
	// MaxTickets bounds the processes that wait on one key, and so a visit's work.
	MaxTickets = 4096
	// PlaceLife is how long after its last visit a process keeps its places.
	PlaceLife = int64(12 * time.Second)
)

// A Store decides visits.
type Store interface {
	// Post starts a visit and does not block. The store fills in the answers, and
	// sooner or later, perhaps before it returns, calls Finish.
	Post(*Visit)
}

// A Visit is all that one process has to say about one key at one moment.
type Visit struct {
	Key   string
	Limit *Limit
	// Steps are taken in order: changes, then waiters, then questions. A visit with
	// no line is a probe, which changes nothing.
	Steps []Step

	Places    int64 // that the process holds, before these steps
	LastStamp int64 // of its last waiter that has one
	Gap       int64 // it will be back by then, if anyone is left waiting
	// Advance is how long before its time a store that is far away may grant a waiter.
	// Otherwise each round trip would bring no more than the burst and the lateness.
	Advance int64
	Lease   queue.Demand // to take ahead, if nobody is

	Summary Summary
	// Node is for a store with several servers to note the key's.
	Node string

	line     *line
	view     *View
	began    int64     // on the client's clock
	overdue  []*waiter // for whom this is the last chance
	riders   []*errand // that have no step of their own
	reviewed bool      // it asks which waiters have become late
	// posted and over belong to the Batcher.
	posted time.Time
	over   bool
}

// Probe reports whether the visit only asks if the store is there.
func (v *Visit) Probe() bool { return v.line == nil }

// Finish ends a visit and takes it back, with its answers or else with why it has none. The error is
// an [Outage], a [Busy], or one that no retry will mend.
func (v *Visit) Finish(err error) {
	if v.line != nil {
		v.line.conclude(v, err)
	}
}

// Outage is a failure that may pass. The visit may have been decided, once.
type Outage struct{ Err error }

func (o Outage) Error() string { return o.Err.Error() }
func (o Outage) Unwrap() error { return o.Err }

// Busy says that the store has not decided the visit, as another process keeps it
// locked. The line asks again.
type Busy struct{ Err error }

func (b Busy) Error() string { return b.Err.Error() }
func (b Busy) Unwrap() error { return b.Err }

// Verb is what a Step does. The script knows them by number.
type Verb byte

// The verbs, with the fields of a Step that each reads.
const (
	Take    Verb = iota + 1 // Permits, MaxWait, Stamp; a grant holds a place
	Pass                    // the same, but it only needs a place to be free
	Behind                  // Demand: waiters that are not listed stand here
	Overrun                 // Permits more, for the grant of Receipt
	Refund                  // Permits and Calls back, of the grant or lease of Receipt
	Pause                   // for MaxWait
	Reset
	Status
	Usage
)

// Asks reports whether the verb is a waiter's.
func (v Verb) Asks() bool { return v == Take || v == Pass }

// A Step is one verb and its answer.
type Step struct {
	Verb Verb
	queue.Demand
	MaxWait int64
	// Stamp is when the store first saw a waiter, on the key's clock, or 0 for a
	// newcomer. Stamps give the order among processes.
	Stamp int64
	// Receipt is the store's own text. A grant's answer sets it.
	Receipt string

	Verdict Verdict
	Wait    int64 // until the call, or for Status a call for one permit, may pass
	Room    model.Room
	Usage   []model.Usage // for each part of the limit

	waiter *waiter
	errand *errand
}

// Repeats reports whether s and the step before it are both tries for one permit,
// which a store can decide together.
func (s *Step) Repeats(before *Step) bool { return s.isTry() && before.isTry() }

func (s *Step) isTry() bool {
	return s.Verb == Take && s.Permits == 1 && s.MaxWait == 0 && s.Stamp == 0
}

// Verdict is what became of a waiter. The script knows them by number.
type Verdict byte

// The verdicts. Only Granted takes anything.
const (
	Granted   Verdict = iota + 1
	Waits             // it is on the process's ticket
	Late              // it cannot be served within its MaxWait
	NoPlace           // nor can it, for want of a place
	QueueFull         // a newcomer would be one waiter, or one ticket, too many
)

// Summary is how a visit left the key. It is zero if nobody waits on it, and it
// has no places in use and no new lease.
type Summary struct {
	Waiters, Places int64 // of all processes

	// These are set if this process has a ticket.
	Stamp            int64 // for its newcomers
	FirstWait        int64 // until its first waiter is due
	NoPlace          bool  // that waiter lacks only a place
	LastWait         int64 // until a further call for one permit would be
	Ahead, Processes int64 // tickets before its own, and in all

	// These are set if it has a new lease.
	Lease     queue.Demand
	LeaseLife int64      // from when the visit began
	LeaseRoom model.Room // what the lease leaves
	Receipt   string
}
