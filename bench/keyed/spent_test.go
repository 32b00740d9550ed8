package keyed

import (
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
)

// spent returns a Keyed whose keys have used all of a limit, and have been refused.
func spent(b *testing.B, text string, all keys, opts ...pace.Option) *pace.Keyed {
	limit, err := pace.ParseLimit(text)
	if err != nil {
		b.Fatal(err)
	}
	k := pace.NewKeyed(limit, opts...)
	for range k.For("").Status().Remaining + 1 {
		for i := range all.len() {
			k.For(all.at(i)).TryAcquire(1)
		}
	}
	return k
}

// rowName keeps a limit's text from dividing a benchmark's name.
var rowName = strings.NewReplacer("/", "-per-", " ", "-").Replace

func BenchmarkSpentKeySize(b *testing.B) {
	for _, c := range []struct {
		limit string
		keys  int
	}{{"5/15min", million}, {"100/min", 100_000}, {"1000/h", 10_000}} {
		b.Run(rowName(c.limit)+"/pace", func(b *testing.B) {
			all, size := newKeys(c.keys), int64(0)
			for b.Loop() {
				before, k := heapInUse(), spent(b, c.limit, all)
				size = heapInUse() - before
				runtime.KeepAlive(k)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(size)/float64(c.keys), "B/key")
		})
	}
}

// BenchmarkAtTheBound sends newcomers, one at a time, to a table full of spent keys.
func BenchmarkAtTheBound(b *testing.B) {
	for _, limit := range []string{"5/15min burst 5", "5/15min", "5/calendar day"} {
		b.Run(rowName(limit)+"/pace", func(b *testing.B) {
			k := spent(b, limit, newKeys(million), pace.MaxKeys(million))
			drive.Calls(b, 1, true, func(i int) bool { return k.For(strconv.Itoa(i)).TryAcquire(1) })
		})
	}
}
