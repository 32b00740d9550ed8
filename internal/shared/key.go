package shared

import (
	"context"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/maxwait"
	"github.com/pace/pace/internal/core/model"
)

// A Key has the verbs of one shared limit.
type Key struct {
	View *View
	Name string
}

func (k Key) lock() *line { return k.View.client.lock(k.Name, k.View) }

// Acquire is pace.Limiter.AcquireWithin, or with the verb Pass what Wait needs of it.
func (k Key) Acquire(ctx context.Context, verb Verb, n int, maxWait time.Duration) (pace.Grant, error) {
	if err := bridge.CheckCall(ctx, n); err != nil {
		return pace.Grant{}, err
	}
	limit, permits := k.View.limit.Load(), int64(n)
	if permits > limit.Rule.Largest {
		return pace.Grant{}, pace.ErrTooLarge
	}
	c := k.View.client
	shard, hash := c.shardOf(k.Name)
	now := c.now()
	if grant, leased := k.spend(shard.leaseOf(hash).Load(), limit, permits, now); leased {
		return grant, nil
	}
	longest, cause := maxwait.Of(ctx, maxWait)
	if last := shard.refusalOf(hash).Load(); last != nil && last.key == k.Name {
		if wait, room, refused := last.recall(limit, permits, int64(longest), now); refused {
			return pace.Grant{}, bridge.Refusal(wait, room, cause)
		}
	}

	l := shard.lock(c, k.Name, hash, k.View)
	if held := l.lease; held != nil { // it has just come, or another key's has taken its place
		l.unlock()
		if grant, leased := k.spend(held, limit, permits, now); leased {
			return grant, nil
		}
		l = k.lock()
	}
	w := newWaiter(ctx, k, verb, permits, int64(longest), cause, now)
	l.join(w)
	l.unlock()

	if err := w.sleep(l); err != nil {
		return pace.Grant{}, err
	}
	var settler pace.Settler = &w.holding
	if w.inFlight {
		settler = inFlight{&w.holding}
	}
	grant := pace.NewGrant(settler)
	grant.Waited = time.Duration(w.waited + w.early)
	if w.early > 0 {
		return sleepOut(ctx, grant, time.Duration(w.early))
	}
	return grant, nil
}

// spend grants a call from a lease, if that is the key's and has enough.
func (k Key) spend(held *lease, limit *Limit, n, now int64) (_ pace.Grant, ok bool) {
	if held == nil || held.key.Name != k.Name {
		return pace.Grant{}, false
	}
	left, ok := held.spend(limit, n, now)
	if !ok {
		return pace.Grant{}, false
	}
	if held.dueForRenewal(left, now) {
		l := k.lock()
		l.renewLease(held)
		l.unlock()
	}
	if n != 1 || k != held.key {
		return held.grant(k, n, left), true
	}
	grant := held.one
	grant.Remaining = model.Narrow(held.roomWith(left).Remaining)
	return grant, true
}

// sleepOut returns a grant that has come early once its time has.
func sleepOut(ctx context.Context, grant pace.Grant, early time.Duration) (pace.Grant, error) {
	timer := time.NewTimer(early)
	defer timer.Stop()
	select {
	case <-timer.C:
		return grant, nil
	case <-ctx.Done():
		_ = grant.Cancel(ctx) // if this fails the permits go unused, which is safe
		return pace.Grant{}, ctx.Err()
	}
}

// Pause holds the key's calls in every process. It is sent even if ctx is done.
func (k Key) Pause(ctx context.Context, d time.Duration) error {
	return k.run(ctx, &errand{Step: Step{Verb: Pause, MaxWait: int64(max(d, 0))}})
}

// Reset makes the key like a new one.
func (k Key) Reset(ctx context.Context) error {
	_, err := k.ask(ctx, Reset)
	return err
}

// Status reports on the key in all processes.
func (k Key) Status(ctx context.Context) (pace.Status, error) {
	e, err := k.ask(ctx, Status)
	if err != nil {
		return pace.Status{}, err
	}
	return pace.Status{
		Remaining: model.Narrow(e.Room.Remaining), NextPermit: time.Duration(e.Wait),
		Waiters: model.Narrow(e.summary.Waiters), InFlight: model.Narrow(e.summary.Places),
	}, nil
}

// Usage reports on each part of the key's limit.
func (k Key) Usage(ctx context.Context) ([]pace.Usage, error) {
	e, err := k.ask(ctx, Usage)
	if err != nil {
		return nil, err
	}
	usage := make([]pace.Usage, len(e.Usage))
	for i, part := range e.limit.Value.Parts() {
		usage[i] = pace.Usage{Limit: part, Remaining: model.Narrow(e.Usage[i].Remaining), UntilFull: time.Duration(e.Usage[i].Whole)}
	}
	return usage, nil
}

// ask runs an errand that serves nobody but its caller.
func (k Key) ask(ctx context.Context, verb Verb) (*errand, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e := &errand{Step: Step{Verb: verb}, view: k.View}
	return e, k.run(ctx, e)
}
