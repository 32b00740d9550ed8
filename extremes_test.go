package pace_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

// FuzzExtremes takes any valid limit through a life of any sizes. No sum may
// wrap, which would show as a panic, a negative figure or a broken promise.
func FuzzExtremes(f *testing.F) {
	for kind := range uint8(12) {
		for _, permits := range []float64{5e-324, 1.0 / 3, 1e9 + 7, 1e27, math.MaxFloat64} {
			f.Add(kind, permits, int64(second), 7, int64(second), 3.0, 1e-9, 5, uint64(ms))
			f.Add(kind, permits, int64(forever), math.MaxInt, int64(forever), 1e300, 1e9, math.MaxInt, uint64(39*year))
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, permits float64, period int64, burst int, warmUp int64, cold, faster float64, n int, idle uint64) {
		limit := anyLimit(kind, permits, period, burst, warmUp, cold)
		next := anyLimit(kind, permits*faster, period, burst, warmUp, cold)
		if limit.Validate() != nil || n < 0 {
			return
		}
		synctest.Test(t, func(t *testing.T) {
			s := newLimiter(t, limit)
			grant := s.take(1)
			for _, step := range []func(){
				func() { s.TryAcquire(n) },
				func() { must(t, grant.Settle(t.Context(), n)) },
				func() { equal(t, "SetLimit fails", s.setLimit(next) != nil, next.Validate() != nil) },
				func() { s.TryAcquire(n) },
			} {
				time.Sleep(time.Duration(idle % uint64(40*year)))
				step()
				s.checkStatusIsTrue()
			}
		})
	})
}

func (s *subject) checkStatusIsTrue() {
	status := s.Status()
	if status.Remaining < 0 || status.NextPermit < 0 || (status.Remaining == 0) != (status.NextPermit > 0) {
		s.t.Fatalf("status %+v", status)
	}
	if status.NextPermit > 0 && status.NextPermit < 20*year {
		time.Sleep(status.NextPermit - 1)
		equal(s.t, "wait just before the next permit", s.refusal(1), 1)
		time.Sleep(time.Nanosecond)
	}
	equal(s.t, "try", s.TryAcquire(1), status.NextPermit < 20*year)
}
