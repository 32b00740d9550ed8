package pace

import (
	"context"
	"errors"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/roster"
)

// fairWaiter is a goroutine in a Fair's roster. It sleeps until its turn, and then
// asks the limiter itself, with its own context and deadline.
type fairWaiter struct {
	call     roster.Call[*fairWaiter]
	deadline int64
	cause    error // of a refusal at the deadline
	wake     chan struct{}

	// These are guarded by Fair.mu.
	state    fairState
	recalled bool               // the head is to make way
	cancel   context.CancelFunc // ends the head's call of the limiter
}

// fairState is where a waiter is. A move to the right wakes it, and it makes the
// move back itself.
//
//	awaitingTurn <-> atFront
//	awaitingTurn --> displaced
type fairState uint8

const (
	awaitingTurn fairState = iota
	atFront
	displaced // by another key's call, at MaxWaiters
)

var errLimiterPanicked = errors.New("pace: the limiter panicked")

// advance fills the front. It follows every change to the roster.
func (f *Fair) advance() {
	for f.front.open() {
		call := f.roster.Next()
		if call == nil {
			break
		}
		f.front.enter(call.Caller)
		call.Caller.become(atFront)
	}
	f.busy.Store(f.roster.Len() > 0)
}

func (w *fairWaiter) become(state fairState) {
	w.state = state
	w.wake <- struct{}{} // never blocks: takeTurn empties it before the next change
}

func (w *fairWaiter) sleep(ctx context.Context, now int64) {
	var expired <-chan time.Time
	if w.deadline != model.Never {
		timer := time.NewTimer(time.Duration(w.deadline - now))
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-w.wake:
	case <-expired:
	case <-ctx.Done():
	}
}

// takeTurn acts for a waiter that has woken. It returns neither a grant nor an
// error if the waiter is back in the roster.
func (f *Fair) takeTurn(ctx context.Context, w *fairWaiter) (held *fairGrant, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-w.wake: // its turn came just as its time or context ended
	default:
	}
	switch w.state {
	case displaced:
		return nil, f.outlook.refusal(f.roster.Len(), errTooManyWaiters, f.now())
	case awaitingTurn:
		f.roster.Leave(&w.call)
		f.advance()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, f.outlook.refusal(f.roster.Len(), w.cause, f.now())
	}
	defer f.advance()
	return f.ask(ctx, w)
}

// ask calls the limiter for a waiter at the front, and lets go of the lock meanwhile.
func (f *Fair) ask(ctx context.Context, w *fairWaiter) (held *fairGrant, err error) {
	asked := f.now()
	left := time.Duration(max(model.Until(w.deadline, asked), 0))
	maxWait := f.front.maxWait(w, left)
	askCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	if w.cancel = cancel; w.recalled {
		cancel()
	}

	// The turn ends in a deferred call, so that a panic, which a server may survive,
	// does not keep it.
	grant, answer := Grant{}, errLimiterPanicked
	defer func() {
		f.mu.Lock()
		recalled := w.recalled && ctx.Err() == nil && errors.Is(answer, context.Canceled)
		_, refused := errors.AsType[*RefusedError](answer)
		f.front.leave(w)
		switch {
		case answer == nil:
			held = f.serve(w, grant, asked)
		case recalled, refused && maxWait < left:
			f.putBack(w)
		default:
			err = f.fail(w, answer)
		}
	}()
	f.mu.Unlock()
	grant, answer = f.limiter.AcquireWithin(askCtx, w.call.Permits, maxWait)
	return nil, nil
}

// serve ends a turn with the limiter's grant.
func (f *Fair) serve(w *fairWaiter, grant Grant, asked int64) *fairGrant {
	now := f.now()
	grant.shareAmong(f.roster.Among(&w.call))
	held := &fairGrant{inner: grant, fair: f, account: f.roster.Serve(&w.call)}
	f.outlook.granted(&grant, now)
	f.front.granted(time.Duration(now-asked), grant.Waited)
	return held
}

// putBack ends a turn that the Fair itself cut short. The call has time left, and
// keeps its rank.
func (f *Fair) putBack(w *fairWaiter) {
	f.roster.PutBack(&w.call)
	f.front.narrow(1)
	w.state = awaitingTurn
}

// fail ends a call with the limiter's error, and returns what its caller should see.
func (f *Fair) fail(w *fairWaiter, err error) error {
	f.roster.Leave(&w.call)
	if answer, refused := errors.AsType[*RefusedError](err); refused {
		return f.outlook.restate(answer, f.roster.Len(), w.cause, f.now())
	}
	return err
}
