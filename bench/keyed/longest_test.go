//go:build linux || darwin

package keyed

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// BenchmarkLongestCall grows a limiter to four million keys. On the wall clock a
// call also waits for the collector and for other processes. Its thread's CPU
// time, with the collector off, is its own work. The floor is an empty call.
func BenchmarkLongestCall(b *testing.B) {
	all, epoch := newKeys(4*million), time.Now()
	empty := contender{"floor", func(*testing.B, int) (tryFunc, func()) {
		return func(string) bool { return true }, func() {}
	}}
	for _, c := range []contender{empty, bucket, otherKinds[1]} {
		b.Run("wall/"+c.name, func(b *testing.B) {
			reportLongest(b, c, all, func() time.Duration { return time.Since(epoch) })
		})
		b.Run("own-work/"+c.name, func(b *testing.B) {
			defer debug.SetGCPercent(debug.SetGCPercent(-1))
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			reportLongest(b, c, all, func() time.Duration {
				var used unix.Timespec
				if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used); err != nil {
					b.Fatal(err)
				}
				return time.Duration(used.Nano())
			})
		})
	}
}

func reportLongest(b *testing.B, c contender, all keys, clock func() time.Duration) {
	try, release := c.make(b, ample)
	defer release()
	times := make([]time.Duration, all.len())
	for i := range times {
		start := clock()
		try(all.at(i))
		times[i] = clock() - start
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(times[len(times)-1].Microseconds()), "µs-longest")
	b.ReportMetric(float64(times[len(times)-len(times)/100_000].Microseconds()), "µs-p99.999")
}
