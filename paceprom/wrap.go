package paceprom

import (
	"context"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
	"github.com/pace/pace/internal/core/bridge"
)

// Wrap returns limiter with its calls counted in m. The result is a [pace.Pauser]
// if limiter is one, and nil if limiter is a nil interface, so that an exempt
// request stays exempt.
//
// Wrap a [pace.Key] afresh for each request: the type parameter lets it share the
// one allocation that making it an Acquirer would take anyway. Two wrappings of
// equal limiters in one Metrics are equal.
func Wrap[L pace.Acquirer](m *Metrics, limiter L) pace.Acquirer {
	switch any(limiter).(type) {
	case nil:
		return nil
	case pace.Pauser:
		return countedPauser[L]{counted[L]{&m.tally, limiter}}
	}
	return counted[L]{&m.tally, limiter}
}

// WrapPauser is [Wrap] for where a [pace.Pauser] is needed.
func WrapPauser[L pace.Pauser](m *Metrics, limiter L) pace.Pauser {
	if any(limiter) == nil {
		return nil
	}
	return countedPauser[L]{counted[L]{&m.tally, limiter}}
}

type counted[L pace.Acquirer] struct {
	tally   *tally
	limiter L
}

func (c counted[L]) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (grant pace.Grant, err error) {
	if grant, err = c.limiter.AcquireWithin(ctx, n, maxWait); err == nil {
		c.tally.countGrant(n, &grant)
		if adapter.InFlight(&grant) {
			grant = c.tally.countPlace(grant)
		}
	} else {
		c.tally.countFailure(ctx, err)
	}
	return grant, err
}

// wrapper is a counted limiter of any type.
type wrapper interface{ wrapped() pace.Acquirer }

func (c counted[L]) wrapped() pace.Acquirer { return c.limiter }

func init() { bridge.Identify(func(w wrapper) any { return bridge.Identity(w.wrapped()) }) }

// countedPauser holds a limiter that is known to be a Pauser.
type countedPauser[L pace.Acquirer] struct{ counted[L] }

func (c countedPauser[L]) Pause(ctx context.Context, d time.Duration) error {
	err := any(c.limiter).(pace.Pauser).Pause(ctx, d)
	if err == nil {
		c.tally.pauses.Add(1)
	}
	return err
}
