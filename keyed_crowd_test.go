package pace_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// Hundreds of callers wait, give up, settle and change plans, in a table that a flood
// keeps full. No key may outdo its places or its largest plan, and nothing may be left.
func TestCrowdOnKeysKeepsEveryBound(t *testing.T) {
	const keys, callers, places, perSecond = 10, 300, 3, 40
	synctest.Test(t, func(t *testing.T) {
		plans := []pace.Limit{parse(t, "40/s"), parse(t, "20/s, 1000/calendar minute"), parse(t, "25/s, 20/s burst 5"), parse(t, "30/s")}
		k, start := pace.NewKeyed(plans[0], pace.MaxKeys(200), pace.MaxInFlight(places)), time.Now()
		var busy, served [keys]atomic.Int64
		var all sync.WaitGroup
		for caller := range callers {
			all.Go(func() {
				random := rand.New(rand.NewPCG(uint64(caller), 1))
				for step := range 30 {
					i, under := caller%keys, k
					if random.IntN(3) > 0 {
						under = k.Under(plans[random.IntN(len(plans))])
					}
					k.For(strconv.Itoa(caller) + " " + strconv.Itoa(step)).TryAcquire(1)
					ctx, cancel := context.WithCancel(t.Context())
					giveUp := time.AfterFunc(time.Duration(random.IntN(2000))*ms, cancel)
					grant, err := under.For(strconv.Itoa(i)).Acquire(ctx, 2)
					giveUp.Stop()
					if cancel(); err != nil {
						_ = under.SetLimit(plans[random.IntN(len(plans))]) // all are valid
						continue
					}
					if inFlight := busy[i].Add(1); inFlight > places {
						t.Errorf("%d calls in flight on key %d", inFlight, i)
					}
					time.Sleep(time.Duration(random.IntN(100)) * ms)
					busy[i].Add(-1)
					cost := random.IntN(3)
					served[i].Add(int64(cost))
					_ = grant.Settle(ctx, cost) // cannot fail in memory
				}
			})
		}
		all.Wait()
		most := int64(time.Since(start)/second+1) * perSecond
		for i := range served {
			if permits := served[i].Load(); permits > most || permits < most/5 {
				t.Errorf("key %d: %d permits of at most %d", i, permits, most)
			}
		}
		equal(t, "waiters", k.Waiters(), 0)
		equal(t, "places", k.InFlight(), 0)
		equal(t, "the bound holds", k.Len() <= 200 && k.Evictions() > 0, true)
	})
}
