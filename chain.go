package pace

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pace/pace/internal/core/maxwait"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// Links is the limiter that [Chain] returns. Two chains of equal links are equal.
type Links interface {
	// Acquire waits for n permits from every link.
	Acquire(ctx context.Context, n int) (Grant, error)
	// AcquireWithin is Acquire that waits at most maxWait, at all links together.
	AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (Grant, error)
	// Wait waits for one permit from every link, and holds no place.
	Wait(ctx context.Context) error
	// Pause pauses the first link that can be paused. If none can, its error
	// matches [errors.ErrUnsupported].
	Pause(ctx context.Context, d time.Duration) error
}

// Chain returns a limiter that asks each link in turn, as for a limit per user
// under one in total. If a link refuses or fails, the earlier ones are refunded
// and its error is returned, with [RefusedError.Link] set. What is done with the
// grant is done at every link. Nil links are skipped.
//
// A link is charged when it grants, even if a later one then makes the call
// wait, so put the narrowest first and the one to hold strictly last. For limits
// that belong to one limiter, [All] charges at one instant.
func Chain(links ...Acquirer) Links {
	var c chain
	if taken := copy(c.links[:], links); taken < len(links) {
		c.more = Chain(links[taken:]...)
	}
	return c
}

// chain has arrays where a slice would do, since a slice cannot be compared.
type chain struct {
	links [3]Acquirer // enough for most chains to be one allocation
	more  Links       // a chain, or nil
}

// all yields each link that is not nil, with its index among Chain's arguments.
func (c chain) all(yield func(int, Acquirer) bool) {
	for start, ok := 0, true; ok; start += len(c.links) {
		for i, link := range &c.links {
			if link != nil && !yield(start+i, link) {
				return
			}
		}
		c, ok = c.more.(chain)
	}
}

func (c chain) Acquire(ctx context.Context, n int) (Grant, error) {
	return c.AcquireWithin(ctx, n, Forever)
}

func (c chain) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (total Grant, _ error) {
	if err := checkCall(ctx, n); err != nil {
		return Grant{}, err
	}
	total.describe(model.Boundless, 0)
	var held *linkGrants
	for i, link := range c.all {
		grant, err := link.AcquireWithin(ctx, n, maxwait.Left(maxWait, total.Waited))
		if err != nil {
			err = blame(i, err)
			// The refunds are owed even if ctx is why the link failed.
			if refundErr := total.Cancel(context.WithoutCancel(ctx)); refundErr != nil {
				err = errors.Join(err, refundErr)
			}
			return Grant{}, err
		}
		if held == nil {
			held = &linkGrants{}
			held.grants, total.issuer = held.inline[:0], held
		}
		held.grants = append(held.grants, grant)
		total.include(&grant)
	}
	return total, nil
}

func (c chain) Wait(ctx context.Context) error {
	grant, err := c.Acquire(ctx, 1)
	grant.Done()
	return err
}

func (c chain) Pause(ctx context.Context, d time.Duration) error {
	for _, link := range c.all {
		if err := pauseLink(ctx, link, d); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return errNoPauser
}

var errNoPauser = fmt.Errorf("pace: no link can be paused: %w", errors.ErrUnsupported)

func pauseLink(ctx context.Context, link Acquirer, d time.Duration) error {
	if pauser, ok := link.(Pauser); ok {
		return pauser.Pause(ctx, d)
	}
	return errNoPauser
}

// blame makes a refusal name its link. It works on a copy, as the link may give
// the same error to other callers.
func blame(link int, err error) error {
	refused, ok := errors.AsType[*RefusedError](err)
	if !ok || refused.Link == link {
		return err
	}
	blamed := *refused
	blamed.Link = link
	if err == error(refused) { //nolint:errorlint // asks whether it is wrapped
		return &blamed
	}
	return wrappedRefusal{err, &blamed}
}

// wrappedRefusal is a link's own error around a refusal, whose copy is found first.
type wrappedRefusal struct {
	error
	blamed *RefusedError
}

func (w wrappedRefusal) Unwrap() []error { return []error{w.blamed, w.error} }

// include makes g tell of the tighter of itself and a link's grant.
func (g *Grant) include(link *Grant) {
	g.Waited += link.Waited
	g.Fallback = g.Fallback || link.Fallback
	g.traits |= link.traits
	g.inLine = g.inLine || link.inLine
	if link.Remaining < g.Remaining || link.Remaining == g.Remaining && link.Refill > g.Refill {
		g.Remaining, g.Refill, g.Rate = link.Remaining, link.Refill, link.Rate
	}
	if g.Piece == 0 || link.Piece != 0 && link.Piece < g.Piece {
		g.Piece = link.Piece
	}
}

// linkGrants is the issuer of a chain's grant.
type linkGrants struct {
	grants []Grant
	inline [2]Grant // spares the usual chain a second allocation
}

// settle and release go from the last link to the first, so that a caller whom
// one link lets go finds the later ones already settled.
func (l *linkGrants) settle(ctx context.Context, _ uint64, _ queue.Receipt, actual int, cancel bool) error {
	var failures error
	for i := len(l.grants) - 1; i >= 0; i-- {
		if err := l.grants[i].settleOnce(ctx, actual, cancel); err != nil {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (l *linkGrants) release(uint64) {
	for i := len(l.grants) - 1; i >= 0; i-- {
		l.grants[i].Done()
	}
}

func (l *linkGrants) learn(_ uint64, _ queue.Receipt, throttled bool, retryAfter time.Duration) {
	for i := range l.grants {
		l.grants[i].report(throttled, retryAfter)
	}
}
