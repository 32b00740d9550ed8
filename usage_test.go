package pace_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/pace/pace"
)

func TestUsageReportsEachPartAndTakesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("1/s burst 10, 100/h, 5 calls/min")
		s.take(8)
		s.pause(time.Hour)
		time.Sleep(2 * second)
		want := []pace.Usage{
			{Limit: parse(t, "1/s burst 10"), Remaining: 4, UntilFull: 6 * second},
			{Limit: parse(t, "100/h"), Remaining: 92, UntilFull: time.Hour - 2*second},
			{Limit: parse(t, "5 calls/min"), Remaining: 4, UntilFull: 58 * second},
		}
		for range 2 {
			if got := s.Usage(); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		equal(t, "with no limit", newSubject("unlimited").Usage()[0], pace.Usage{Limit: parse(t, "unlimited"), Remaining: math.MaxInt})
	})
}
