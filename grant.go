package pace

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A Grant is the answer to a call that passed. It needs no release; keep it
// only to correct the cost with Settle or Cancel. Of those two only the first
// call acts, so "defer g.Cancel(ctx)" is safe. A copy does not know what the
// original has done: pass a Grant on by pointer.
type Grant struct {
	// Waited is how long the call waited.
	Waited time.Duration
	// Remaining is how many more calls for one permit would have passed at once.
	Remaining int
	// Refill is how long until Remaining grows, or 0 if it cannot.
	Refill time.Duration
	// Rate is that of the limit, or of the part or link with the least Remaining.
	Rate Rate
	// Piece is the most that a stream should ask for at a time: a tenth of a
	// second's worth, at least 1, and never more than the limit can grant.
	// Zero means that the Acquirer does not say.
	Piece int
	// Fallback says that a shared limiter was unavailable, and that a limit
	// local to this process made the grant instead.
	Fallback bool

	settled uint32 //nolint:modernize // an atomic.Uint32 must not be copied, and a Grant is
	issuer  issuer
	key     uint64
	receipt queue.Receipt
}

// issuer is whatever made a Grant.
type issuer interface {
	settle(ctx context.Context, key uint64, receipt queue.Receipt, actual int, cancel bool) error
}

// Settle corrects the grant to its true cost. An overrun becomes debt, which
// later calls wait for. A refund never fills a limit past its burst, and in a
// Window it applies only while the grant still counts. PerCall parts are left
// alone. Limiters in memory settle even if ctx is done.
func (g *Grant) Settle(ctx context.Context, actual int) error {
	if actual < 0 {
		return errNegative(actual)
	}
	return g.settleOnce(ctx, actual, false)
}

// Cancel says that the work never happened. It is Settle with a cost of zero
// that also refunds PerCall parts.
func (g *Grant) Cancel(ctx context.Context) error { return g.settleOnce(ctx, 0, true) }

func (g *Grant) settleOnce(ctx context.Context, actual int, cancel bool) error {
	if g.issuer == nil || !atomic.CompareAndSwapUint32(&g.settled, 0, 1) {
		return nil
	}
	return g.issuer.settle(ctx, g.key, g.receipt, actual, cancel)
}

func (g *Grant) issue(by issuer, key uint64, permits, now int64, era queue.Era) {
	g.issuer, g.key, g.receipt = by, key, queue.Receipt{Permits: permits, Time: now, Era: era}
}

// describe fills in what the grant tells of its limit.
func (g *Grant) describe(room model.Room, piece int64) {
	g.Remaining, g.Refill, g.Rate, g.Piece = narrow(room.Remaining), time.Duration(room.Refill), Rate{room.Rate}, narrow(piece)
}

func narrow(n int64) int { return int(min(n, math.MaxInt)) }

// A Settler corrects one grant of an [Acquirer] from another package.
type Settler interface {
	Settle(ctx context.Context, actual int) error
	Cancel(ctx context.Context) error
}

// NewGrant is for those who implement [Acquirer]. It returns a Grant that
// passes its first Settle or Cancel on to s. The zero Grant ignores both.
func NewGrant(s Settler) Grant { return Grant{issuer: foreignIssuer{s}} }

type foreignIssuer struct{ Settler }

func (f foreignIssuer) settle(ctx context.Context, _ uint64, _ queue.Receipt, actual int, cancel bool) error {
	if cancel {
		return f.Cancel(ctx)
	}
	return f.Settle(ctx, actual)
}
