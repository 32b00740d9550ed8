// Package table keeps the state of millions of keys.
//
// Keys are 64-bit hashes, spread over shards of a few thousand, so that no step
// takes long however large the table. A shard is an open-addressed array of slots
// that is searched without a lock. A key is stored in the smallest of three forms:
//
//	word    in its slot; see packing             changed by a compare-and-swap
//	record  a model.State beside its slot        guarded by its own lock
//	entry   a whole queue.Line, in the shard     guarded by the shard's lock
//
// Find serves the first two. Open turns any key into an entry, and Close stores it
// again. Whoever takes a key in that way first parks its word, which sends every
// other caller to the shard's lock.
//
// A slot serves one key under one limit, and is never used again. So a caller that
// stalls cannot charge the wrong key. When slots run short, or many keys are idle,
// the shard is given a new array.
package table

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pace/pace/internal/core/model"
)

// Table is the state of every key.
type Table struct {
	segments []atomic.Pointer[segment] // apart from the locks, so that look-ups stay in cache
	shards   []shard
	maxKeys  int64
	now      func() int64
	sweepAt  atomic.Int64
	own      Limit

	_         [64]byte // the counters change often; what is above is only read
	keys      atomic.Int64
	arrivals  atomic.Int64 // of newcomers near the bound
	waiters   atomic.Int64
	evictions atomic.Int64

	sweeping  sync.Mutex
	nextSwept int
	changing  sync.Mutex
}

// New returns an empty table whose own limit is rule. It reads the time from now.
// maxInFlight is that of every line.
func New(rule *model.Rule, maxKeys, maxInFlight int, now func() int64) *Table {
	shards := shardCount(maxKeys)
	t := &Table{segments: make([]atomic.Pointer[segment], shards), shards: make([]shard, shards), maxKeys: int64(maxKeys), now: now}
	t.own.maxInFlight = maxInFlight
	t.own.begin(rule, now())
	t.sweepAt.Store(now() + grace)
	empty := newSegment(t.own.newest.Load(), 0)
	for i := range t.shards {
		t.segments[i].Store(empty)
		t.shards[i].segment = &t.segments[i]
	}
	return t
}

// shardCount keeps full shards small enough to rebuild quickly, and large enough
// to offer a fair choice of keys to evict. Within that, more locks are better.
func shardCount(maxKeys int) int {
	const largest, smallest, enoughLocks, most = 2048, 1024, 64, 1 << 16
	wanted := min(max(maxKeys/largest, min(maxKeys/smallest, enoughLocks), 1), most)
	return 1 << bits.Len(uint(wanted-1))
}

func (t *Table) shardOf(key uint64) uint64 { return key & uint64(len(t.segments)-1) }

// Len returns how many keys are stored.
func (t *Table) Len() int { return int(t.keys.Load()) }

// Waiters returns how many callers wait, on all keys together.
func (t *Table) Waiters() int { return int(t.waiters.Load()) }

// InFlight returns how many places are in use, on all keys together.
func (t *Table) InFlight() (places int) {
	for i := range t.shards {
		places += int(t.shards[i].inFlight.Load())
	}
	return places
}

// Evictions returns how many keys were dropped before they were idle.
func (t *Table) Evictions() int64 { return t.evictions.Load() }

// Overfull reports whether keys that cannot be evicted have doubled the bound.
func (t *Table) Overfull() bool { return t.keys.Load()/2 > t.maxKeys }

// Own returns the limit that SetRule changes.
func (t *Table) Own() *Limit { return &t.own }

// SetRule changes the table's own limit for every key under it, a shard at a time.
func (t *Table) SetRule(rule *model.Rule) {
	t.changing.Lock()
	defer t.changing.Unlock()
	old := t.own.newest.Load()
	if slices.Equal(rule.Specs(), old.Rule.Specs()) {
		return
	}
	change := model.NewChange(old.Rule, rule)
	t.own.newest.Store(newPacking(&t.own, rule, old.Era.After(change), t.now()))
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		t.rebuild(s, change)
		s.mu.Unlock()
	}
}
