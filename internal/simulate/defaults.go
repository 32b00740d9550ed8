package simulate

import (
	"cmp"
	"time"
)

// Period returns the longest period that the limits name and duration can hold,
// or else duration.
func Period(subjects []Subject, duration time.Duration) time.Duration {
	var longest time.Duration
	for _, s := range subjects {
		for _, part := range s.rule.Specs() {
			if part.Rate.Period <= duration {
				longest = max(longest, part.Rate.Period)
			}
		}
	}
	return cmp.Or(longest, duration)
}

// RoundStep returns a round length of time that cuts duration into at most 30.
func RoundStep(duration time.Duration) time.Duration {
	const rows, day = 30, 24 * time.Hour
	least := (duration-1)/rows + 1
	for _, unit := range []time.Duration{time.Microsecond, time.Millisecond, time.Second, time.Minute, time.Hour} {
		counts := []time.Duration{1, 2, 5, 10, 20, 50, 100, 200, 500}
		if unit == time.Hour {
			counts = []time.Duration{1, 2, 3, 6, 12}
		} else if unit >= time.Second {
			counts = []time.Duration{1, 2, 5, 10, 15, 30}
		}
		for _, count := range counts {
			if count*unit >= least {
				return count * unit
			}
		}
	}
	return ((least-1)/day + 1) * day
}
