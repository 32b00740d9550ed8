package soak

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

// subject is one limiter or key under load.
type subject struct {
	pace.Pauser
	name     string
	limits   [2]pace.Limit
	try      func(n int) bool // nil for Redis
	reset    func(context.Context) error
	status   func(context.Context) error
	setLimit func(pace.Limit) error
	stranger func(ctx context.Context, key string) // uses another key once
	ledger   ledger
}

type inMemory interface {
	pace.Pauser
	TryAcquire(n int) bool
	Reset()
	Status() pace.Status
}

func newInMemory(kind string, l inMemory, limits [2]pace.Limit) *subject {
	return &subject{
		Pauser: l, name: kind + " " + limits[0].String(), limits: limits, try: l.TryAcquire,
		reset:    func(context.Context) error { l.Reset(); return nil },
		status:   func(context.Context) error { l.Status(); return nil },
		stranger: func(context.Context, string) {},
	}
}

func local(limits [2]pace.Limit) *subject {
	l := pace.New(limits[0])
	s := newInMemory("Limiter", l, limits)
	s.setLimit = l.SetLimit
	return s
}

func keyed(limits [2]pace.Limit) *subject {
	k := pace.NewKeyed(limits[0], pace.MaxKeys(100))
	s := newInMemory("Key", k.For("busy"), limits)
	s.setLimit = k.SetLimit
	s.stranger = func(_ context.Context, key string) { k.For(key).TryAcquire(1) }
	return s
}

func shared(client redis.UniversalClient, limits [2]pace.Limit) *subject {
	k := paceredis.New(client, limits[0].String(), limits[0])
	busy := k.For("busy")
	return &subject{
		Pauser: busy, name: "Redis " + limits[0].String(), limits: limits, reset: busy.Reset, setLimit: k.SetLimit,
		status:   func(ctx context.Context) error { _, err := busy.Status(ctx); return err },
		stranger: func(ctx context.Context, key string) { _, _ = k.For(key).Acquire(ctx, 1) },
	}
}
