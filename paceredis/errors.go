package paceredis

import (
	"errors"
	"fmt"
)

// ErrUnavailable matches the error of a call that Redis failed, or did not
// answer in time. The call is not granted, but may have been charged, once.
var ErrUnavailable = errors.New("paceredis: Redis is unavailable")

var (
	errTooManyWaiters = errors.New("too many callers are waiting (MaxWaiters)")
	errBacklog        = unavailable(fmt.Errorf("%d calls are waiting to be sent", maxBacklog))
)

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

func errForeign(key string) error {
	return fmt.Errorf("paceredis: key %q holds other data, damaged state, or state in the format of a later release; it is left as it is", key)
}
