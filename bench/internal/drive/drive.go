// Package drive runs a contender's call in the same way for all of them.
package drive

import (
	"sync"
	"sync/atomic"
	"testing"
)

// Calls times b.N calls spread over goroutines, each numbered from 0 to b.N. It
// fails unless all but a hundredth answer want, so that grants and refusals are
// timed apart.
func Calls(b *testing.B, goroutines int, want bool, call func(i int) bool) {
	b.ReportAllocs()
	b.ResetTimer()
	Count(b, b.N, goroutines, want, call)
}

// Count is Calls for a fixed number of calls.
func Count(b *testing.B, calls, goroutines int, want bool, call func(i int) bool) {
	const batch = 1000
	var next, wrong atomic.Int64
	var workers sync.WaitGroup
	for range goroutines {
		workers.Go(func() {
			for {
				first := int(next.Add(batch)) - batch
				if first >= calls {
					return
				}
				for i, end := first, min(first+batch, calls); i < end; i++ {
					if call(i) != want {
						wrong.Add(1)
					}
				}
			}
		})
	}
	workers.Wait()
	if wrong.Load() > int64(calls/100+1) {
		b.Fatalf("%d of %d calls did not answer %v", wrong.Load(), calls, want)
	}
}
