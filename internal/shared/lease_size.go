package shared

import (
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/spec"
)

// leastUse is how many calls in a lease's life make a key worth one. With fewer, a
// lease and its return save few visits, and others see permits that nobody uses.
const leastUse = 8

// use is how much a process has lately asked of a key, in spans of a lease's life.
type use struct {
	since           int64
	current, before queue.Demand
	wantsLease      bool // a call has come since the last visit
}

func (u *use) add(asked queue.Demand, now int64) {
	if age := now - u.since; age >= model.Lateness {
		if u.before = u.current; age >= 2*model.Lateness {
			u.before = queue.Demand{}
		}
		u.since, u.current = now, queue.Demand{}
	}
	u.current = u.current.Plus(asked)
}

// demand returns the lease to ask for: half as much again as a span's use, so that
// it grows quickly and seldom runs out.
func (u *use) demand(roundTrip int64) queue.Demand {
	recent := queue.Demand{Permits: max(u.current.Permits, u.before.Permits), Calls: max(u.current.Calls, u.before.Calls)}
	if recent.Calls < leastUse || roundTrip > model.Lateness/2 { // it would be over as it came
		return queue.Demand{}
	}
	recent = recent.Plus(queue.Demand{Permits: recent.Permits / 2, Calls: recent.Calls / 2})
	return queue.Demand{Permits: min(recent.Permits, maxLeasePermits), Calls: min(recent.Calls, maxLeaseCalls)}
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
