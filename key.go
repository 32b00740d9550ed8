package pace

import (
	"context"
	"time"
)

// A Key is the limiter of one key of a [Keyed], with the verbs of a [Limiter].
// It is a small value that may be kept, copied and compared.
type Key struct {
	keyed *Keyed
	hash  uint64
}

// Acquire waits for n permits, as [Limiter.Acquire] does.
func (k Key) Acquire(ctx context.Context, n int) (grant Grant, err error) {
	err = k.acquire(ctx, n, Forever, &grant)
	return grant, err
}

// AcquireWithin waits at most maxWait, as [Limiter.AcquireWithin] does.
func (k Key) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (grant Grant, err error) {
	err = k.acquire(ctx, n, maxWait, &grant)
	return grant, err
}

// Wait waits for one permit. It is the method that most libraries ask of a limiter.
func (k Key) Wait(ctx context.Context) error {
	if ctx.Err() == nil && k.TryAcquire(1) {
		return nil
	}
	return k.acquire(ctx, 1, Forever, nil)
}

// acquire takes a nil grant for Wait, which has already tried the ways past the line.
func (k Key) acquire(ctx context.Context, n int, maxWait time.Duration, grant *Grant) error {
	if err := checkCall(ctx, n); err != nil {
		return err
	}
	j := k.keyed.judge()
	if grant != nil {
		if decided, err := j.acquireAtOnce(ctx, k.hash, int64(n), maxWait, grant); decided {
			return err
		}
	}
	var lines store = j
	if maxWait > 0 && !j.isOwn() { // it may wait, and the SetLimit of k.keyed must find it
		lines = &caller{j, k.keyed.callerID()}
	}
	return acquire(ctx, lines, k.hash, int64(n), maxWait, j.bounds.waiters, grant)
}

// TryAcquire takes n permits if they are free now and nobody is waiting.
func (k Key) TryAcquire(n int) bool { return n >= 0 && k.keyed.judge().try(k.hash, int64(n)) }

// Pause holds the key's calls for d, as [Limiter.Pause] does. Paused keys are
// never evicted, so once they have grown the table to twice [MaxKeys], it fails
// for a key that is not held up already.
func (k Key) Pause(_ context.Context, d time.Duration) error {
	j := k.keyed.judge()
	// Status also sweeps, which may be all that the table needs.
	if j.table.Overfull() && k.Status().Remaining > 0 && j.table.Overfull() {
		return errTooManyKeys
	}
	pause(j, k.hash, d)
	return nil
}

// Reset makes the key like a new one, under every limit. Its waiters stay in line.
func (k Key) Reset() { reset(k.keyed.judge(), k.hash) }

// Status reports the key's state and takes nothing.
func (k Key) Status() Status { return status(k.keyed.judge(), k.hash) }

// Usage reports what is left of each part of the key's limit, and takes nothing.
func (k Key) Usage() []Usage { return usage(k.keyed.judge(), k.hash) }
