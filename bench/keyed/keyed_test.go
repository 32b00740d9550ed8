package keyed

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
)

const (
	plenty = 1_000_000_000
	// ample is enough for each of a million keys, yet slow enough to refill
	// that no key goes idle during a run.
	ample   = 100
	million = 1_000_000
)

var everyone = slices.Concat(peers, []contender{bucket, smooth}, otherKinds)

// keys holds distinct keys in random order, back to back, so that walking
// through them costs no contender a cache miss.
type keys string

const keyLength = len("user-00000000")

func newKeys(count int) keys {
	var all strings.Builder
	for _, id := range rand.Perm(count) {
		fmt.Fprintf(&all, "user-%08d", id)
	}
	return keys(all.String())
}

func (k keys) len() int { return len(k) / keyLength }

func (k keys) at(i int) string { return string(k[i*keyLength:][:keyLength]) }

// shuffled returns the same keys in another order, so that nobody gains from
// having allocated them in the order of use.
func (k keys) shuffled() keys { return newKeys(k.len()) }

func known(b *testing.B, label string, count, permits int, want bool, contenders []contender) {
	var stored, asked keys
	for _, c := range contenders {
		var try func(string) bool // loaded once, however often the benchmark is called
		var release func()
		b.Run(label+"/"+c.name, func(b *testing.B) {
			if stored == "" {
				stored = newKeys(count)
				asked = stored.shuffled()
			}
			if try == nil {
				try, release = c.make(b, permits)
				for i := range 2 * count { // BenchmarkNewKeys times these first two calls
					try(stored.at(i % count))
				}
				runtime.GC()
			}
			drive.Calls(b, runtime.GOMAXPROCS(0), want, func(i int) bool { return try(asked.at(i % count)) })
		})
		if release != nil {
			release()
		}
	}
}

func BenchmarkKeyGranted(b *testing.B) {
	known(b, "keys=1", 1, plenty, true, everyone)
	known(b, "keys=1000", 1000, million, true, append(slices.Clone(everyone), floor))
	known(b, "keys=1000000", million, ample, true, everyone)
}

func BenchmarkKeyRefused(b *testing.B) {
	known(b, "keys=1000", 1000, 1, false, everyone)
}

func BenchmarkTenMillionKeys(b *testing.B) {
	known(b, "granted", 10*million, ample, true, append(slices.Clone(peers), ours("pace-bucket", pace.Bucket, pace.MaxKeys(16*million))))
}

// BenchmarkNewKeys loads a million keys into an empty limiter, with one call each
// or two. The peers keep the caller's strings, whose bytes are not counted
// against them.
func BenchmarkNewKeys(b *testing.B) {
	all := newKeys(million)
	for _, calls := range []int{1, 2} {
		for _, c := range append(slices.Clone(everyone), ours("pace-evicting", pace.Bucket, pace.MaxKeys(100_000))) {
			b.Run(fmt.Sprintf("calls=%d/%s", calls, c.name), func(b *testing.B) {
				var size int64
				for b.Loop() {
					b.StopTimer()
					before := heapInUse()
					try, release := c.make(b, ample)
					b.StartTimer()
					drive.Count(b, calls*million, runtime.GOMAXPROCS(0), true, func(i int) bool { return try(all.at(i / calls)) })
					b.StopTimer()
					size = heapInUse() - before
					runtime.KeepAlive(try)
					release()
					b.StartTimer()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*calls*million), "ns/op")
				b.ReportMetric(float64(size)/million, "B/key")
			})
		}
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func BenchmarkKeyedSetLimit(b *testing.B) {
	b.Run("keys=1000000/pace", func(b *testing.B) {
		all, k := newKeys(million), pace.NewKeyed(pace.Bucket(pace.Per(1, time.Hour), ample))
		for i := range all.len() {
			k.For(all.at(i)).TryAcquire(1)
		}
		for i := 0; b.Loop(); i++ {
			if err := k.SetLimit(k.Limit().WithRate(pace.Per(float64(2+i%2), time.Hour))); err != nil {
				b.Fatal(err)
			}
		}
	})
}
