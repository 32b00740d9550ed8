package pacegrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pace/pace"
)

const (
	forever         = time.Duration(math.MaxInt64)
	defaultMaxPause = 5 * time.Minute
)

// gate decides what passes, in the same way for all four interceptors.
type gate struct {
	cost                    func(context.Context, string, any) int
	onRefused               func(context.Context, string, error) error
	dryRun                  func(context.Context, string, error)
	maxWait, maxMessageWait time.Duration
	maxPause                time.Duration
	metered                 Messages
	client                  bool
}

var (
	errNoChoose     = errors.New("pacegrpc: an interceptor needs a function that chooses the limiter")
	errNegativeCost = errors.New("pacegrpc: Cost must be 0 or more")
)

func serverGate(choose func(context.Context, string) pace.Acquirer, opts []Option) *gate {
	if choose == nil {
		panic(errNoChoose)
	}
	return new(gate{maxMessageWait: forever}).with(opts)
}

func clientGate(choose func(context.Context, string) pace.Pauser, opts []Option) *gate {
	if choose == nil {
		panic(errNoChoose)
	}
	return new(gate{maxWait: forever, maxMessageWait: forever, maxPause: defaultMaxPause, client: true}).with(opts)
}

func (g *gate) with(opts []Option) *gate {
	for _, opt := range opts {
		opt(g)
	}
	if g.dryRun != nil {
		g.maxWait, g.maxMessageWait = 0, 0
	}
	return g
}

// admitCall returns nil if a call may go ahead.
func (g *gate) admitCall(ctx context.Context, limiter pace.Acquirer, method string, request any) *denial {
	return g.admit(ctx, limiter, method, request, g.maxWait)
}

// admitMessage returns nil if a stream's message may go ahead.
func (g *gate) admitMessage(ctx context.Context, limiter pace.Acquirer, method string, direction Messages, message any) *denial {
	if g.metered&direction == 0 {
		return nil
	}
	return g.admit(ctx, limiter, method, message, g.maxMessageWait)
}

func (g *gate) admit(ctx context.Context, limiter pace.Acquirer, method string, message any, maxWait time.Duration) *denial {
	permits := 1
	if g.cost != nil {
		permits = g.cost(ctx, method, message)
	}
	var err error
	if permits < 0 {
		err = fmt.Errorf("%w, not %d", errNegativeCost, permits)
	} else if _, err = limiter.AcquireWithin(ctx, permits, maxWait); err == nil {
		return nil
	}
	d := &denial{cause: err, verdict: g.judge(ctx, err)}
	if g.dryRun == nil {
		return d
	}
	if !d.abandoned {
		g.dryRun(ctx, method, d)
	}
	return nil
}

// answer returns the error that ends a denied call.
func (g *gate) answer(ctx context.Context, method string, d *denial) error {
	if g.onRefused == nil || d.abandoned {
		return d
	}
	return cmp.Or(g.onRefused(ctx, method, d), error(d))
}
