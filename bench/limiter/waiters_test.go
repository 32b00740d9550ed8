package limiter

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace"
)

// BenchmarkCancelWaiters cancels a whole line in random order, with a refused
// call after each. Linear time shows as the same cost a waiter at both sizes.
func BenchmarkCancelWaiters(b *testing.B) {
	for _, text := range []string{"1/h burst 2", "2/h"} {
		for _, waiters := range []int{10_000, 100_000} {
			limit, err := pace.ParseLimit(text)
			if err != nil {
				b.Fatal(err)
			}
			kind := map[string]string{"1/h burst 2": "bucket", "2/h": "window"}[text]
			b.Run(fmt.Sprintf("%s,waiters=%d/pace", kind, waiters), func(b *testing.B) {
				var total time.Duration
				for range b.N {
					total += cancelLine(b, pace.New(limit), waiters)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(total.Nanoseconds())/float64(b.N*waiters), "ns/waiter")
			})
		}
	}
}

func cancelLine(b *testing.B, l *pace.Limiter, waiters int) time.Duration {
	l.TryAcquire(2)
	cancels, left := make([]context.CancelFunc, waiters), make(chan struct{})
	var line sync.WaitGroup
	for i := range cancels {
		var ctx context.Context
		ctx, cancels[i] = context.WithCancel(b.Context())
		line.Go(func() {
			if _, err := l.Acquire(ctx, 1+i%2); err == nil {
				b.Error("a waiter was served")
			}
			left <- struct{}{}
		})
	}
	for l.Status().Waiters < waiters {
		time.Sleep(time.Millisecond)
	}
	start := time.Now()
	for _, i := range rand.Perm(waiters) {
		cancels[i]()
		<-left
		if _, err := l.AcquireWithin(b.Context(), 1, time.Second); err == nil {
			b.Error("a newcomer was served")
		}
	}
	line.Wait()
	return time.Since(start)
}
