package pace

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/table"
)

// A Keyed applies a [Limit] to each key apart: to each user, address or host.
//
// A new key is like one that has long been idle: Smooth and Bucket are full and
// WarmUp is cold. So idle keys can be dropped unnoticed, which happens as a side
// effect of use. Only a randomly seeded 64-bit hash of each key is kept; two keys
// with the same hash would share a limit.
//
// A Keyed is safe for concurrent use, runs no goroutine and needs no closing.
// Make one with [NewKeyed].
type Keyed struct {
	first *judge

	// SetLimit on what Under returned leads to later judges. An atomic.Pointer
	// here would make every such value escape to the heap.
	changed atomic.Bool
	later   *atomic.Pointer[judge] // set before changed
}

// keyspace is what a Keyed shares with all that its Under returns.
type keyspace struct {
	swapper
	table  *table.Table
	seed   maphash.Seed
	judges judgeCache
	bounds bounds

	changing sync.Mutex // guards the setting of every Keyed.later
}

// A judge is the store of a keyspace's lines for calls under one limit.
type judge struct {
	*keyspace
	limit *table.Limit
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
	keys := &keyspace{swapper: swapper{clock: clock}, seed: maphash.MakeSeed(), bounds: bounds}
	keys.table = table.New(rule, bounds.keys, keys.now)
	return &Keyed{first: &judge{keys, keys.table.Own()}}
}

func (k *Keyed) judge() *judge {
	if k.changed.Load() {
		return k.later.Load()
	}
	return k.first
}

// For returns the limiter of one key. It stores nothing until that is used.
func (k *Keyed) For(key string) Key {
	j := k.judge()
	return Key{j, table.Key(maphash.String(j.seed, key))}
}

// Under returns the same keys with their usage, judged by another limit. It is
// cheap enough to call for each request:
//
//	users.Under(plan).For(id).TryAcquire(1)
//
// A key that comes under another limit keeps its usage as with SetLimit, and taking
// turns between limits refills nothing. The options and the counts of keys, waiters,
// places and evictions are shared. Under panics with the error of [Limit.Validate].
func (k *Keyed) Under(limit Limit) *Keyed { return &Keyed{first: k.first.under(&limit)} }

// Limit returns the limit in force.
func (k *Keyed) Limit() Limit { return limitOf(k.judge().limit.Rule().Specs()) }

// SetLimit changes the limit as [Limiter.SetLimit] does, for every key but those
// that are under another; keys that are idle start as new. It visits all keys before
// it returns, but holds up other calls only for a few thousand at a time.
//
// On what [Keyed.Under] returned, it changes that value alone: For then returns
// keys under the new limit, and those that it has returned keep theirs.
func (k *Keyed) SetLimit(limit Limit) error {
	keys := k.first.keyspace
	rule, err := limit.compile(keys.wall)
	if err != nil {
		return err
	}
	if k.first.limit == keys.table.Own() {
		keys.table.SetRule(rule)
		return nil
	}
	keys.changing.Lock()
	defer keys.changing.Unlock()
	if k.later == nil {
		k.later = new(atomic.Pointer[judge])
	}
	k.later.Store(keys.under(&limit))
	k.changed.Store(true)
	return nil
}

// Len returns how many keys are stored, including idle ones not yet dropped.
func (k *Keyed) Len() int { return k.first.table.Len() }

// Waiters returns how many callers are waiting, on all keys together.
func (k *Keyed) Waiters() int { return k.first.table.Waiters() }

// InFlight returns how many places are in use under [MaxInFlight], on all keys together.
func (k *Keyed) InFlight() int { return k.first.table.InFlight() }

// Evictions returns how many keys have been dropped before they were idle, to
// make room at [MaxKeys]. Each got its usage forgiven, so if this grows, raise
// the bound.
func (k *Keyed) Evictions() int64 { return k.first.table.Evictions() }

func (j *judge) settle(_ context.Context, key uint64, receipt queue.Receipt, actual int, cancel bool) error {
	settle(j, key, receipt, actual, cancel)
	return nil
}

func (j *judge) release(key uint64) { release(j, key) }

func (j *judge) open(key uint64) (*queue.Line, int64) {
	line, now := j.table.Open(key, j.limit)
	line.MaxInFlight = j.bounds.inFlight
	return line, now
}

func (j *judge) revisit(key uint64) (*queue.Line, int64) {
	line, now := j.table.Revisit(key, j.limit)
	line.MaxInFlight = j.bounds.inFlight
	return line, now
}

func (j *judge) close(key uint64, _ *queue.Line, now int64) {
	j.table.Close(key, now)
	j.table.Tend(now)
}
