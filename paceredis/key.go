package paceredis

import (
	"context"
	"errors"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/shared"
)

// A Key is the limiter of one key of a [Keyed]. It is a small value that may be
// kept, copied and compared.
type Key struct {
	key      shared.Key
	fallback *pace.Keyed
}

// Acquire waits for n permits, as [pace.Limiter.Acquire] does.
func (k Key) Acquire(ctx context.Context, n int) (pace.Grant, error) {
	return k.acquire(ctx, shared.Take, n, pace.Forever)
}

// AcquireWithin is Acquire that waits at most maxWait, besides the round trip.
// If that is not enough it returns a [*pace.RefusedError] at once.
func (k Key) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	return k.acquire(ctx, shared.Take, n, maxWait)
}

// Wait waits for one permit, as [pace.Limiter.Wait] does.
func (k Key) Wait(ctx context.Context) error {
	grant, err := k.acquire(ctx, shared.Pass, 1, pace.Forever)
	grant.Done() // the fallback's holds a place
	return err
}

func (k Key) acquire(ctx context.Context, verb shared.Verb, n int, maxWait time.Duration) (pace.Grant, error) {
	if k.fallback == nil {
		return k.key.Acquire(ctx, verb, n, maxWait)
	}
	began := time.Now()
	grant, outage := k.key.Acquire(ctx, verb, n, maxWait)
	if outage == nil || !errors.Is(outage, ErrUnavailable) || ctx.Err() != nil {
		return grant, outage
	}
	if maxWait != pace.Forever {
		maxWait = max(maxWait, 0) - time.Since(began)
	}
	grant, err := k.fallback.For(k.key.Name).AcquireWithin(ctx, n, maxWait)
	if errors.Is(err, pace.ErrTooLarge) {
		return grant, outage // not "never": it fits the shared limit
	}
	grant.Fallback = err == nil
	return grant, err
}

// Pause holds the key's calls in every process for d from now, as after a
// server's Retry-After. It never shortens a pause. It is sent even if ctx is done.
func (k Key) Pause(ctx context.Context, d time.Duration) error {
	if k.fallback != nil {
		_ = k.fallback.For(k.key.Name).Pause(ctx, d) // the pause in Redis is the one to report on
	}
	return k.key.Pause(ctx, d)
}

// Reset makes the key like a new one: usage, debt and any pause are forgotten.
// Waiters and calls in flight stay, and earlier grants can no longer be refunded.
func (k Key) Reset(ctx context.Context) error {
	if k.fallback != nil && ctx.Err() == nil {
		k.fallback.For(k.key.Name).Reset()
	}
	return k.key.Reset(ctx)
}

// Status reports the key's state in Redis and takes nothing. Its Waiters and
// InFlight are those of all processes.
func (k Key) Status(ctx context.Context) (pace.Status, error) { return k.key.Status(ctx) }

// Usage reports on each part of the key's limit, as [pace.Limiter.Usage] does.
func (k Key) Usage(ctx context.Context) ([]pace.Usage, error) { return k.key.Usage(ctx) }
