package table

import (
	"math/bits"
	"sync/atomic"

	"github.com/pace/pace/internal/model"
	"github.com/pace/pace/internal/queue"
)

const (
	// parked marks a word whose state the lock's holder has taken out.
	parked = model.Reserved
	// firstLine plus i marks a key whose state is its shard's lines[i].
	firstLine = model.Reserved + 1
)

// segment is one shard's array. Slots are only ever added to it.
type segment struct {
	terms *queue.Terms
	slots []slot
}

type slot struct {
	key  atomic.Uint64 // zero while free
	word atomic.Int64
}

// newSegment returns a segment that the given keys fill to a half: 32 bytes each.
func newSegment(terms *queue.Terms, keys int) *segment {
	if keys == 0 {
		return &segment{terms, make([]slot, 1)} // no room, so it can be shared
	}
	return &segment{terms, make([]slot, 2*keys+6)}
}

// holds reports whether that many keys leave probes short and a slot free.
func (s *segment) holds(keys int) bool { return 5*keys <= 4*len(s.slots) }

// find returns key's slot, or else the free one where it belongs.
func (s *segment) find(key uint64) (_ *slot, found bool) {
	// The low bits chose the shard; the high ones choose the slot.
	i, _ := bits.Mul64(key, uint64(len(s.slots)))
	for {
		slot := &s.slots[i]
		if held := slot.key.Load(); held == key || held == 0 {
			return slot, held == key
		}
		if i++; i == uint64(len(s.slots)) {
			i = 0
		}
	}
}

// fill publishes the key last, so that whoever finds it sees its word.
func (s *slot) fill(key uint64, word int64) {
	s.word.Store(word)
	s.key.Store(key)
}
