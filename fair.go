package pace

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/roster"
)

// A Fair shares one limiter among keys, such as tenants, so that one key's flood
// does not hold up the others. While permits are short, the keys that have waiters
// get them in proportion to their weights, counted at their settled cost. A key
// that is alone gets them all, and one that is away saves nothing up. A call that
// passes while nobody waits takes nobody's turn, and is not counted.
//
// Over a shared limiter it is fair within its own process. A Fair is safe for
// concurrent use, runs no goroutine and needs no closing. Make one with [NewFair].
type Fair struct {
	clock
	limiter    Acquirer
	maxWaiters int
	busy       atomic.Bool // somebody waits

	mu      sync.Mutex
	roster  roster.Roster[*fairWaiter]
	front   front
	outlook outlook
}

// NewFair returns a Fair that takes its permits from limiter. It accepts
// [MaxWaiters]: at that bound, the key with the most waiters loses its last one to
// a key with fewer. It panics if limiter is nil.
func NewFair(limiter Acquirer, opts ...Option) *Fair {
	if limiter == nil {
		panic(errors.New("pace: NewFair needs a limiter"))
	}
	return &Fair{clock: clock{time.Now()}, limiter: limiter, maxWaiters: boundsOf("NewFair", opts, "MaxWaiters").waiters}
}

// For returns a key's share, with a weight of 1. It stores nothing.
func (f *Fair) For(key string) Share { return Share{f, key, 1} }

// A Share is one key's part of a [Fair]. It is a small value that may be kept,
// copied and compared. The calls of one key go in order of arrival.
type Share struct {
	fair   *Fair
	key    string
	weight int
}

// WithWeight returns the same key's share with another weight. A high weight is
// priority that starves nobody. A key has the weight of its latest waiter. It
// panics if weight is less than 1.
func (s Share) WithWeight(weight int) Share {
	if weight < 1 {
		panic(fmt.Errorf("pace: a weight must be 1 or more, not %d", weight))
	}
	s.weight = weight
	return s
}

// Acquire waits for the key's turn and n permits, until ctx ends.
func (s Share) Acquire(ctx context.Context, n int) (Grant, error) {
	return s.AcquireWithin(ctx, n, Forever)
}

// AcquireWithin is Acquire that waits at most maxWait. A call that plainly cannot
// be served in time is refused at once. A turn depends on who comes later, so any
// other is refused when its time is up. Behind waiters, RetryAfter is an estimate.
func (s Share) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (grant Grant, err error) {
	if !s.fair.busy.Load() {
		if grant, err = s.fair.limiter.AcquireWithin(ctx, n, 0); err == nil || maxWait <= 0 {
			return grant, err
		}
	}
	return s.wait(ctx, n, maxWait, err)
}

// Wait waits for one permit. It is the method that most libraries ask of a limiter.
func (s Share) Wait(ctx context.Context) error {
	grant, err := s.Acquire(ctx, 1)
	grant.Done()
	return err
}

// Pause pauses the limiter, and so every key: a server's Retry-After is about the
// budget that they share. To hold one key alone, put its [Key] before its Share in
// a [Chain]. If the limiter is no [Pauser], the error matches errors.ErrUnsupported.
func (s Share) Pause(ctx context.Context, d time.Duration) error {
	f := s.fair
	err := pauseLink(ctx, f.limiter, d)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outlook.expire()
	return err
}

// fairGrant is the issuer of a grant that had to wait. One that did not took
// nobody's turn, so it is the limiter's own and is not counted.
type fairGrant struct {
	inner   Grant
	fair    *Fair
	account roster.Account[*fairWaiter]
}

func (g *fairGrant) settle(ctx context.Context, _ uint64, _ queue.Receipt, actual int, cancel bool) error {
	// The roster hears first, so that what a refund frees goes to the right key.
	g.fair.mu.Lock()
	g.fair.roster.Settle(g.account, actual)
	g.fair.mu.Unlock()
	return g.inner.settleOnce(ctx, actual, cancel)
}

func (g *fairGrant) release(uint64) { g.inner.Done() }

func (g *fairGrant) learn(_ uint64, _ queue.Receipt, throttled bool, retryAfter time.Duration) {
	g.inner.report(throttled, retryAfter)
}
