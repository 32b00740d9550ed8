package pace

import (
	"context"

	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/sleeper"
)

// waiter is a goroutine asleep in a line.
type waiter struct {
	*sleeper.Sleeper
	cause error // of a refusal
}

// sleep returns nil once the waiter is granted.
func (w *waiter) sleep(ctx context.Context, s store, key uint64) error {
	w.Sleep(func() {
		line, now := s.revisit(key)
		line.Wake(&w.Waiter, now)
		s.close(key, line, now)
	})
	switch w.Outcome {
	case queue.Granted:
		return nil
	case queue.Late:
		return refusal(w.RetryAfter, w.Room, causeOf(w.NoPlace, w.cause))
	case queue.TooLarge:
		return ErrTooLarge
	default:
		return ctx.Err()
	}
}
