package pace

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/learn"
	"github.com/pace/pace/internal/core/queue"
)

// adaptiveKey is a Limiter and the controller of its rate. It is the issuer of its
// grants, and so hears their reports.
type adaptiveKey struct {
	keyRecord
	adaptive   *Adaptive
	limiter    *Limiter
	turnedAway atomic.Bool // a call has been refused since the last grant

	mu         sync.Mutex
	controller learn.Controller
	applied    float64 // the limiter's rate
}

// An Adaptive keeps one of these in Grant.key, which its Limiters have no use for.
const (
	unhindered uint64 = iota
	heldBack          // by the rate
)

// finestChange is the least share by which a rate must move to be worth a SetLimit.
const finestChange = 0.001

func (a *Adaptive) newKey() *adaptiveKey {
	start := a.start.perSecond()
	return &adaptiveKey{adaptive: a, limiter: New(evenly(a.start), a.options...), controller: learn.New(start, a.ceiling.perSecond()), applied: start}
}

// evenly has no burst, which an upstream would answer as if it were the rate.
func evenly(r Rate) Limit { return Smooth(r).WithBurst(0) }

func (k *adaptiveKey) full() bool {
	line, now := k.limiter.open(0)
	defer k.limiter.close(0, line, now)
	return line.Full()
}

func (k *adaptiveKey) settle(ctx context.Context, _ uint64, receipt queue.Receipt, actual int, cancel bool) error {
	if !cancel {
		k.mu.Lock()
		k.controller.Settled(float64(actual) - float64(receipt.Permits))
		k.mu.Unlock()
	}
	return k.limiter.settle(ctx, 0, receipt, actual, cancel)
}

func (k *adaptiveKey) release(uint64) {
	k.limiter.release(0)
	k.adaptive.keys.letGo(k)
}

func (k *adaptiveKey) learn(how uint64, receipt queue.Receipt, throttled bool, retryAfter time.Duration) {
	call := learn.Call{Sent: time.Duration(receipt.Time).Seconds(), Permits: float64(max(receipt.Permits, 1)), Waited: how == heldBack}
	if k.teach(call, throttled, retryAfter) {
		// By its hash, since the key may have made room for another during the call.
		_ = Learned{k.adaptive, k.hash}.Pause(context.Background(), retryAfter) // cannot fail
	}
}

// teach tells the controller of an answer, and reports whether to obey retryAfter.
func (k *adaptiveKey) teach(call learn.Call, throttled bool, retryAfter time.Duration) (obey bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	call.Answered = time.Duration(k.limiter.now()).Seconds()
	if throttled {
		obey = k.controller.Refused(call, retryAfter.Seconds())
	} else {
		k.controller.Accepted(call)
	}
	rate := k.controller.Pace()
	reachesCeiling := rate != k.applied && rate == k.adaptive.ceiling.perSecond()
	if reachesCeiling || math.Abs(rate-k.applied) >= finestChange*k.applied {
		k.applied = rate
		_ = k.limiter.SetLimit(evenly(k.adaptive.rateOf(rate))) // the controller's rates are valid
	}
	return obey
}
