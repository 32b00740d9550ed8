package keyed

import (
	"context"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/pace/pace"
)

// BenchmarkKeyInFlight takes a permit and a place, and gives the place back.
func BenchmarkKeyInFlight(b *testing.B) { known(b, "keys=1000", 1000, million, true, inFlight()) }

func inFlight() []contender {
	const places = 20
	type both struct {
		permits *rate.Limiter
		places  *semaphore.Weighted
	}
	return []contender{
		{"xtime-semaphore-syncmap", func(_ *testing.B, permits int) (tryFunc, func()) {
			var limiters sync.Map
			return func(key string) bool {
				stored, found := limiters.Load(key)
				if !found {
					stored, _ = limiters.LoadOrStore(key, both{
						rate.NewLimiter(rate.Every(time.Hour/time.Duration(permits)), permits), semaphore.NewWeighted(places)})
				}
				l := stored.(both)
				if l.places.Acquire(context.Background(), 1) != nil {
					return false
				}
				defer l.places.Release(1)
				return l.permits.Allow()
			}, func() {}
		}},
		{"pace-in-flight", func(_ *testing.B, permits int) (tryFunc, func()) {
			k := pace.NewKeyed(pace.Bucket(pace.Per(float64(permits), time.Hour), permits), pace.MaxInFlight(places))
			return func(key string) bool {
				grant, err := k.For(key).Acquire(context.Background(), 1)
				grant.Done()
				return err == nil
			}, func() {}
		}},
	}
}
