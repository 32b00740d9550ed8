// Package maxwait says how long a call may wait, in the same way for limiters in
// memory, in Redis and in a file.
package maxwait

import (
	"context"
	"math"
	"time"
)

// Of returns the longest wait that maxWait and ctx's deadline both allow, and the
// cause to give if that is not enough.
func Of(ctx context.Context, maxWait time.Duration) (longest time.Duration, cause error) {
	if maxWait <= 0 {
		return 0, nil
	}
	if end, ok := ctx.Deadline(); ok {
		// At the deadline itself the context is done, so that is too late.
		if left := time.Until(end); left <= maxWait && left != math.MaxInt64 {
			return max(left, 1) - 1, context.DeadlineExceeded
		}
	}
	return maxWait, nil
}

// Left returns what remains of maxWait for a call's next limiter. No bound stays no bound.
func Left(maxWait, waited time.Duration) time.Duration {
	if maxWait == math.MaxInt64 {
		return maxWait
	}
	return max(maxWait, waited) - waited
}
