//go:build unix

package stream

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/juju/ratelimit"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

// silence is a destination that notes its longest time without a byte, up to end.
type silence struct {
	last, end time.Time
	longest   time.Duration
	mu        sync.Mutex
}

func (s *silence) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.After(s.end) {
		s.longest, s.last = max(s.longest, s.end.Sub(s.last)), s.end
		return 0, errEnough
	}
	s.longest, s.last = max(s.longest, now.Sub(s.last)), now
	return len(p), nil
}

// BenchmarkStreamCrowd starts many Writers together on 1 MB/s, with calls of
// 32 KiB, and gives the longest that any was silent in 5 s. Figures of 5 s mean
// that a stream had nothing at all.
func BenchmarkStreamCrowd(b *testing.B) {
	const perSecond, length = 1e6, 5 * time.Second
	buf := make([]byte, 32<<10)
	for _, streams := range []int{1000, 10_000} {
		for _, name := range []string{"juju", "pace"} {
			b.Run(fmt.Sprintf("streams=%d/%s", streams, name), func(b *testing.B) {
				ctx, cancel := context.WithCancel(b.Context())
				defer cancel()
				bucket := ratelimit.NewBucketWithRate(perSecond, perSecond/10)
				limiter := pace.New(pace.Smooth(pace.PerSecond(perSecond)).WithBurst(perSecond / 10))
				sinks, start, before := make([]silence, streams), time.Now(), cpuTime(b)
				for i := range sinks {
					sinks[i].last, sinks[i].end = start, start.Add(length)
					var dst io.Writer = paceio.NewWriter(ctx, &sinks[i], limiter)
					if name == "juju" { // its waits cannot be ended, so some outlive the run
						dst = ratelimit.Writer(&sinks[i], bucket)
					}
					go func() { _, _ = io.CopyBuffer(struct{ io.Writer }{dst}, endless{}, buf) }()
				}
				time.Sleep(length + time.Millisecond)
				cpu, longest := cpuTime(b)-before, make([]float64, streams)
				for i := range sinks {
					_, _ = sinks[i].Write(nil) // the last silence counts too
					longest[i] = sinks[i].longest.Seconds()
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(slices.Max(longest), "s-silent")
				b.ReportMetric(100*cpu.Seconds()/length.Seconds(), "%core")
			})
		}
	}
}
