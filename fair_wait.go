package pace

import (
	"context"
	"errors"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/roster"
)

// A call that cannot pass at once goes through these parts of a Fair:
//
//	outlook  refuses it now if it is plainly too late, by the limiter's last answers
//	roster   holds it until its turn, by its key's weight and past grants
//	front    has it ask the limiter; it may be sent back to the roster from there
//
// This file is its way in, and fair_turn.go the rest.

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
