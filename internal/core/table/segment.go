package table

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// segment is one shard's array. Its own fields never change: to gain a packing or
// records it is copied, and the copy has the same slots.
type segment struct {
	slots    []slot
	packings []*packing               // by tag; the first is that of the table's own limit
	records  []atomic.Pointer[record] // by slot; nil until there is one
}

type slot struct {
	key  atomic.Uint64 // zero while free; set last, so that its finder sees the word
	word atomic.Int64
}

// The words that are no state.
const (
	parked   = model.Reserved + iota // the key is an entry, or with the lock's holder, or gone
	recorded                         // and all above it: the key is a record
)

// The low bits of a key choose its shard, so its slot can use them for marks. A
// table with fewer than 512 shards thereby gives up bits of the hash, but it
// also holds so many fewer keys that a collision is no more likely.
const (
	refusedMark = 1 << 0 // it has been refused since it was last idle
	tagShift    = 1      // the rest is its tag, which never changes
	maxPackings = 1 << 8
	marks       = maxPackings<<tagShift - 1

	// gone stands in place of a key that has left its slot. Searches pass over it.
	gone = marks
)

// Key turns a hash into a key, which is more than its marks.
func Key(hash uint64) uint64 { return max(hash, marks+1) }

func tagOf(marked uint64) int { return int(marked & marks >> tagShift) }

// newSegment returns a segment that the given keys fill to a half: 32 bytes each.
func newSegment(own *packing, keys int) *segment {
	size := 2*keys + 6
	if keys == 0 {
		size = 1 // it holds no key, so it can be shared
	}
	return &segment{slots: make([]slot, size), packings: own.alone[:]}
}

// holds reports whether that many slots in use leave probes short and a slot free.
func (s *segment) holds(used int) bool { return 5*used <= 4*len(s.slots) }

// find returns key's slot and the key with its marks; or else the free slot where
// it belongs, and zero.
func (s *segment) find(key uint64) (at int, marked uint64) {
	key |= marks
	first, _ := bits.Mul64(key, uint64(len(s.slots)))
	for at = int(first); ; {
		if marked = s.slots[at].key.Load(); marked|marks == key || marked == 0 {
			return at, marked
		}
		if at++; at == len(s.slots) {
			at = 0
		}
	}
}

// keys yields the slot of each key, and the key with its marks.
func (s *segment) keys(yield func(at int, marked uint64) bool) {
	for at := range s.slots {
		if marked := s.slots[at].key.Load(); marked > gone && !yield(at, marked) {
			return
		}
	}
}

// packingOf returns the packing for a new key under limit, which s may not have yet.
func (s *segment) packingOf(limit *Limit, now int64) *packing {
	if own := s.packings[0]; own.limit == limit {
		return own // and not the newest, as SetRule may not have come here yet
	}
	return limit.newest.Load().renewed(now)
}

// inEra returns the like of p for keys in another era, as after a Reset. It returns
// nil if that would take a tag that is better kept for a limit.
func (s *segment) inEra(p *packing, era queue.Era) *packing {
	if p.Era == era {
		return p
	}
	like := *p
	like.Era = era
	if i := slices.IndexFunc(s.packings, func(q *packing) bool { return q.Era == era && *q == like }); i >= 0 {
		return s.packings[i]
	}
	if len(s.packings) >= maxPackings/4 {
		return nil
	}
	return new(like)
}

// tag returns a segment that has p, and p's tag in it. If p is nil or s has no tag
// to spare, it returns s and false.
func (s *segment) tag(p *packing) (_ *segment, tag int, ok bool) {
	if tag = slices.Index(s.packings, p); tag >= 0 {
		return s, tag, true
	}
	if p == nil || len(s.packings) == maxPackings {
		return s, 0, false
	}
	return &segment{s.slots, append(s.packings, p), s.records}, len(s.packings), true
}

// contents is what a slot holds for a key.
type contents struct {
	word   int64
	record *record // if the word says so
}

// set fills a slot that is free or taken, and returns the segment that has it.
func (s *segment) set(at int, c contents) *segment {
	if c.record != nil {
		if s.records == nil {
			s = &segment{s.slots, s.packings, make([]atomic.Pointer[record], len(s.slots))}
		}
		s.records[at].Store(c.record)
	}
	s.slots[at].word.Store(c.word)
	return s
}

// look returns the contents of a slot of a locked shard. It locks the record, if
// there is one.
func (s *segment) look(at int) contents {
	word := &s.slots[at].word
	for word.Load() >= recorded {
		r := s.records[at].Load()
		if r.Lock(); s.records[at].Load() == r {
			return contents{word.Load(), r}
		}
		r.Unlock() // the call before has outgrown it
	}
	return contents{word: word.Load()}
}

// unlock ends a look.
func (c contents) unlock() {
	if c.record != nil {
		c.record.Unlock()
	}
}

// take parks a slot's word and returns its contents. After that nothing changes the
// key but the holder of the shard's lock.
func (s *segment) take(at int) contents {
	c := s.look(at)
	c.word = s.slots[at].word.Swap(parked)
	if c.record != nil {
		s.records[at].Store(nil)
	}
	c.unlock()
	return c
}

// vacate gives up a slot that has been taken. Its word stays parked.
func (s *segment) vacate(at int) { s.slots[at].key.Store(gone) }
