package pacegrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
	"github.com/pace/pace/internal/core/bridge"
)

// kind is a set of the kinds of interceptor.
type kind uint8

const (
	unaryServer kind = 1 << iota
	streamServer
	unaryClient
	streamClient

	servers = unaryServer | streamServer
	clients = unaryClient | streamClient
	streams = streamServer | streamClient
)

// gate decides what passes, in the same way for all four interceptors.
type gate struct {
	kind                    kind
	cost                    func(context.Context, string, any) int
	onRefused               func(context.Context, string, error) error
	dryRun                  func(context.Context, string, error)
	maxWait, maxMessageWait time.Duration
	maxPause                time.Duration
	metered                 Messages
	passGrant               bool
	self                    bridge.Adapter
}

var errNegativeCost = errors.New("pacegrpc: Cost must be 0 or more")

func newGate[L pace.Acquirer](kind kind, choose func(context.Context, string) L, opts []Option) *gate {
	if choose == nil {
		panic(errors.New("pacegrpc: an interceptor needs a function that chooses the limiter"))
	}
	g := &gate{kind: kind, maxMessageWait: pace.Forever}
	if kind&clients != 0 {
		g.maxWait, g.maxPause = pace.Forever, adapter.DefaultMaxPause
	}
	for _, opt := range opts {
		opt(g)
	}
	if g.passGrant && g.metered != 0 {
		panic(errors.New("pacegrpc: PassGrant does not apply with PerMessage, under which a stream has no grant of its own"))
	}
	if g.dryRun != nil {
		g.maxWait, g.maxMessageWait = 0, 0
	}
	return g
}

func (g *gate) costOf(ctx context.Context, method string, message any) int {
	if g.cost == nil {
		return 1
	}
	return g.cost(ctx, method, message)
}

// admitMessage is admit for a stream's message, which needs a free place and holds none.
func (g *gate) admitMessage(ctx context.Context, limiter pace.Acquirer, method string, message any, grant *pace.Grant) *denial {
	_, d := g.admit(ctx, limiter, method, g.costOf(ctx, method, message), g.maxMessageWait, grant)
	grant.Done()
	return d
}

// admit fills in grant or returns a denial. Under DryRun it may do neither.
func (g *gate) admit(ctx context.Context, limiter pace.Acquirer, method string, permits int, maxWait time.Duration, grant *pace.Grant) (granted bool, _ *denial) {
	var err error
	if permits < 0 {
		err = fmt.Errorf("%w, not %d", errNegativeCost, permits)
	} else if *grant, err = limiter.AcquireWithin(ctx, permits, maxWait); err == nil {
		return true, nil
	}
	d := &denial{cause: err, verdict: g.judge(ctx, err)}
	if g.dryRun == nil {
		return false, d
	}
	if !d.abandoned {
		g.dryRun(ctx, method, d)
	}
	return false, nil
}

// answer returns the error that ends a denied call.
func (g *gate) answer(ctx context.Context, method string, d *denial) error {
	if g.onRefused == nil || d.abandoned {
		return d
	}
	return cmp.Or(g.onRefused(ctx, method, d), error(d))
}
