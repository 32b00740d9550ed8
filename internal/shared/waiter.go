package shared

import (
	"context"
	"errors"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/sleeper"
)

// A waiter is a call for permits. Each joins its key's line, even one that may not
// wait, so that the store sees a process's calls in order.
type waiter struct {
	*sleeper.Sleeper
	holding
	ctx     context.Context
	verb    Verb
	arrived int64
	cause   error // of a refusal

	stamp    int64 // 0 for a newcomer
	expected int64 // when it was first told that it would be served
	waited   int64
	early    int64 // by how much its grant came before its time
	err      error // in place of a grant
}

func newWaiter(ctx context.Context, key Key, verb Verb, n, maxWait int64, cause error, now int64) *waiter {
	w := &waiter{holding: holding{key: key, permits: n}, ctx: ctx, verb: verb, arrived: now, cause: cause}
	// A context tells of its own deadline, and a call that may not wait never has to.
	if deadline := model.After(now, maxWait); cause != nil || maxWait == 0 || deadline == model.Never {
		w.Sleeper = sleeper.Untimed(ctx, n)
		w.Deadline = deadline
	} else {
		w.Sleeper = sleeper.New(ctx, n, deadline)
		w.Alarm(maxWait)
	}
	w.Caller = w
	return w
}

func waiterOf(w *queue.Waiter) *waiter { return w.Caller.(*waiter) }

func (w *waiter) waiting() bool { return w.Outcome == queue.Waiting }

// step asks for w's permits. Unless judged, the store need not say if w will be late.
func (w *waiter) step(judged bool, now int64) Step {
	step := Step{Verb: w.verb, Demand: queue.DemandOf(w.Permits), MaxWait: model.Never, Stamp: w.stamp, waiter: w}
	if judged {
		step.MaxWait = max(model.Until(w.Deadline, now), 0)
	}
	return step
}

// sleep returns nil once w is granted.
func (w *waiter) sleep(l *line) error {
	w.Sleep(func() {
		l.shard.mu.Lock()
		if l.wake(w) && l.stamped.First() == nil {
			l.flush()
		} else {
			l.unlock()
		}
	})
	return w.err
}

// wake follows w's alarm or the end of its context. It reports whether w has left
// a ticket.
func (l *line) wake(w *waiter) bool {
	switch {
	case !w.waiting():
		return false
	case !w.Gone():
		// Its deadline is inclusive, so it is owed one more visit.
		l.overdue, l.wanted = append(l.overdue, w), true
		return false
	case w.stamp == 0:
		l.fail(w, l.client.interrupted(w.ctx))
		return false
	case errors.Is(w.ctx.Err(), context.DeadlineExceeded):
		l.refuse(w, 0, l.emptyRoom(), l.noPlace, context.DeadlineExceeded)
	default:
		l.fail(w, w.ctx.Err())
	}
	l.forgetRefusal()
	l.wanted = true
	return true
}

func (l *line) listOf(w *waiter) *queue.Remote {
	if w.stamp == 0 {
		return &l.newcomers
	}
	return &l.stamped
}

func (l *line) fail(w *waiter, err error) {
	// A process keeps a turn that is near. If callers gave up a little sooner than
	// their turns came, each process would otherwise be last whenever it looked.
	if next := w.Next(); next != nil && &w.Waiter == l.stamped.First() && l.firstDue-l.client.now() <= NearTurn {
		waiterOf(next).stamp = w.stamp
	}
	w.err = err
	l.listOf(w).Finish(&w.Waiter, queue.Abandoned)
}

// refuse turns w away. A retry would go behind all who stay, so one that has waited
// is told no less than their time.
func (l *line) refuse(w *waiter, wait int64, room model.Room, noPlace bool, cause error) {
	if noPlace {
		wait = max(wait, queue.PlaceRetry)
	}
	if w.stamp != 0 {
		wait = max(wait, model.Until(l.lastDue, l.client.now()), 1)
	}
	l.fail(w, bridge.Refusal(wait, room, bridge.Cause(noPlace, cause)))
}

// emptyRoom stands in where the store has not said what remains.
func (l *line) emptyRoom() model.Room {
	return model.Room{Rate: l.view.limit.Load().Rule.Specs()[0].Rate}
}

func (l *line) grant(w *waiter, receipt string, room model.Room, limit *Limit, now int64) {
	w.receipt, w.room, w.piece = receipt, room, limit.Rule.Piece
	if w.inFlight = w.verb == Take && l.client.CountsPlaces; w.inFlight {
		l.places++
	}
	if w.stamp != 0 {
		w.waited = now - w.arrived
	}
	l.listOf(w).Finish(&w.Waiter, queue.Granted)
}

// dropTooLarge ends the waits that the line's limit can never grant.
func (l *line) dropTooLarge(limit *Limit) {
	for next := l.stamped.First(); next != nil; {
		w := waiterOf(next)
		if next = next.Next(); w.Permits > limit.Rule.Largest {
			l.fail(w, pace.ErrTooLarge)
		}
	}
}
