// Package statefile keeps a limit in a file that the processes of one machine
// share. Each look at the file locks it, loads the model's state, decides, and
// saves. Callers that must wait write themselves into a line in the file and
// sleep with it unlocked; permits are charged only when they are granted.
package statefile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"sync/atomic"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/maxwait"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// lockPatience is how long a caller with no time left still waits for the lock.
const lockPatience = time.Second

var errLocked = errors.New("another process keeps the state file locked")

// A Limiter is a [pace.Acquirer] whose state is in a file. It is safe for
// concurrent use, and holds nothing open between calls.
type Limiter struct {
	path    string
	rule    *model.Rule
	imposed atomic.Bool
	clock   func() reading
}

// New returns a limiter on the file at path, which its first call creates if
// need be. That call also makes limit the file's, for all who share it. Later
// calls follow whichever limit the file then has.
func New(path string, limit pace.Limit) (*Limiter, error) {
	text, err := limit.MarshalText()
	if err != nil {
		return nil, err
	}
	parts, err := spec.Parse(string(text))
	if err != nil {
		return nil, err
	}
	return &Limiter{path: path, rule: model.Compile(parts, nil), clock: readClock}, nil
}

// AcquireWithin is as [pace.Limiter.AcquireWithin].
func (l *Limiter) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	if n < 0 {
		return pace.Grant{}, fmt.Errorf("statefile: permits must be 0 or more, not %d", n)
	}
	if err := ctx.Err(); err != nil {
		return pace.Grant{}, err
	}
	began, c := time.Now(), caller{permits: int64(n)}
	maxWait, cause := maxwait.Of(ctx, maxWait)
	for waited := false; ; waited = true {
		var a answer
		var looked time.Time
		err := l.update(ctx, max(maxWait-time.Since(began), lockPatience), func(s *state) {
			looked = time.Now()
			a = s.ask(&c, left(maxWait, looked.Sub(began)))
		})
		if err == nil && a.outcome == waiting {
			err = sleep(ctx, time.Duration(a.nap)-time.Since(looked))
		}
		switch {
		case errors.Is(err, errLocked):
			return pace.Grant{}, &pace.RefusedError{RetryAfter: lockPatience, Cause: errLocked}
		case err != nil:
			l.leave(ctx, &c)
			return pace.Grant{}, err
		case a.outcome == tooLarge:
			return pace.Grant{}, pace.ErrTooLarge
		case a.outcome == crowded:
			return pace.Grant{}, a.refusal(fmt.Errorf("%d callers already wait on the state file", maxWaiters))
		case a.outcome == late:
			return pace.Grant{}, a.refusal(cause)
		case a.outcome == granted:
			grant := pace.NewGrant(settler{l, a.receipt})
			grant.Remaining, grant.Refill, grant.Rate, grant.Piece = narrow(a.room.Remaining), time.Duration(a.room.Refill), a.rate(), narrow(a.piece)
			if waited {
				grant.Waited = looked.Sub(began)
			}
			return grant, nil
		}
	}
}

// left is what remains of maxWait; no bound stays no bound.
func left(maxWait, spent time.Duration) int64 {
	return max(model.Until(int64(maxWait), int64(spent)), 0)
}

func narrow(n int64) int { return int(min(n, math.MaxInt)) }

func (a answer) rate() pace.Rate { return pace.Per(a.room.Rate.Permits, a.room.Rate.Period) }

func (a answer) refusal(cause error) error {
	return &pace.RefusedError{RetryAfter: time.Duration(a.wait), Remaining: narrow(a.room.Remaining), Rate: a.rate(), Cause: cause}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// leave gives up c's place in line. If that fails, the place soon lapses.
func (l *Limiter) leave(ctx context.Context, c *caller) {
	if c.ticket != 0 {
		_ = l.update(context.WithoutCancel(ctx), grace, func(s *state) { s.remove(c.ticket) })
	}
}

// update changes the state under the file's lock, for which it waits at most lockWait.
func (l *Limiter) update(ctx context.Context, lockWait time.Duration, change func(*state)) error {
	f, err := openLocked(ctx, l.path, lockWait)
	if err == nil {
		defer release(f)
		err = l.rewrite(&file{storage: f}, change)
	}
	if err == nil || errors.Is(err, ctx.Err()) {
		return err
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot %s it: %w", pathErr.Op, pathErr.Err)
	}
	return fmt.Errorf("state file %q: %w", l.path, err)
}

func (l *Limiter) rewrite(f *file, change func(*state)) error {
	saved, err := f.read(l.clock())
	if err != nil {
		return err
	}
	// Reading may have waited for the disk, so the clock is read anew.
	s, err := load(saved, l.rule, l.clock())
	if err != nil {
		return err
	}
	if !l.imposed.Load() {
		if err := s.impose(l.rule); err != nil {
			return err
		}
	}
	change(s)
	if saved, err = s.save(); err != nil {
		return err
	}
	if err := f.write(saved); err != nil {
		return err
	}
	l.imposed.Store(true)
	return nil
}

// settler corrects one grant.
type settler struct {
	limiter *Limiter
	receipt receipt
}

func (s settler) Settle(ctx context.Context, actual int) error {
	return s.settle(ctx, int64(actual), false)
}

func (s settler) Cancel(ctx context.Context) error { return s.settle(ctx, 0, true) }

func (s settler) settle(ctx context.Context, actual int64, cancel bool) error {
	if actual == s.receipt.permits {
		return nil
	}
	lockWait := time.Duration(math.MaxInt64)
	if ctx.Err() != nil { // as in a deferred Cancel, which should still count
		ctx, lockWait = context.WithoutCancel(ctx), lockPatience
	}
	return s.limiter.update(ctx, lockWait, func(state *state) { state.settle(s.receipt, actual, cancel) })
}
