package soak

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pace/pace"
)

// The limits of a tally are never reached, and forget nothing in a round. Those of a
// pair have the same parts, as a new part voids the refunds of other processes' leases.
var tallyLimits = [][2]string{
	{"1G/day", "1G/2day"},
	{"1/30day burst 1G", "1/31day burst 1G"},
	{"1G/day, 1G calls/calendar month", "1G/day, 2G calls/calendar month"},
}

const tallyPermits = 1_000_000_000

// A tally is a state that is called so fast that shared limiters take leases.
// At the end of a round it must have counted exactly what was used.
type tally struct {
	state
	used atomic.Int64
}

func (y *tally) work(ctx context.Context, t *testing.T, worker int, random *rand.Rand) {
	l := y.limiters[worker%len(y.limiters)]
	for ctx.Err() == nil {
		var err error
		switch roll := random.IntN(100_000); {
		case roll < 2:
			err = l.Pause(t.Context(), time.Duration(random.IntN(20))*time.Millisecond)
		case roll < 10:
			err = l.SetLimit(y.limits[roll%2])
		case roll < 20:
			_, err = l.Usage(t.Context())
		case roll < 4000: // long enough, at times, for a lease to end
			time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond)
		default:
			err = y.call(ctx, l, random)
		}
		if unexpected(err) {
			t.Errorf("%s: %v", y.name, err)
		}
	}
}

func (y *tally) call(ctx context.Context, l pace.Acquirer, random *rand.Rand) error {
	n := 1 + random.IntN(largest)
	grant, err := l.AcquireWithin(ctx, n, pace.Forever)
	if err != nil {
		return err
	}
	switch ctx := context.WithoutCancel(ctx); random.IntN(100) {
	case 0:
		return grant.Cancel(ctx)
	case 1:
		n = random.IntN(2 * largest)
		err = grant.Settle(ctx, n)
	}
	y.used.Add(int64(n))
	return err
}

// audit needs every lease to have gone back. It starts the tally anew, and returns what was used.
func (y *tally) audit(t *testing.T) int {
	used := int(y.used.Swap(0))
	usage, err := y.limiters[0].Usage(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if counted := tallyPermits - usage[0].Remaining; counted != used {
		t.Errorf("%s: counts %d permits, and %d were used", y.name, counted, used)
	}
	if err := y.limiters[0].Reset(t.Context()); err != nil {
		t.Fatal(err)
	}
	return used
}
