package pace

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pace/pace/internal/core/queue"
)

var (
	// ErrRefused means "not yet". It matches every [RefusedError].
	ErrRefused = errors.New("pace: refused")
	// ErrTooLarge means "never": the call asks for more than a Bucket's burst
	// or the permits of a Window or Calendar.
	ErrTooLarge = errors.New("pace: more permits than the limit can ever grant")
)

// A RefusedError says that a call could not be served in time and took nothing.
// It matches [ErrRefused].
type RefusedError struct {
	// RetryAfter is how long until the same call would pass with no wait, if
	// nobody else calls. The wait for a place under [MaxInFlight] cannot be known,
	// and counts as 100 ms. Behind hundreds of waiters it may be an estimate.
	RetryAfter time.Duration
	// Remaining and Rate are as in [Grant].
	Remaining int
	Rate      Rate
	// Cause matches context.DeadlineExceeded if the context's deadline was too near,
	// and names the bound if there were too many waiters or calls in flight. It is
	// nil if the wait for permits was longer than maxWait.
	Cause error
	// Link is the index, among the arguments of [Chain], of the link that refused.
	// It is 0 if there was no chain.
	Link int
}

func (e *RefusedError) Error() string {
	switch e.Cause {
	case nil:
		return fmt.Sprintf("%v: retry after %v", ErrRefused, e.RetryAfter)
	case context.DeadlineExceeded: //nolint:errorlint // a cause that wraps it has more to say
		return fmt.Sprintf("%v: the context's deadline is too near; retry after %v", ErrRefused, e.RetryAfter)
	}
	return fmt.Sprintf("%v: %v; retry after %v", ErrRefused, e.Cause, e.RetryAfter)
}

// Is reports whether target is [ErrRefused].
func (e *RefusedError) Is(target error) bool { return target == ErrRefused }

// Unwrap returns the Cause.
func (e *RefusedError) Unwrap() error { return e.Cause }

var (
	errTooManyWaiters = errors.New("too many callers are waiting (MaxWaiters)")
	errTooManyKeys    = errors.New("pace: cannot pause: keys with a pause or waiters have grown to twice MaxKeys")
)

// causeOf adds the want of a place to what else refused a call, if anything did.
func causeOf(noPlace bool, cause error) error {
	switch {
	case !noPlace:
		return cause
	case cause == nil:
		return queue.ErrNoPlace
	}
	return fmt.Errorf("%w: %w", queue.ErrNoPlace, cause)
}

func errNegative(n int) error { return fmt.Errorf("pace: permits must be 0 or more, not %d", n) }
