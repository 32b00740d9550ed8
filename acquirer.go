package pace

import (
	"context"
	"math"
	"time"
)

// Forever is the maxWait that sets no bound.
const Forever time.Duration = math.MaxInt64

// An Acquirer grants permits. It is all that adapters know of a limiter, local
// or shared. A maxWait of [Forever] sets no bound.
type Acquirer interface {
	AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (Grant, error)
}

// A Pauser is an Acquirer that can be told to hold all calls for a while.
type Pauser interface {
	Acquirer
	Pause(ctx context.Context, d time.Duration) error
}
