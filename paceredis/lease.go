package paceredis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// leaseShare is the fraction of the timeout for which a lease takes new calls,
// and so the most by which one of them may time out early.
const leaseShare = 32

// A lease is the timeout of all the calls that start at about the same time. A
// timer for each would wake another thread, which on loopback costs a quarter of
// a round trip.
type lease struct {
	context.Context
	closes time.Time
	// punctual is a view of the user's client, with its connections and hooks,
	// that gives up at the lease's deadline. Only a *redis.Client has one.
	punctual redis.UniversalClient
}

func (l *link) leaseAt(now time.Time) *lease {
	if open := l.lease.Load(); open != nil && now.Before(open.closes) {
		return open
	}
	ctx, stop := context.WithDeadline(context.Background(), now.Add(l.timeout))
	_ = stop // no one call may end it
	fresh := &lease{Context: ctx, closes: now.Add(l.timeout / leaseShare)}
	if l.single != nil {
		// WithTimeout copies the options, and nobody else has seen this copy yet.
		// A view for each lease picks up the hooks that were added meanwhile.
		view := l.single.WithTimeout(l.timeout)
		view.Options().ContextTimeoutEnabled = true
		fresh.punctual = view
	}
	l.lease.Store(fresh)
	return fresh
}
