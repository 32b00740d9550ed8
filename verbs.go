package pace

import (
	"context"
	"time"

	"github.com/pace/pace/internal/core/maxwait"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/sleeper"
)

// store is where lines are kept: a Limiter has one, a Keyed one for each key.
// Every verb that needs a lock is written once, here, against it.
type store interface {
	issuer
	// open locks a line, reads the clock and serves the waiters that are due.
	open(key uint64) (line *queue.Line, now int64)
	// revisit is open for what is not a new call: it leaves a key under the limit
	// that it was last used with.
	revisit(key uint64) (line *queue.Line, now int64)
	// close stores the line and unlocks it.
	close(key uint64, line *queue.Line, now int64)
}

// clock counts nanoseconds from the making of its limiter, which keeps them
// small, monotonic, and valid inside a testing/synctest bubble.
type clock struct{ epoch time.Time }

func (c *clock) now() int64 { return int64(time.Since(c.epoch)) }

// wall is the clock's [model.Wall].
func (c clock) wall(now int64) int64 {
	present := time.Now()
	return present.UnixNano() + now - int64(present.Sub(c.epoch))
}

// Status is a limiter's state at one moment.
type Status struct {
	// Remaining is how many calls for one permit would pass at once.
	Remaining int
	// NextPermit is how long such a call would wait for its permit; 0 if Remaining is not.
	NextPermit time.Duration
	// Waiters is how many callers are waiting.
	Waiters int
	// InFlight is how many places are in use under [MaxInFlight], and 0 without it.
	InFlight int
}

func checkCall(ctx context.Context, n int) error {
	if n < 0 {
		return errNegative(n)
	}
	return ctx.Err()
}

// acquire grants, refuses or waits. The call has passed checkCall. With a nil
// grant it is Wait, which keeps no place.
func acquire(ctx context.Context, s store, key uint64, n int64, maxWait time.Duration, maxWaiters int, grant *Grant) error {
	line, now := s.open(key)
	occupies := grant != nil && line.MaxInFlight > 0
	w, err := admit(ctx, line, n, maxWait, maxWaiters, now)
	switch {
	case w != nil:
		w.Occupies = occupies
		line.Join(&w.Waiter, now)
	case err == nil && grant != nil:
		if occupies {
			grant.holdPlace()
			line.Occupy()
		}
		grant.fillFromState(s, key, line.Rule, &line.State, line.Era, n, now)
	}
	s.close(key, line, now)
	if w == nil {
		return err
	}
	if err := w.sleep(ctx, s, key); err != nil || grant == nil {
		return err
	}
	grant.issue(s, key, w.Receipt)
	grant.Waited = time.Duration(w.Receipt.Time - now)
	if occupies {
		grant.holdPlace()
	}
	grant.describe(w.Room, w.Piece)
	grant.shareAmong(w.Among)
	return nil
}

// fillFromState makes g the grant of n permits that has just been charged to state.
func (g *Grant) fillFromState(by issuer, key uint64, rule *model.Rule, state *model.State, era queue.Era, n, now int64) {
	g.issuer, g.key, g.receipt.Era = by, key, era
	rule.Record(&g.receipt.Receipt, state, n, now)
	g.describe(rule.Room(state, now), rule.Piece)
}

// admit decides a call. It returns a waiter if the call must wait, an error if it
// may not, and neither if it has its permits.
func admit(ctx context.Context, line *queue.Line, n int64, maxWait time.Duration, maxWaiters int, now int64) (*waiter, error) {
	if line.Try(n, now) {
		return nil, nil
	}
	if n > line.Rule.Largest {
		return nil, ErrTooLarge
	}
	deadline, cause := deadlineOf(ctx, maxWait, now)
	if deadline != model.Never || line.Waiters() >= maxWaiters {
		due := line.Forecast(n, now)
		switch {
		case due == now && line.Try(n, now): // the forecast cleared the line of late waiters
			return nil, nil
		case line.Hopeless(due, deadline, now):
			return nil, refusal(line.RetryAfter(due, now), line.Room(now), causeOf(line.Full(), cause))
		case line.Waiters() >= maxWaiters:
			return nil, refusal(line.RetryAfter(due, now), line.Room(now), causeOf(line.Full(), errTooManyWaiters))
		}
	}
	return &waiter{sleeper.New(ctx, n, deadline), cause}, nil
}

// deadlineOf returns the last time at which a call may be served, and the cause
// to give if it cannot be.
func deadlineOf(ctx context.Context, maxWait time.Duration, now int64) (deadline int64, cause error) {
	longest, cause := maxwait.Of(ctx, maxWait)
	return model.After(now, int64(longest)), cause
}

func refusal(retryAfter int64, room model.Room, cause error) error {
	return &RefusedError{RetryAfter: time.Duration(retryAfter), Remaining: model.Narrow(room.Remaining), Rate: Rate{room.Rate}, Cause: cause}
}

func pause(s store, key uint64, d time.Duration) {
	line, now := s.revisit(key)
	line.Pause(model.After(now, int64(max(d, 0))), now)
	s.close(key, line, now)
}

func reset(s store, key uint64) {
	line, now := s.open(key)
	line.Reset(now)
	s.close(key, line, now)
}

func status(s store, key uint64) Status {
	line, now := s.open(key)
	defer s.close(key, line, now)
	next := model.Until(line.Forecast(1, now), now)
	return Status{Remaining: model.Narrow(line.Room(now).Remaining), NextPermit: time.Duration(next), Waiters: line.Waiters(), InFlight: line.InFlight()}
}

func settle(s store, key uint64, receipt queue.Receipt, actual int, cancel bool) {
	if int64(actual) == receipt.Permits {
		return
	}
	line, now := s.revisit(key)
	line.Settle(receipt, int64(actual), cancel, now)
	s.close(key, line, now)
}

func release(s store, key uint64) {
	line, now := s.revisit(key)
	line.Release(now)
	s.close(key, line, now)
}
