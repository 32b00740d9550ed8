package shared

import (
	"math"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/spec"
)

// A lease is permits that the process has paid for ahead, to grant without a visit.
// It lasts no longer than a timer may be late, so the guarantees hold as they are,
// and what is left then goes back.
type lease struct {
	left    queue.Demand
	renewAt queue.Demand // when this much is left, the next lease is fetched
	ends    int64
	limit   *Limit
	room    model.Room // what the store had left beside it
	receipt string
	// unwanted says that a lease which the visit under way brings must go back.
	unwanted bool
}

func (s *lease) held() bool { return s.limit != nil }

func (s *lease) alarm() int64 {
	if s.held() {
		return s.ends
	}
	return model.Never
}

// spend takes n permits out of the lease, if it has them.
func (s *lease) spend(limit *Limit, n, now int64) (_ model.Room, ok bool) {
	call := queue.DemandOf(n)
	if !limit.countsCalls {
		call.Calls = 0
	}
	if s.limit != limit || now >= s.ends || call.Permits > s.left.Permits || call.Calls > s.left.Calls {
		return model.Room{}, false
	}
	s.left = s.left.Minus(call)
	room, spare := s.room, s.left.Permits
	if limit.countsCalls {
		spare = min(spare, s.left.Calls)
	}
	room.Remaining += min(spare, math.MaxInt64-room.Remaining)
	return room, true
}

// spendLease grants a call from the lease, unless others are before it.
func (l *line) spendLease(limit *Limit, n, now int64) (receipt string, room model.Room, ok bool) {
	if !l.lease.held() || l.newcomers.First() != nil {
		return "", room, false
	}
	room, ok = l.lease.spend(limit, n, now)
	// The next is fetched while this one lasts, so that no call waits for the network.
	low := l.lease.left.Permits < l.lease.renewAt.Permits || l.lease.left.Calls < l.lease.renewAt.Calls
	if ok && !l.underway && (low || now > l.lease.ends-2*l.roundTrip) {
		l.wanted, l.use.wantsLease = true, true
		l.lease.renewAt = queue.Demand{}
	}
	return l.lease.receipt, room, ok
}

// takeLease follows an answer, and serves those who came while it was on its way.
func (l *line) takeLease(v *Visit, now int64) {
	s := &v.Summary
	if s.Lease.Calls == 0 {
		return
	}
	l.returnLease()
	l.lease.left, l.lease.limit, l.lease.room, l.lease.receipt = s.Lease, v.Limit, s.LeaseRoom, s.Receipt
	l.lease.renewAt, l.lease.ends = queue.Demand{Permits: s.Lease.Permits / 4, Calls: s.Lease.Calls / 4}, v.began+s.LeaseLife
	if l.lease.unwanted {
		l.returnLease()
		return
	}
	for first := l.newcomers.First(); first != nil; first = l.newcomers.First() {
		w := waiterOf(first)
		if w.Gone() {
			l.wake(w)
			continue
		}
		room, ok := l.lease.spend(w.key.View.limit.Load(), w.Permits, now)
		if !ok {
			return
		}
		l.grant(w, l.lease.receipt, room, v.Limit, now)
	}
	l.wanted, l.use.wantsLease = l.hasErrands(), false
}

// returnLease gives back what is left of the lease.
func (l *line) returnLease() {
	s := l.lease
	l.lease = lease{unwanted: s.unwanted}
	if s.held() && (s.left.Permits > 0 || s.limit.countsCalls && s.left.Calls > 0) {
		l.add(&errand{Step: refundOf(s.left, s.receipt)})
	}
}

// endLease is returnLease for one that is on its way too.
func (l *line) endLease() {
	l.returnLease()
	l.lease.unwanted = true
}

// leastUse is how many calls in a lease's life make a key worth one. With fewer, a
// lease and its return save few visits, and others see permits that nobody uses.
const leastUse = 8

// use is how much a process has lately asked of a key, in spans of a lease's life.
type use struct {
	since           int64
	current, before queue.Demand
	wantsLease      bool // a call has come since the last visit
}

func (u *use) add(n, now int64) {
	if age := now - u.since; age >= model.Lateness {
		if u.before = u.current; age >= 2*model.Lateness {
			u.before = queue.Demand{}
		}
		u.since, u.current = now, queue.Demand{}
	}
	u.current = u.current.Plus(queue.DemandOf(n))
}

// demand returns the lease to ask for: half as much again as a span's use, so that
// it grows quickly and seldom runs out.
func (u *use) demand(roundTrip int64) queue.Demand {
	recent := queue.Demand{Permits: max(u.current.Permits, u.before.Permits), Calls: max(u.current.Calls, u.before.Calls)}
	if recent.Calls < leastUse || roundTrip > model.Lateness/2 { // it would be over as it came
		return queue.Demand{}
	}
	return recent.Plus(queue.Demand{Permits: recent.Permits / 2, Calls: recent.Calls / 2})
}

// MinLease is the fewest calls that a store leases.
const MinLease = 4

// LeaseShare returns how many permits a store may lease of a part that has so many
// left. Near the limit that is none, so every call is decided in the store. It is also
// too few to be missed if the process ends with them: a second's worth, or a thousandth
// of what is left. On top of that come nearly all that a meter earned while a waiter
// overslept, which a small burst could not hold.
func LeaseShare(part spec.Part, remaining, overslept int64) float64 {
	left, perNano := float64(remaining), part.Rate.Permits/float64(part.Rate.Period)
	share := min(left/8, max(left/1024, perNano*float64(time.Second)))
	if part.Kind == spec.Window || part.Kind == spec.Calendar {
		return share
	}
	return share + 0.9*perNano*float64(overslept)
}

// LongestLease bounds a lease's life under a part. A Window counts leased permits for
// that much longer, which must not cost a short one more than a hundredth of its quota.
func LongestLease(part spec.Part) int64 {
	if part.Kind == spec.Window {
		return int64(part.Rate.Period / 100)
	}
	return model.Lateness
}
