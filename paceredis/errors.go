package paceredis

import (
	"errors"
	"fmt"

	"github.com/pace/pace/internal/shared"
)

// ErrUnavailable matches the error of a call that Redis failed, or did not
// answer in time. The call is not granted, but may have been charged, once.
var ErrUnavailable = errors.New("paceredis: Redis is unavailable")

var errLostReply = errors.New("the connection broke before the reply came")

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

func outage(cause error) error { return shared.Outage{Err: unavailable(cause)} }

func errForeign(key string) error {
	return fmt.Errorf("paceredis: key %q holds other data, damaged state, or state in the format of a later release; it is left as it is", key)
}
