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

type fairState uint8

const (
	awaitingTurn fairState = iota
	atFront
	displaced // by another key's call, at MaxWaiters
)

var errLimiterPanicked = errors.New("pace: the limiter panicked")

// wait takes a call through the roster. Tried is what the limiter has just
// answered it, or nil if it was not asked.
func (s Share) wait(ctx context.Context, n int, maxWait time.Duration, tried error) (Grant, error) {
	if err := checkCall(ctx, n); err != nil {
		return Grant{}, err
	}
	f := s.fair
	arrived := f.now()
	deadline, cause := deadlineOf(ctx, maxWait, arrived)
	if tried == nil {
		tried = f.enquire(ctx, n, deadline != model.Never)
	}
	answer, refused := errors.AsType[*RefusedError](tried)
	if tried != nil && !refused {
		return Grant{}, tried
	}
	w := &fairWaiter{deadline: deadline, cause: cause, wake: make(chan struct{}, 1)}
	w.call.Caller, w.call.Permits = w, n
	if err := s.join(w, answer); err != nil {
		return Grant{}, err
	}
	for {
		w.sleep(ctx, f.now())
		held, err := f.takeTurn(ctx, w)
		if err != nil {
			return Grant{}, err
		}
		if held != nil {
			grant := held.inner
			grant.issuer, grant.Waited = held, time.Duration(f.now()-arrived)
			if f.busy.Load() {
				grant.Remaining = 0 // what is left belongs to those who wait
			}
			return grant, nil
		}
	}
}

// enquire tries the limiter out of turn if the outlook cannot judge a call: it may
// be too large, or a pause may have begun. The head is nearly always waiting there,
// so the try is refused. If it does pass, the permits are not this call's to keep.
func (f *Fair) enquire(ctx context.Context, n int, bounded bool) error {
	f.mu.Lock()
	needless := f.outlook.covers(n, bounded, f.now())
	f.mu.Unlock()
	if needless {
		return nil
	}
	grant, err := f.limiter.AcquireWithin(ctx, n, 0)
	if err != nil {
		return err
	}
	return grant.Cancel(context.WithoutCancel(ctx))
}

// join puts w in the roster, or refuses it.
func (s Share) join(w *fairWaiter, answer *RefusedError) error {
	f, n := s.fair, w.call.Permits
	f.mu.Lock()
	defer f.mu.Unlock()
	now, waiters := f.now(), f.roster.Len()
	if waiters == 0 {
		f.outlook = outlook{since: now}
	}
	f.outlook.admit(n, answer, f.front.asking, now)
	if waiters > 0 && w.deadline <= now {
		return f.outlook.refusal(waiters, w.cause, now)
	}
	var surplus *roster.Call[*fairWaiter]
	if waiters >= f.maxWaiters {
		if surplus = f.roster.Surplus(s.key); surplus == nil {
			return f.outlook.refusal(waiters, errTooManyWaiters, now)
		}
	}
	late := f.outlook.earliest(n, f.roster.Ahead(s.key), now) > w.deadline
	switch outranks := f.roster.Join(&w.call, s.key, s.weight, f.front.rival()); {
	case outranks:
		f.front.recall()
	case late && waiters > 0: // the limiter itself judges a call that goes first
		f.roster.Leave(&w.call)
		return f.outlook.refusal(waiters, w.cause, now)
	}
	if surplus != nil {
		f.roster.Leave(surplus)
		surplus.Caller.become(displaced)
	}
	f.advance()
	return nil
}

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
	var grant Grant
	err = errLimiterPanicked
	defer func() { // so that a panic, which a server may survive, does not keep the turn
		f.mu.Lock()
		now := f.now()
		answer, refused := errors.AsType[*RefusedError](err)
		again := refused && maxWait < left || w.recalled && ctx.Err() == nil && errors.Is(err, context.Canceled)
		f.front.leave(w)
		switch {
		case err == nil:
			grant.shareAmong(f.roster.Among(&w.call))
			held = &fairGrant{inner: grant, fair: f, account: f.roster.Serve(&w.call)}
			f.outlook.granted(&grant, now)
			f.front.granted(time.Duration(now-asked), grant.Waited)
		case again:
			f.roster.PutBack(&w.call)
			f.front.narrow(1)
			w.state, err = awaitingTurn, nil
		default:
			if f.roster.Leave(&w.call); refused {
				err = f.outlook.restate(answer, f.roster.Len(), w.cause, now)
			}
		}
	}()
	f.mu.Unlock()
	grant, err = f.limiter.AcquireWithin(askCtx, w.call.Permits, maxWait)
	return nil, err
}
