package pace

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// Chain returns an Acquirer that asks each link in turn, as for a limit per user
// under one in total. If a link refuses or fails, the earlier ones are refunded
// and its error is returned. The links share maxWait, and the grant settles them
// all. Nil links are skipped.
//
// A link is charged when it grants, even if a later one then makes the call
// wait, so put the narrowest first and the one to hold strictly last. For limits
// that belong to one limiter, [All] charges at one instant.
func Chain(links ...Acquirer) Acquirer {
	return chain(slices.DeleteFunc(slices.Clone(links), func(link Acquirer) bool { return link == nil }))
}

type chain []Acquirer

func (c chain) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (Grant, error) {
	if err := checkCall(ctx, n); err != nil {
		return Grant{}, err
	}
	held := &linkGrants{}
	held.grants = held.inline[:0]
	total := Grant{issuer: held}
	total.describe(model.Boundless, 0)
	for _, link := range c {
		left := maxWait
		if left != Forever {
			left = max(left, total.Waited) - total.Waited
		}
		grant, err := link.AcquireWithin(ctx, n, left)
		if err != nil {
			// The refunds are owed even if ctx is why the link failed.
			if refundErr := total.Cancel(context.WithoutCancel(ctx)); refundErr != nil {
				err = errors.Join(err, refundErr)
			}
			return Grant{}, err
		}
		held.grants = append(held.grants, grant)
		total.include(&grant)
	}
	return total, nil
}

// include makes g tell of the tighter of itself and a link's grant.
func (g *Grant) include(link *Grant) {
	g.Waited += link.Waited
	g.Fallback = g.Fallback || link.Fallback
	if link.Remaining < g.Remaining || link.Remaining == g.Remaining && link.Refill > g.Refill {
		g.Remaining, g.Refill, g.Rate = link.Remaining, link.Refill, link.Rate
	}
	if g.Piece == 0 || link.Piece != 0 && link.Piece < g.Piece {
		g.Piece = link.Piece
	}
}

type linkGrants struct {
	grants []Grant
	inline [2]Grant // spares the usual chain a second allocation
}

func (l *linkGrants) settle(ctx context.Context, _ uint64, _ queue.Receipt, actual int, cancel bool) error {
	var failures error
	for i := range l.grants {
		if err := l.grants[i].settleOnce(ctx, actual, cancel); err != nil {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
