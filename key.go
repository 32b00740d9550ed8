package pace

import (
	"context"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/table"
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
	if maxWait > 0 && !j.isOwn() {
		lines = &caller{j, k.keyed.callerID()}
	}
	return acquire(ctx, lines, k.hash, int64(n), maxWait, j.bounds.waiters, grant)
}

// acquireAtOnce grants or refuses a call without the key's line, if it can.
func (j *judge) acquireAtOnce(ctx context.Context, key uint64, n int64, maxWait time.Duration, grant *Grant) (decided bool, err error) {
	found := j.table.Find(key, j.limit)
	word := found.Word()
	if word == nil {
		return j.acquireFromRecord(ctx, key, found, n, maxWait, grant)
	}
	left, now, verdict := j.swap(&found.Frame, word, n)
	switch {
	case verdict == granted:
		found.Granted(left, n, now)
		grant.fillFromWord(j, key, &found.Packing, left, n, now)
	case verdict == refused && found.Refused():
		if err = tooLate(ctx, &found.Frame, left, n, maxWait, now); err == nil {
			return false, nil
		}
	default:
		return false, nil
	}
	j.table.Tend(now)
	return true, err
}

func (j *judge) acquireFromRecord(ctx context.Context, key uint64, found table.Found, n int64, maxWait time.Duration, grant *Grant) (decided bool, err error) {
	var locked table.Locked
	if !found.Lock(&locked) {
		return false, nil
	}
	rule, state, now := found.Rule, &locked.State, j.now()
	if decided = found.Try(&locked, n, now); decided {
		grant.fillFromState(j, key, rule, state, found.Era, n, now)
		if j.bounds.inFlight > 0 {
			grant.holdPlace()
			j.table.Occupy(key, &locked)
		}
	} else if n <= rule.Largest && !locked.Full {
		due := rule.Due(state, n, now)
		if deadline, cause := deadlineOf(ctx, maxWait, now); due > deadline {
			decided, err = true, refusal(model.Until(due, now), rule.Room(state, now), cause)
		}
	}
	found.Unlock(&locked)
	j.table.Tend(now)
	return decided, err
}

// TryAcquire takes n permits if they are free now and nobody is waiting.
func (k Key) TryAcquire(n int) bool {
	if n < 0 {
		return false
	}
	j := k.keyed.judge()
	found := j.table.Find(k.hash, j.limit)
	if word := found.Word(); word != nil {
		switch left, now, verdict := j.swap(&found.Frame, word, int64(n)); {
		case verdict == granted:
			found.Granted(left, int64(n), now)
			j.table.Tend(now)
			return true
		case verdict == refused && found.Refused():
			j.table.Tend(now)
			return false
		}
	} else if locked := new(table.Locked); found.Lock(locked) {
		now := j.now()
		ok := found.Try(locked, int64(n), now)
		found.Unlock(locked)
		j.table.Tend(now)
		return ok
	}
	return try(j, k.hash, n)
}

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
