package model

import (
	"math"
	"time"
)

const (
	// Never is the time at which sums of times saturate.
	Never = math.MaxInt64
	// Lateness is how late a timer may be without lowering the rate.
	Lateness = int64(10 * time.Millisecond)
)

// After returns t+d for d >= 0, or Never if either that or d is too large.
func After(t, d int64) int64 {
	if d == Never || t+d < t {
		return Never
	}
	return t + d
}

// Until returns the time from now to t, which for Never is the longest there is.
func Until(t, now int64) int64 {
	if t == Never {
		return Never
	}
	return t - now
}

// A Wall tells what the wall clock reads, in Unix nanoseconds, at the model's
// time now. Only a Calendar asks.
type Wall func(now int64) int64
