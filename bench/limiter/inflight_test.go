package limiter

import (
	"context"
	"fmt"
	"testing"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/pace/pace"
)

// BenchmarkInFlight takes a permit and a place, neither of them short, and frees the place.
func BenchmarkInFlight(b *testing.B) {
	const places = 100
	ctx := context.Background()
	peer := contender{"xtime-and-semaphore", func() func(int) bool {
		l, s := rate.NewLimiter(plenty, plenty), semaphore.NewWeighted(places)
		return func(int) bool {
			if !s.TryAcquire(1) {
				return false
			}
			defer s.Release(1)
			return l.Allow()
		}
	}}
	ours := func(name string, limit pace.Limit) contender {
		return contender{name, func() func(int) bool {
			l := pace.New(limit, pace.MaxInFlight(places))
			return func(int) bool {
				grant, err := l.Acquire(ctx, 1)
				defer grant.Done()
				return err == nil
			}
		}}
	}
	for _, goroutines := range []int{1, 8} {
		race(b, fmt.Sprintf("goroutines=%d", goroutines), goroutines, true,
			peer, ours("pace-bucket", pace.Bucket(fast, plenty)), ours("pace-window", window))
	}
}
