package paceprom

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
)

// waitBounds are the histogram's buckets. The first is for calls that did not wait.
var waitBounds = [...]time.Duration{
	0, time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 5 * time.Minute, 30 * time.Minute,
}

// tally is arranged so that the usual call costs one atomic addition. A scrape
// derives the calls, the permits and the histogram from it.
type tally struct {
	plain atomic.Uint64 // grants of one permit with no wait

	// All other grants.
	byWait           [len(waitBounds) + 1]atomic.Uint64
	permits, seconds total

	refused, tooLarge, canceled, failed, fallbacks, pauses atomic.Uint64

	inFlight  atomic.Int64
	hasPlaces atomic.Bool // some grant has been in flight
}

func (t *tally) countGrant(permits int, grant *pace.Grant) {
	if grant.Fallback {
		t.fallbacks.Add(1)
	}
	if permits == 1 && grant.Waited <= 0 {
		t.plain.Add(1)
		return
	}
	bucket := 0
	if grant.Waited > 0 {
		bucket, _ = slices.BinarySearch(waitBounds[:], grant.Waited)
		t.seconds.add(grant.Waited.Seconds())
	}
	t.byWait[bucket].Add(1)
	t.permits.add(float64(permits))
}

// countPlace returns a grant whose place is counted until it is freed.
func (t *tally) countPlace(grant pace.Grant) pace.Grant {
	t.hasPlaces.Store(true)
	t.inFlight.Add(1)
	bridge.OnDone(&grant, func() { t.inFlight.Add(-1) })
	return grant
}

func (t *tally) countFailure(ctx context.Context, err error) {
	switch {
	case errors.Is(err, pace.ErrRefused):
		t.refused.Add(1)
	case errors.Is(err, pace.ErrTooLarge):
		t.tooLarge.Add(1)
	// A store's own timeout is an error even if it looks like a context's.
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		t.canceled.Add(1)
	default:
		t.failed.Add(1)
	}
}

// grants returns the granted calls and permits, and how many calls waited at most
// each number of seconds.
func (t *tally) grants() (calls uint64, permits float64, atMost map[float64]uint64) {
	calls = t.plain.Load()
	permits = float64(calls) + t.permits.load()
	atMost = make(map[float64]uint64, len(waitBounds))
	for i, bound := range waitBounds {
		calls += t.byWait[i].Load()
		atMost[bound.Seconds()] = calls
	}
	return calls + t.byWait[len(waitBounds)].Load(), permits, atMost
}

// total is an atomic sum that cannot wrap.
type total struct{ bits atomic.Uint64 }

func (t *total) load() float64 { return math.Float64frombits(t.bits.Load()) }

func (t *total) add(x float64) {
	for {
		old := t.bits.Load()
		if t.bits.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+x)) {
			return
		}
	}
}
