package pace

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/table"
)

// A Keyed applies one [Limit] to each key apart: to each user, address or host.
//
// A new key is like one that has long been idle: Smooth and Bucket are full and
// WarmUp is cold. So idle keys can be dropped unnoticed, which happens as a side
// effect of use. Only a randomly seeded 64-bit hash of each key is kept; two keys
// with the same hash would share a limit.
//
// A Keyed is safe for concurrent use, runs no goroutine and needs no closing.
// Make one with [NewKeyed].
type Keyed struct {
	swapper
	seed       maphash.Seed
	maxWaiters int
	table      *table.Table
}

// NewKeyed returns a limiter that gives each key its own limit. It panics with
// the error of [Limit.Validate].
func NewKeyed(limit Limit, opts ...Option) *Keyed {
	clock := clock{time.Now()}
	rule, err := limit.compile(clock.wall)
	if err != nil {
		panic(err)
	}
	bounds := boundsOf("NewKeyed", opts, "MaxWaiters", "MaxKeys", "MaxInFlight")
	k := &Keyed{swapper: swapper{clock: clock}, seed: maphash.MakeSeed(), maxWaiters: bounds.waiters}
	k.table = table.New(rule, bounds.keys, k.now)
	return k
}

// For returns the limiter of one key. It stores nothing until that is used.
func (k *Keyed) For(key string) Key { return Key{k, max(maphash.String(k.seed, key), 1)} }

// Limit returns the limit in force.
func (k *Keyed) Limit() Limit { return limitOf(k.table.Rule().Specs()) }

// SetLimit changes every key's limit as [Limiter.SetLimit] does; keys that are
// idle start as new. It visits all keys before it returns, but holds up other
// calls only for a few thousand at a time.
func (k *Keyed) SetLimit(limit Limit) error {
	rule, err := limit.compile(k.wall)
	if err == nil {
		k.table.SetRule(rule)
	}
	return err
}

// Len returns how many keys are stored, including idle ones not yet dropped.
func (k *Keyed) Len() int { return k.table.Len() }

// Waiters returns how many callers are waiting, on all keys together.
func (k *Keyed) Waiters() int { return k.table.Waiters() }

// Evictions returns how many keys have been dropped before they were idle, to
// make room at [MaxKeys]. Each got its usage forgiven, so if this grows, raise
// the bound.
func (k *Keyed) Evictions() int64 { return k.table.Evictions() }

func (k *Keyed) settle(_ context.Context, key uint64, receipt queue.Receipt, actual int, cancel bool) error {
	settle(k, key, receipt, actual, cancel)
	return nil
}

func (k *Keyed) open(key uint64) (*queue.Line, int64) { return k.table.Open(key) }

func (k *Keyed) close(key uint64, line *queue.Line, now int64) {
	k.table.Close(key, line, now)
	k.table.Tend(now)
}

// revisit is open for a call that has begun already.
func (k *Keyed) revisit(key uint64) (*queue.Line, int64) { return k.table.Open(key) }
