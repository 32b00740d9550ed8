package keyed

import (
	"runtime"
	"testing"
	"time"

	"github.com/pace/pace"
)

// plans spreads keys over three limits by their last digit, and calls Under each time.
// Were it inlined, the compiler would inline nothing into its copy of the closure.
//
//go:noinline
func plans(name string, limit func(r pace.Rate, permits int) pace.Limit) contender {
	return contender{name, func(_ *testing.B, permits int) (tryFunc, func()) {
		var limits [3]pace.Limit
		for i := range limits {
			limits[i] = limit(pace.Per(float64(permits+i), time.Hour), permits+i)
		}
		k := pace.NewKeyed(pace.Unlimited())
		return func(key string) bool { return k.Under(limits[key[keyLength-1]%3]).For(key).TryAcquire(1) }, func() {}
	}}
}

func BenchmarkPlans(b *testing.B) {
	contenders := []contender{
		bucket, plans("pace-bucket-three-plans", pace.Bucket),
		ours("pace-window", window), plans("pace-window-three-plans", window),
		ours("pace-all-quotas", quotas), plans("pace-all-quotas-three-plans", quotas),
	}
	known(b, "keys=1000", 1000, million, true, contenders)
	known(b, "keys=1000000", million, ample, true, contenders)
}

// BenchmarkManyLimits gives each of 10,000 keys a limit of its own.
func BenchmarkManyLimits(b *testing.B) {
	all := newKeys(10_000)
	b.Run("limits=10000/pace", func(b *testing.B) {
		var size int64
		for b.Loop() {
			before, k := heapInUse(), pace.NewKeyed(pace.Unlimited())
			for i := range 2 * all.len() {
				k.Under(quotas(pace.Rate{}, ample+i/2)).For(all.at(i / 2)).TryAcquire(1)
			}
			size = heapInUse() - before
			runtime.KeepAlive(k)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(size)/1e6, "MB")
	})
}
