package pace_test

import (
	"testing"
	"time"
)

func TestGrantedCallAllocatesNothing(t *testing.T) {
	if raceDetectorIsOn() {
		t.Skip("the race detector makes a sync.Pool drop a quarter of what it is given")
	}
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{
			"1M/s smooth", "1M/s burst 100", "1M/s warmup 1s", "1M/s", "100/10ms", "unlimited",
			"1M calls/s burst 100, 1M/s burst 100", "1M calls/s, 1M/s",
		} {
			s, ctx := newSubject(text), within(t, time.Hour)
			// AllocsPerRun rounds down, which passes over a log's growth to its
			// steady size and a table's sweep each second.
			allocations := testing.AllocsPerRun(500, func() {
				for range 10 {
					time.Sleep(ms)
					grant, err := s.Acquire(ctx, 5)
					if err != nil || grant.Settle(ctx, 3) != nil || !s.TryAcquire(1) {
						t.Fatalf("%s refused a call", text)
					}
				}
			})
			equal(t, text+": allocations", allocations, 0)
		}
	})
}
