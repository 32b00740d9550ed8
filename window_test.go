package pace_test

import (
	"testing"
	"time"
)

func TestWindowDoesNotDoubleAtItsEdges(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("17/30s")
		for i := range 600 { // 60 tries in a period
			equal(t, "try at "+s.elapsed().String(), s.TryAcquire(1), i%60 < 17)
			time.Sleep(500 * ms)
		}
	})
}

func TestSmallWindowIsExact(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("5 logins in 15 minutes")
		for range 5 {
			s.take(1)
			time.Sleep(7 * time.Nanosecond)
		}
		equal(t, "wait for 3", s.refusal(3), 15*time.Minute+2*7-s.elapsed())
		s.sleepUntil(15*time.Minute - 1)
		s.wantWaits(1, 7, 7, 7, 7, 15*time.Minute-4*7)
	})
}

func TestLargeWindowGivesNearlyAllOfItsQuotaAndNoMore(t *testing.T) {
	const quota, periods = 5000, 8
	saturate := map[string]func(s *subject){
		"waiting":  func(s *subject) { s.take(1) },
		"spread":   func(s *subject) { time.Sleep(time.Minute / quota); s.take(1) },
		"clumping": func(s *subject) { time.Sleep(ms); s.take(1) },
	}
	onBoth(t, func(t *testing.T, newSubject maker) {
		for name, takeOne := range saturate {
			s := newSubject("5000/min")
			var grants []time.Duration
			for range quota*periods + 1 {
				takeOne(s)
				grants = append(grants, s.elapsed())
			}
			for i, at := range grants[quota:] {
				if span := at - grants[i]; span < time.Minute || span > time.Minute*100/98 {
					t.Fatalf("%s: the quota from grant %d on took %v", name, i, span)
				}
			}
		}
	})
}
