package pace

import (
	"context"
	"time"

	"github.com/pace/pace/internal/core/queue"
)

// WithCost returns a link for [Chain] that charges n permits whatever the call
// asks for, where the links count different things. Settle leaves that charge as
// it is, and Cancel refunds it. A Pause is passed on. If link is nil, so is the
// result; if n is negative, every call fails.
func WithCost(link Acquirer, n int) Acquirer {
	if link == nil {
		return nil
	}
	return costed{link, n}
}

type costed struct {
	link    Acquirer
	permits int
}

func (c costed) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (grant Grant, err error) {
	if least := min(n, c.permits); least < 0 {
		return Grant{}, errNegative(least)
	}
	if grant, err = c.link.AcquireWithin(ctx, c.permits, maxWait); grant.issuer != nil {
		grant.issuer = fixedCost{relay{grant.issuer}}
	}
	grant.Piece = 0 // the link does not mind how much a stream asks for
	return grant, err
}

func (c costed) Pause(ctx context.Context, d time.Duration) error { return pauseLink(ctx, c.link, d) }

// fixedCost is an issuer that is told of everything but Settle.
type fixedCost struct{ relay }

func (f fixedCost) settle(ctx context.Context, key uint64, receipt queue.Receipt, actual int, cancel bool) error {
	if !cancel {
		return nil
	}
	return f.issuer.settle(ctx, key, receipt, actual, cancel)
}
