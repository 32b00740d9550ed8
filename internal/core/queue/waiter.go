package queue

import (
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/wide"
)

// Outcome is how a wait ended.
type Outcome uint8

// The outcomes of a wait. Only Granted takes anything.
const (
	Waiting   Outcome = iota
	Granted           // see Waiter.Receipt and Room
	Late              // it cannot be served by its deadline; see Waiter.RetryAfter
	TooLarge          // the limit changed and can never grant it
	Abandoned         // its caller has gone
)

// Caller is whoever sleeps on a Waiter's behalf.
type Caller interface {
	// Alarm asks for a call of Wake in d nanoseconds, in place of any asked before.
	Alarm(d int64)
	// Finished says that the Waiter has its Outcome.
	Finished()
	// Gone reports whether the caller no longer wants its permits.
	Gone() bool
}

// Waiter is a call that waits in a Line.
type Waiter struct {
	Caller   Caller
	Permits  int64
	Deadline int64 // the last time at which it may be served, or model.Never
	Occupies bool  // it keeps a place once it is granted

	// These are set before Finished is called.
	Outcome    Outcome
	Receipt    Receipt
	Room       model.Room
	Piece      int64
	Among      int // how many waited, itself included, just before it was Granted
	RetryAfter int64
	NoPlace    bool // it was Late while the line was Full

	alarm      int64
	prev, next *Waiter
}

// wakeAt sets the waiter's alarm for t, or for its deadline if that is sooner.
func (w *Waiter) wakeAt(t, now int64) {
	if t = min(t, w.Deadline); t != w.alarm {
		w.alarm = t
		w.Caller.Alarm(model.Until(t, now))
	}
}

func (w *Waiter) finish(outcome Outcome) {
	w.Outcome = outcome
	w.Caller.Finished()
}

// backlog is a list of waiters in order of arrival, with its totals.
type backlog struct {
	first, last *Waiter
	count       int
	bounded     int // waiters with a deadline
	calls       int // waiters that want any permits
	permits     wide.Int

	checked  int64 // nobody could be served at this time
	firstDue int64 // nor can be before this one

	// What forecasts go by.
	plan          plan
	steps         int   // paid for, and not yet walked
	someMayBeLate bool  // and have not been turned away
	firstDeadline int64 // no waiter's is sooner
}

func (b *backlog) push(w *Waiter) {
	if w.prev = b.last; b.last == nil {
		b.first = w
	} else {
		b.last.next = w
	}
	b.last = w
	b.tally(w, +1)
}

func (b *backlog) remove(w *Waiter) {
	if w.prev == nil {
		b.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		b.last = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.prev, w.next = nil, nil
	b.tally(w, -1)
}

// end takes out a waiter who gets nothing.
func (b *backlog) end(w *Waiter, outcome Outcome) {
	b.remove(w)
	b.plan.fresh = false
	w.finish(outcome)
}

func (b *backlog) tally(w *Waiter, sign int) {
	b.count += sign
	b.permits = b.permits.Add(wide.Mul(int64(sign), w.Permits))
	if w.Permits > 0 {
		b.calls += sign
	}
	if w.Deadline != model.Never {
		b.bounded += sign
	}
}
