package pace

import (
	"container/heap"
	"sync"
	"time"

	"github.com/pace/pace/internal/core/model"
)

// keyMemory is how long an idle key keeps what it has learned. That bridges the
// breaks in a job, while a limit that was found yesterday is only a guess.
const keyMemory = int64(time.Hour)

// defaultAdaptiveKeys is about 250 MB of keys, at nearly 1 kB each. It is more hosts
// than one process calls in a few minutes.
const defaultAdaptiveKeys = 1 << 18

// adaptiveKeys is the keys of an Adaptive. A Keyed's table does not fit them: it
// drops a key as soon as its permits are back, and all its keys have one rate.
//
// A key that is held, by a call under way or by a place, is never dropped. Of the
// others, the one that has been idle the longest makes room at the bound. A key is
// not idle before its pause and its debt are over, so those go last.
type adaptiveKeys struct {
	clock
	max    int
	create func() *adaptiveKey

	mu     sync.Mutex
	byHash map[uint64]*adaptiveKey
	unheld idleFirst
}

// keyRecord is the part of a key that adaptiveKeys.mu guards.
type keyRecord struct {
	hash     uint64
	holders  int
	idleFrom int64
	index    int // in unheld
}

// find returns a key that is remembered, or nil.
func (ks *adaptiveKeys) find(hash uint64) *adaptiveKey {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	return ks.remembered(hash, ks.now())
}

func (ks *adaptiveKeys) remembered(hash uint64, now int64) *adaptiveKey {
	k := ks.byHash[hash]
	if k != nil && k.holders == 0 && k.idleFrom < now-keyMemory {
		ks.drop(k)
		return nil
	}
	return k
}

// hold returns a key, which may be new, and keeps it until letGo.
func (ks *adaptiveKeys) hold(hash uint64) *adaptiveKey {
	now := ks.now()
	ks.mu.Lock()
	defer ks.mu.Unlock()
	k := ks.remembered(hash, now)
	switch {
	case k == nil:
		k = ks.create()
		k.hash, ks.byHash[hash] = hash, k
	case k.holders == 0:
		heap.Remove(&ks.unheld, k.index)
	}
	k.holders++
	// Each call adds one key at most, so dropping two wears any excess down.
	for range 2 {
		if len(ks.unheld) > 0 && (len(ks.byHash) > ks.max || ks.unheld[0].idleFrom < now-keyMemory) {
			ks.drop(ks.unheld[0])
		}
	}
	return k
}

func (ks *adaptiveKeys) letGo(k *adaptiveKey) {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	if k.holders == 0 { // a copy of a Grant has called Done again
		return
	}
	if k.holders--; k.holders == 0 {
		k.idleFrom = model.After(ks.now(), int64(k.limiter.Status().NextPermit))
		heap.Push(&ks.unheld, k)
	}
}

func (ks *adaptiveKeys) drop(k *adaptiveKey) {
	heap.Remove(&ks.unheld, k.index)
	delete(ks.byHash, k.hash)
}

// idleFirst is a heap for container/heap.
type idleFirst []*adaptiveKey

func (h idleFirst) Len() int           { return len(h) }
func (h idleFirst) Less(i, j int) bool { return h[i].idleFrom < h[j].idleFrom }

func (h idleFirst) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *idleFirst) Push(x any) {
	k := x.(*adaptiveKey)
	k.index, *h = len(*h), append(*h, k)
}

func (h *idleFirst) Pop() any {
	last := len(*h) - 1
	k := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return k
}
