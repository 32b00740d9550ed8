//go:build unix

package limiter

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace"
)

// BenchmarkOverrunWaiters serves a line in which every waiter has a deadline and
// then overruns, which delays all the others. A flat cost shows as the same CPU time
// a waiter at both sizes. With tight deadlines, the overruns make half of them late.
func BenchmarkOverrunWaiters(b *testing.B) {
	const interval, pause = 20 * time.Microsecond, 500 * time.Millisecond
	perSecond := pace.Per(1, interval)
	for _, c := range []struct {
		kind  string
		limit pace.Limit
	}{{"bucket", pace.Bucket(perSecond, 10)}, {"window", pace.Window(500, 500*interval)}} {
		for _, deadlines := range []string{"loose", "tight"} {
			for _, waiters := range []int{2500, 40_000} {
				maxWait := time.Hour
				if deadlines == "tight" {
					maxWait = pause + time.Duration(waiters)*interval
				}
				b.Run(fmt.Sprintf("%s,%s,waiters=%d/pace", c.kind, deadlines, waiters), func(b *testing.B) {
					start := cpuTime(b)
					for range b.N {
						overrunLine(b, pace.New(c.limit), waiters, pause, maxWait)
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N*waiters), "ns/waiter")
				})
			}
		}
	}
}

// overrunLine starts with a pause, during which the line forms.
func overrunLine(b *testing.B, l *pace.Limiter, waiters int, pause, maxWait time.Duration) {
	if err := l.Pause(b.Context(), pause); err != nil {
		b.Fatal(err)
	}
	var line sync.WaitGroup
	for range waiters {
		line.Go(func() {
			grant, _ := l.AcquireWithin(b.Context(), 1, maxWait) // a refused one has nothing to settle
			if err := grant.Settle(b.Context(), 2); err != nil {
				b.Error(err)
			}
		})
	}
	line.Wait()
}
