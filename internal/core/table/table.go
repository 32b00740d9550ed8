// Package table keeps a line's state for each of millions of keys.
//
// Keys are 64-bit hashes, spread over shards of a few thousand, so that no step
// takes long however large the table. A shard is an open-addressed array of
// (hash, word) pairs that is read without a lock. The word is the key's whole
// state if that fits (see packing); otherwise the key has a queue.Line, which the
// shard's lock guards. Keys are never deleted in place: growing, sweeping,
// evicting and changing the limit all build the shard a new array.
package table

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// Table is the state of every key. Keys must not be zero.
type Table struct {
	segments []atomic.Pointer[segment] // apart from the locks, so that look-ups stay in cache
	shards   []shard
	maxKeys  int64
	now      func() int64
	sweepAt  atomic.Int64
	packing  atomic.Pointer[packing] // the newest, for shards to share

	_         [64]byte // the counters change often; what is above is only read
	keys      atomic.Int64
	waiters   atomic.Int64
	evictions atomic.Int64

	sweeping  sync.Mutex
	nextSwept int
	changing  sync.Mutex
}

// New returns an empty table that reads the time from now.
func New(rule *model.Rule, maxKeys int, now func() int64) *Table {
	shards := shardCount(maxKeys)
	t := &Table{segments: make([]atomic.Pointer[segment], shards), shards: make([]shard, shards), maxKeys: int64(maxKeys), now: now}
	packing := newPacking(rule, queue.Era{}, now())
	t.packing.Store(packing)
	t.sweepAt.Store(now() + grace)
	empty := newSegment(packing, 0)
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

// Word finds a key's word without a lock. It returns nil if the key is absent or
// the rule has no frame.
func (t *Table) Word(key uint64) (*atomic.Int64, *queue.Packing) {
	segment := t.segments[t.shardOf(key)].Load()
	if segment.packing.Frame.Exists() {
		if at, found := segment.find(key); found {
			return &segment.slots[at].word, &segment.packing.Packing
		}
	}
	return nil, nil
}

// Len returns how many keys are stored.
func (t *Table) Len() int { return int(t.keys.Load()) }

// Waiters returns how many callers wait, on all keys together.
func (t *Table) Waiters() int { return int(t.waiters.Load()) }

// Evictions returns how many keys were dropped before they were idle.
func (t *Table) Evictions() int64 { return t.evictions.Load() }

// Overfull reports whether keys that cannot be evicted have doubled the bound.
func (t *Table) Overfull() bool { return t.keys.Load()/2 > t.maxKeys }

// Rule returns the rule in force.
func (t *Table) Rule() *model.Rule { return t.packing.Load().Rule }

// SetRule moves every key to rule, a shard at a time.
func (t *Table) SetRule(rule *model.Rule) {
	t.changing.Lock()
	defer t.changing.Unlock()
	old := t.packing.Load()
	if slices.Equal(rule.Specs(), old.Rule.Specs()) {
		return
	}
	change := model.NewChange(old.Rule, rule)
	t.packing.Store(newPacking(rule, old.Era.After(change), t.now()))
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		t.rebuild(s, rebuilding{change: change})
		s.mu.Unlock()
	}
}

// packingAt returns a packing for rule whose frame, if it has one, covers now.
func (t *Table) packingAt(rule *model.Rule, era queue.Era, now int64) *packing {
	newest := t.packing.Load()
	if newest.Rule == rule && (newest.Frame.Covers(now) || !newest.Frame.Exists()) {
		return newest
	}
	packing := newPacking(rule, era, now)
	if newest.Rule == rule {
		t.packing.CompareAndSwap(newest, packing)
	}
	return packing
}
