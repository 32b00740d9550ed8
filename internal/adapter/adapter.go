// Package adapter holds what pacehttp and pacegrpc do alike.
package adapter

import (
	"context"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
)

const (
	// DefaultMaxPause is long enough for any limit by the minute, and short enough
	// that one wrong header does not stop a client for the day.
	DefaultMaxPause = 5 * time.Minute
	// pauseTimeout bounds how long a shared limiter can hold up a server's answer.
	pauseTimeout = time.Second
)

// Pause pauses limiter after a server's answer. The caller is owed that answer
// whether or not this works, and the others are owed the pause even if ctx is done.
func Pause(ctx context.Context, limiter pace.Pauser, d time.Duration) {
	if d <= 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
	defer cancel()
	_ = limiter.Pause(ctx, d)
}

// InFlight reports whether grant holds a place, and so must hear of its work's end.
func InFlight(grant *pace.Grant) bool { return bridge.Has(grant, bridge.InFlight) }

// Learns reports whether grant's limiter decides its own pauses from Throttled.
func Learns(grant *pace.Grant) bool { return bridge.Has(grant, bridge.Learns) }

// Pass returns a context in which [pace.GrantFrom] finds a copy of grant, and that
// copy, which is the one to use from now on. The original may stay on its stack.
func Pass(ctx context.Context, grant *pace.Grant) (context.Context, *pace.Grant) {
	passed := new(*grant)
	return context.WithValue(ctx, bridge.GrantKey{}, passed), passed
}

// EstimateIn returns what [pace.WithEstimate] has put in ctx, or nil.
func EstimateIn(ctx context.Context) *bridge.Estimate {
	estimate, _ := ctx.Value(bridge.EstimateKey{}).(*bridge.Estimate)
	return estimate
}
