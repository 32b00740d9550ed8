package shared

import (
	"math"
	"sync/atomic"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A lease is permits that the process has paid for ahead, to grant without a visit
// and without a lock. It lasts no longer than a timer may be late, so the guarantees
// hold as they are, and what is left then goes back.
type lease struct {
	key     Key // as the visit that brought it saw it
	limit   *Limit
	size    queue.Demand
	room    model.Room // what the store had left beside it
	receipt string
	// one is a grant of one permit. Each copy settles by itself, so the usual call allocates nothing.
	one pace.Grant
	// The next lease is fetched from renewAt on, or when three quarters are spent, so
	// that no call waits for the network.
	renewAt, ends int64

	_        [64]byte // what is above is only read
	left     atomic.Int64
	renewing atomic.Bool
}

// What is left of a lease is one word, so that one swap spends or ends it.
const (
	callBits        = 22
	maxLeaseCalls   = 1<<callBits - 1
	maxLeasePermits = math.MaxInt64 >> callBits
	ended           = -1
)

func pack(d queue.Demand) int64 { return d.Permits<<callBits | d.Calls }

func unpack(word int64) queue.Demand {
	return queue.Demand{Permits: word >> callBits, Calls: word & maxLeaseCalls}
}

// spend takes a call for n permits out of the lease, if it has that, and returns what is left.
func (s *lease) spend(limit *Limit, n, now int64) (left queue.Demand, ok bool) {
	if s.limit != limit || now >= s.ends {
		return left, false
	}
	for {
		word := s.left.Load()
		if left = unpack(word).Minus(queue.Demand{Permits: n, Calls: min(n, 1)}); word == ended || left.Permits < 0 || left.Calls < 0 {
			return left, false
		}
		if s.left.CompareAndSwap(word, pack(left)) {
			return left, true
		}
	}
}

// roomWith returns what remains of the limit if so much is left besides the store's.
func (s *lease) roomWith(left queue.Demand) model.Room {
	room, spare := s.room, left.Permits
	if s.limit.countsCalls {
		spare = min(spare, left.Calls)
	}
	room.Remaining += min(spare, math.MaxInt64-room.Remaining)
	return room
}

func (s *lease) grant(key Key, n int64, left queue.Demand) pace.Grant {
	return pace.NewGrant(&holding{key: key, permits: n, receipt: s.receipt, room: s.roomWith(left), piece: s.limit.Rule.Piece})
}

// dueForRenewal is true once, for the call that should fetch the next lease.
func (s *lease) dueForRenewal(left queue.Demand, now int64) bool {
	due := now > s.renewAt || left.Permits < s.size.Permits/4 || left.Calls < s.size.Calls/4
	return due && !s.renewing.Load() && s.renewing.CompareAndSwap(false, true)
}

// renewLease follows dueForRenewal.
func (l *line) renewLease(old *lease) {
	if l.lease == old {
		l.wanted, l.use.wantsLease = true, true
	}
}

// takeLease follows an answer, and serves those who came while it was on its way.
func (l *line) takeLease(v *Visit, now int64) {
	s := &v.Summary
	if s.Lease.Calls == 0 {
		return
	}
	l.returnLease()
	ends := v.began + s.LeaseLife
	l.lease, l.leaseSeen = &lease{
		key: Key{v.view, l.key}, limit: v.Limit, size: s.Lease, room: s.LeaseRoom, receipt: s.Receipt,
		renewAt: ends - 2*l.roundTrip, ends: ends,
	}, s.Lease
	l.lease.room = l.lease.roomWith(l.returned) // the store has yet to hear of these
	l.lease.one = l.lease.grant(l.lease.key, 1, s.Lease)
	l.lease.left.Store(pack(s.Lease))
	if l.leaseUnwanted || !l.serveFromLease(now) {
		l.returnLease()
		return
	}
	l.use.wantsLease = false
	l.shard.leaseOf(l.hash).Store(l.lease)
}

// serveFromLease reports whether it has left no newcomer for later calls to overtake.
func (l *line) serveFromLease(now int64) bool {
	for first := l.newcomers.First(); first != nil; first = l.newcomers.First() {
		w := waiterOf(first)
		if w.Gone() {
			l.wake(w)
			continue
		}
		left, ok := l.lease.spend(w.key.View.limit.Load(), w.Permits, now)
		if !ok {
			return false
		}
		l.leaseSeen = left // its use was counted when it joined
		l.grant(w, l.lease.receipt, l.lease.roomWith(left), l.lease.limit, now)
	}
	return true
}

// countLeaseUse adds to the line's use what callers have spent without its lock.
func (l *line) countLeaseUse(left queue.Demand, now int64) {
	l.use.add(l.leaseSeen.Minus(left), now)
	l.leaseSeen = left
}

// returnLease gives back what is left of the lease.
func (l *line) returnLease() {
	s := l.lease
	if s == nil {
		return
	}
	left := unpack(s.left.Swap(ended))
	l.lease = nil
	l.shard.leaseOf(l.hash).CompareAndSwap(s, nil)
	l.countLeaseUse(left, l.client.now())
	if left.Permits > 0 || s.limit.countsCalls && left.Calls > 0 {
		l.add(&errand{Step: refundOf(left, s.receipt)})
		l.returning, l.returned = s.limit, l.returned.Plus(left)
	}
}

// endLease is returnLease for one that is on its way too.
func (l *line) endLease() {
	l.returnLease()
	l.leaseUnwanted = true
}

func (l *line) leaseEnds() int64 {
	if l.lease == nil {
		return model.Never
	}
	return l.lease.ends
}
