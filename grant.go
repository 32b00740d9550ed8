package pace

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A Grant is the answer to a call that passed. Keep it to correct the cost with
// Settle or Cancel, or to free a place under [MaxInFlight]:
//
//	grant, err := limiter.Acquire(ctx, estimate)
//	if err != nil {
//		return err
//	}
//	defer grant.Done()
//
// A copy does not know what the original has done: pass a Grant on by pointer.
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
	// second's worth, at least 1, and never more than the limit can grant. In a
	// long line it is less, so that all who wait can have one within a second.
	// Zero means that the Acquirer does not say.
	Piece int
	// Fallback says that a shared limiter was unavailable, and that a limit
	// local to this process made the grant instead.
	Fallback bool

	traits // whether the issuer is a releaser, and a learner

	inLine  bool   // others waited beside it
	acted   uint32 //nolint:modernize // an atomic.Uint32 must not be copied, as a Grant is
	issuer  issuer
	key     uint64
	receipt queue.Receipt
}

type traits = bridge.Traits

// Each of these acts once on a Grant.
const (
	settled uint32 = 1 << iota
	done
	reported
)

// first reports whether this is the first time that an act is done.
func (g *Grant) first(act uint32) bool { return atomic.OrUint32(&g.acted, act)&act == 0 }

// issuer is whatever made a Grant.
type issuer interface {
	settle(ctx context.Context, key uint64, receipt queue.Receipt, actual int, cancel bool) error
}

// A releaser is the issuer of a Grant that is in flight.
type releaser interface{ release(key uint64) }

// A learner is the issuer of a Grant that learns from the upstream's answer.
type learner interface {
	learn(key uint64, receipt queue.Receipt, throttled bool, retryAfter time.Duration)
}

// Settle corrects the grant to its true cost, and implies Done. An overrun becomes
// debt, which later calls wait for. A refund gives back only what the limit has
// not regained by itself. PerCall parts are left alone. Of Settle and Cancel only
// the first call acts. Limiters in memory settle even if ctx is done.
func (g *Grant) Settle(ctx context.Context, actual int) error {
	if actual < 0 {
		return errNegative(actual)
	}
	return g.settleOnce(ctx, actual, false)
}

// Cancel says that the work never happened. It is Settle with a cost of zero
// that also refunds PerCall parts. Work that did happen must not be cancelled, or
// the limit counts nothing: the call to defer is Done.
func (g *Grant) Cancel(ctx context.Context) error { return g.settleOnce(ctx, 0, true) }

func (g *Grant) settleOnce(ctx context.Context, actual int, cancel bool) error {
	if g.issuer == nil || !g.first(settled) {
		return nil
	}
	// The place is freed last, so that whoever takes it sees the true cost.
	err := g.issuer.settle(ctx, g.key, g.receipt, actual, cancel)
	g.Done()
	return err
}

// Done says that the work has ended, which frees its place under [MaxInFlight].
// The permits stay spent, and Settle still acts afterwards. It is safe to call on
// any Grant, any number of times.
func (g *Grant) Done() {
	if g.traits&bridge.InFlight != 0 {
		g.release()
	}
}

func (g *Grant) release() {
	if g.first(done) {
		g.issuer.(releaser).release(g.key)
	}
}

// Accepted tells an [Adaptive] that the upstream served the call. Other limiters
// ignore it. Of Accepted and Throttled only the first call acts.
func (g *Grant) Accepted() { g.report(false, 0) }

// Throttled tells an [Adaptive] that the upstream refused the call as too fast,
// with the time that it said to wait, or 0. Other limiters ignore it.
func (g *Grant) Throttled(retryAfter time.Duration) { g.report(true, max(retryAfter, 0)) }

func (g *Grant) report(throttled bool, retryAfter time.Duration) {
	if g.traits&bridge.Learns != 0 && g.first(reported) {
		g.issuer.(learner).learn(g.key, g.receipt, throttled, retryAfter)
	}
}

func (g *Grant) issue(by issuer, key uint64, receipt queue.Receipt) {
	g.issuer, g.key, g.receipt = by, key, receipt
}

func (g *Grant) holdPlace() { g.traits |= bridge.InFlight }

// describe fills in what the grant tells of its limit.
func (g *Grant) describe(room model.Room, piece int64) {
	g.Remaining, g.Refill, g.Rate, g.Piece = model.Narrow(room.Remaining), time.Duration(room.Refill), Rate{room.Rate}, model.Narrow(piece)
}

// shareAmong cuts the Piece of a described grant to a caller's part of a round, in
// which all who waited together are served once.
func (g *Grant) shareAmong(callers int) {
	// Less would mean more calls for the same permits, and more would mean longer silences.
	const round, piecesPerRound = 600 * time.Millisecond, 6
	if callers < 2 {
		return
	}
	g.inLine = true
	if g.Piece == 0 || g.Rate.Period() <= 0 {
		return
	}
	// Piece understates a round if the burst is small, and Rate does if it counts calls.
	// In that case no more than byRate callers are served, however little they ask for.
	byRate := g.Rate.Permits() * float64(round) / float64(g.Rate.Period())
	part := max(byRate, float64(g.Piece)*piecesPerRound) / min(float64(callers), byRate)
	if part < float64(g.Piece) {
		g.Piece = max(int(part), 1)
	}
}

// A Settler corrects one grant of an [Acquirer] from another package.
type Settler interface {
	Settle(ctx context.Context, actual int) error
	Cancel(ctx context.Context) error
}

// NewGrant is for those who implement [Acquirer]. It returns a Grant that
// passes its first Settle or Cancel on to s. If s also has a method Done(), that
// is called once, when the work ends in any way. If s is another Grant, it hears
// of Accepted and Throttled too. The zero Grant ignores them all.
func NewGrant(s Settler) Grant {
	g := Grant{issuer: foreignIssuer{s}}
	if inner, ok := s.(*Grant); ok {
		g.traits, g.inLine = inner.traits, inner.inLine
	} else if _, ok := s.(doner); ok {
		g.holdPlace()
	}
	if described, ok := s.(bridge.Described); ok {
		room, piece, among := described.Description()
		g.describe(room, piece)
		g.shareAmong(among)
	}
	return g
}

type doner interface{ Done() }

type foreignIssuer struct{ Settler }

func (f foreignIssuer) settle(ctx context.Context, _ uint64, _ queue.Receipt, actual int, cancel bool) error {
	if cancel {
		return f.Cancel(ctx)
	}
	return f.Settle(ctx, actual)
}

func (f foreignIssuer) release(uint64) { f.Settler.(doner).Done() }

func (f foreignIssuer) learn(_ uint64, _ queue.Receipt, throttled bool, retryAfter time.Duration) {
	f.Settler.(*Grant).report(throttled, retryAfter)
}
