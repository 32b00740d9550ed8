// Package storetest holds every store to the same behaviour: a Limiter, a Key,
// Redis and the state file. It knows them by their public API alone.
//
// The suite is in its test files. The rest is what the soak and the benchmarks
// use too: one interface for all stores, and loads that run in real processes.
package storetest

import (
	"context"
	"errors"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

// A Limiter has the verbs that all stores have, in the form that a shared one gives them.
type Limiter interface {
	pace.Pauser
	Acquire(ctx context.Context, n int) (pace.Grant, error)
	Wait(ctx context.Context) error
	Reset(ctx context.Context) error
	Status(ctx context.Context) (pace.Status, error)
	Usage(ctx context.Context) ([]pace.Usage, error)
	Settable
}

// Settable is what holds a limit.
type Settable interface {
	Limit() pace.Limit
	SetLimit(pace.Limit) error
}

// Keys is a keyed limiter, in memory or in Redis.
type Keys interface {
	For(key string) Limiter
	Under(pace.Limit) Keys
}

// Bounds are the options that all stores have. Zero leaves one out.
type Bounds struct{ MaxWaiters, MaxInFlight int }

func optionsOf[Option any](b Bounds, maxWaiters, maxInFlight func(int) Option) (opts []Option) {
	if b.MaxWaiters > 0 {
		opts = append(opts, maxWaiters(b.MaxWaiters))
	}
	if b.MaxInFlight > 0 {
		opts = append(opts, maxInFlight(b.MaxInFlight))
	}
	return opts
}

// NewLimiter returns a [pace.Limiter].
func NewLimiter(limit pace.Limit, b Bounds) Limiter {
	l := pace.New(limit, optionsOf(b, pace.MaxWaiters, pace.MaxInFlight)...)
	return inMemory{l, l}
}

// NewKeyed returns a [pace.Keyed].
func NewKeyed(limit pace.Limit, b Bounds, more ...pace.Option) Keys {
	return memoryKeys{pace.NewKeyed(limit, append(optionsOf(b, pace.MaxWaiters, pace.MaxInFlight), more...)...)}
}

// Try takes n permits if they are free now: by TryAcquire where there is one.
func Try(ctx context.Context, l Limiter, n int) (bool, error) {
	if local, ok := l.(inMemory); ok {
		return local.TryAcquire(n), nil
	}
	grant, err := l.AcquireWithin(ctx, n, 0)
	grant.Done()
	if errors.Is(err, pace.ErrRefused) {
		return false, nil
	}
	return err == nil, err
}

// memoryVerbs are those of a [pace.Limiter] and a [pace.Key].
type memoryVerbs interface {
	Acquire(ctx context.Context, n int) (pace.Grant, error)
	AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error)
	TryAcquire(n int) bool
	Wait(ctx context.Context) error
	Pause(ctx context.Context, d time.Duration) error
	Reset()
	Status() pace.Status
	Usage() []pace.Usage
}

type inMemory struct {
	memoryVerbs
	Settable
}

func (m inMemory) Reset(context.Context) error                 { m.memoryVerbs.Reset(); return nil }
func (m inMemory) Status(context.Context) (pace.Status, error) { return m.memoryVerbs.Status(), nil }
func (m inMemory) Usage(context.Context) ([]pace.Usage, error) { return m.memoryVerbs.Usage(), nil }

type memoryKeys struct{ keyed *pace.Keyed }

func (k memoryKeys) For(key string) Limiter      { return inMemory{k.keyed.For(key), k.keyed} }
func (k memoryKeys) Under(limit pace.Limit) Keys { return memoryKeys{k.keyed.Under(limit)} }

type redisKey struct {
	paceredis.Key
	Settable
}

type redisKeys struct{ keyed *paceredis.Keyed }

func (k redisKeys) For(key string) Limiter      { return redisKey{k.keyed.For(key), k.keyed} }
func (k redisKeys) Under(limit pace.Limit) Keys { return redisKeys{k.keyed.Under(limit)} }
