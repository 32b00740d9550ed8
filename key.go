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

func (k Key) acquire(ctx context.Context, n int, maxWait time.Duration, grant *Grant) error {
	if err := checkCall(ctx, n); err != nil {
		return err
	}
	if word, packing := k.keyed.table.Word(k.hash); word != nil {
		switch left, now, verdict := k.keyed.swap(&packing.Frame, word, int64(n)); verdict {
		case granted:
			k.keyed.table.Tend(now)
			grant.issue(k.keyed, k.hash, packing.Receipt(left, int64(n), now))
			grant.describe(packing.Frame.Room(left, now), packing.Rule.Piece)
			return nil
		case refused:
			if err := tooLate(ctx, &packing.Frame, left, int64(n), maxWait, now); err != nil {
				k.keyed.table.Tend(now)
				return err
			}
		}
	}
	return acquire(ctx, k.keyed, k.hash, int64(n), maxWait, k.keyed.maxWaiters, grant)
}

// Wait waits for one permit. It is the method that most libraries ask of a limiter.
func (k Key) Wait(ctx context.Context) error {
	grant, err := k.Acquire(ctx, 1)
	grant.Done()
	return err
}

// TryAcquire takes n permits if they are free now and nobody is waiting.
func (k Key) TryAcquire(n int) bool {
	if word, packing := k.keyed.table.Word(k.hash); word != nil {
		if _, now, verdict := k.keyed.swap(&packing.Frame, word, int64(n)); verdict != undecided {
			k.keyed.table.Tend(now)
			return verdict == granted
		}
	}
	return try(k.keyed, k.hash, n)
}

// Pause holds the key's calls for d, as [Limiter.Pause] does. Paused keys are
// never evicted, so once they have grown the table to twice [MaxKeys], it fails
// for a key that is not held up already.
func (k Key) Pause(_ context.Context, d time.Duration) error {
	// Status also sweeps, which may be all that the table needs.
	if k.keyed.table.Overfull() && k.Status().Remaining > 0 && k.keyed.table.Overfull() {
		return errTooManyKeys
	}
	pause(k.keyed, k.hash, d)
	return nil
}

// Reset makes the key like a new one. Its waiters keep their places.
func (k Key) Reset() { reset(k.keyed, k.hash) }

// Status reports the key's state and takes nothing.
func (k Key) Status() Status { return status(k.keyed, k.hash) }

// Usage reports what is left of each part of the key's limit, and takes nothing.
func (k Key) Usage() []Usage { return usage(k.keyed, k.hash) }
