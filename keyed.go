package pace

import (
	"hash/maphash"
	"math/rand/v2"
	"sync/atomic"
	"time"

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

	// The rest is for SetLimit on what Under returned. Such a value costs no
	// allocation as long as nothing stores its address, which using an atomic.Pointer
	// in it would count as.
	changed atomic.Bool
	later   *atomic.Pointer[judge] // set before changed
	id      atomic.Uint32          // of its callers; 0 until it has had one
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
	keys := &keyspace{swapper: swapper{clock: clock}, seed: maphash.MakeSeed(), bounds: bounds, wall: clock.wall}
	keys.table = table.New(rule, bounds.keys, bounds.inFlight, keys.now)
	return &Keyed{first: &judge{keys, keys.table.Own()}}
}

func (k *Keyed) judge() *judge {
	if k.changed.Load() {
		return k.later.Load()
	}
	return k.first
}

func (k *Keyed) callerID() uint32 {
	if k.id.Load() == 0 {
		k.id.CompareAndSwap(0, rand.Uint32()|1)
	}
	return k.id.Load()
}

// For returns the limiter of one key. It stores nothing until that is used.
func (k *Keyed) For(key string) Key { return Key{k, table.Key(maphash.String(k.first.seed, key))} }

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
// On what [Keyed.Under] returned, it changes that value alone, with its Keys and
// their waiters. Each key follows at its next call.
func (k *Keyed) SetLimit(limit Limit) error {
	keys := k.first.keyspace
	rule, err := limit.compile(keys.wall)
	if err != nil {
		return err
	}
	if k.first.isOwn() {
		keys.table.SetRule(rule)
		return nil
	}
	keys.changing.Lock()
	defer keys.changing.Unlock()
	if k.later == nil {
		k.later = new(atomic.Pointer[judge])
	}
	j := keys.under(&limit)
	k.later.Store(j)
	k.changed.Store(true)
	if id := k.id.Load(); id != 0 {
		for _, key := range keys.table.Claimed(id) {
			status(&caller{j, id}, key) // like any call, it moves the key
		}
	}
	return nil
}

// Len returns how many keys are stored, including idle ones not yet dropped.
func (k *Keyed) Len() int { return k.first.table.Len() }

// Waiters returns how many callers are waiting, on all keys together.
func (k *Keyed) Waiters() int { return k.first.table.Waiters() }

// InFlight returns how many places are in use under [MaxInFlight], on all keys together.
func (k *Keyed) InFlight() int { return k.first.table.InFlight() }

// Evictions returns how many keys have been dropped before they were idle, to
// keep to [MaxKeys]. Each got its usage forgiven, so if this grows, raise
// the bound.
func (k *Keyed) Evictions() int64 { return k.first.table.Evictions() }
