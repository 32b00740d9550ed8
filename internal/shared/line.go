package shared

import (
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A line is one key in one process. Whoever holds its shard's lock may change it,
// and sets wanted if the store should hear; unlock does the rest.
type line struct {
	client *Client
	shard  *shard
	timer  *time.Timer
	lineState
}

type lineState struct {
	key   string
	hash  uint64
	view  *View  // of the latest call: waiters follow the key to another limit
	limit *Limit // of the last visit

	retired, usedAgain, dropped bool // the shard's

	stamped   queue.Remote // the waiters that are on the ticket
	newcomers queue.Remote // those behind them, whom the store has yet to answer
	overdue   []*waiter    // waiters whose deadline has come
	changes   []*errand
	questions []*errand
	places    int64

	// wanted says that there is reason to visit besides newcomers: an errand, a waiter who has
	// left or is overdue, a lease to renew, more than the last visit could list, or the
	// schedule. Only plan, which sends it all, and a failure clear it.
	wanted   bool
	underway bool // a visit is; there is only ever one, so the store sees all in order
	schedule

	use           use
	lease         *lease
	leaseSeen     queue.Demand // what it had left when its use was last counted
	returning     *Limit       // of a lease that the next visit gives back
	returned      queue.Demand // what that had left
	leaseUnwanted bool         // one that the visit under way brings must go back

	alarm int64 // what the timer is set for
}

func (l *line) begin(key string, hash uint64, view *View) {
	l.lineState = lineState{}
	l.key, l.hash, l.view, l.visitAt, l.alarm = key, hash, view, model.Never, model.Never
}

func (l *line) idle() bool {
	return !l.wanted && l.newcomers.First() == nil && !l.underway && l.visitAt == model.Never && l.lease == nil
}

func (l *line) join(w *waiter) {
	l.returnLease() // w could not use it, and may need its permits
	l.use.add(queue.DemandOf(w.Permits), w.arrived)
	l.newcomers.Join(&w.Waiter)
	l.use.wantsLease = true
}

// change follows whatever may delay calls: what the line knew no longer holds.
func (l *line) change() {
	l.endLease()
	l.forgetRefusal()
	l.review, l.wanted = true, true
}

// free gives up a grant's place, and reports whether it still had one.
func (l *line) free(h *holding) bool {
	had := h.inFlight
	if had {
		h.inFlight = false
		l.places--
	}
	return had
}

// unlock starts a visit if one is wanted and can go, and sets the timer.
func (l *line) unlock() {
	var visit *Visit
	if (l.wanted || l.newcomers.First() != nil) && !l.underway {
		visit = l.plan(l.client.now())
	}
	next := l.leaseEnds()
	if !l.underway {
		next = min(next, l.visitAt)
	}
	l.setAlarm(next)
	if l.idle() {
		l.shard.retire(l)
	}
	l.shard.mu.Unlock()
	if visit != nil {
		l.client.Store.Post(visit)
	}
}

func (l *line) setAlarm(at int64) {
	switch {
	case at == l.alarm:
	case at == model.Never:
		l.timer.Stop()
	case l.timer == nil:
		l.timer = time.AfterFunc(time.Duration(at-l.client.now()), l.ring)
	default:
		l.timer.Reset(time.Duration(at - l.client.now()))
	}
	l.alarm = at
}

// ring goes by the clock, as the alarm may have moved since the timer fired.
func (l *line) ring() {
	l.shard.mu.Lock()
	defer l.unlock()
	now := l.client.now()
	if l.alarm <= now {
		l.alarm = model.Never
	}
	if l.leaseEnds() <= now {
		l.returnLease()
	}
	l.wanted = l.wanted || !l.underway && l.visitAt <= now
}
