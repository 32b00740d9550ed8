package pace

import (
	"context"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/table"
)

// This file is the two ways past a key's line and its shard's lock. The table stores
// a key that has no waiters and no pause as a word, which a swap decides, or as a
// record with a lock of its own. Either way must answer as the line would, must tell
// the table of a refusal, which protects the key from eviction, and ends with Tend.
// Whatever they leave undecided goes to verbs.go.

// try is TryAcquire for n of 0 or more.
func (j *judge) try(key uint64, n int64) (ok bool) {
	found := j.table.Find(key, j.limit)
	if word := found.Word(); word != nil {
		switch left, now, verdict := j.swap(&found.Frame, word, n); {
		case verdict == granted:
			found.Granted(left, n, now)
			j.table.Tend(now)
			return true
		case verdict == refused && found.Refused():
			j.table.Tend(now)
			return false
		}
	} else if locked := new(table.Locked); found.Lock(locked) {
		now := j.now()
		ok = found.Try(locked, n, now)
		found.Unlock(locked)
		j.table.Tend(now)
		return ok
	}
	line, now := j.open(key)
	ok = line.Try(n, now)
	j.close(key, line, now)
	return ok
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
			return false, nil // it may wait
		}
	default:
		return false, nil
	}
	j.table.Tend(now)
	return true, err
}

// acquireFromRecord is acquireAtOnce for a key that is not a word.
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
	} else if n <= rule.Largest && !locked.Full { // the line words those two refusals
		due := rule.Due(state, n, now)
		if deadline, cause := deadlineOf(ctx, maxWait, now); due > deadline {
			decided, err = true, refusal(model.Until(due, now), rule.Room(state, now), cause)
		}
	}
	found.Unlock(&locked)
	j.table.Tend(now)
	return decided, err
}
