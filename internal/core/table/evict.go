package table

import (
	"container/heap"
	"math"
	"slices"
)

// A newcomer is young until a sixteenth of the bound have come after it. Without
// that time to show its use, it would be the first to go from a table of busy keys,
// and so be forgiven at every call.
const youthShare = 16

// evictor chooses the keys that leave a shard when the table is full.
type evictor struct {
	young []arrival // in order
	// victims holds the keys that are not young. It is made when one is needed,
	// and dropped when the shard is swept or rebuilt.
	victims victims
}

type arrival struct {
	key    uint64
	number int64
}

// A rank orders keys for eviction, the lowest first: idle ones, then by weight,
// then those that have been refused, by weight.
type rank uint32

const (
	latelyRank  rank = 1 // of equals, one that has just been young goes later
	refusedRank rank = 1 << 31
	neverRank   rank = math.MaxUint32
)

func (w *scale) rank(at int, weight float64) rank {
	switch weight {
	case 0:
		return 0
	case inUse:
		return neverRank
	}
	// Positive floats are in the order of their bits, and leave the top one free.
	r := max(rank(math.Float32bits(float32(min(weight, math.MaxFloat32))))&^latelyRank, 2)
	if w.segment.slots[at].key.Load()&refusedMark != 0 {
		r |= refusedRank
	}
	return r
}

type victim struct {
	rank rank // when it was last weighed
	at   int32
}

func (w *scale) victim(at int) victim {
	c := w.segment.look(at)
	defer c.unlock()
	return victim{w.rank(at, w.weigh(at, c)), int32(at)}
}

// victims is a heap. Its users append and cut it themselves, as Push and Pop allocate.
type victims []victim

func (v *victims) Len() int           { return len(*v) }
func (v *victims) Less(i, j int) bool { return (*v)[i].rank < (*v)[j].rank }
func (v *victims) Swap(i, j int)      { (*v)[i], (*v)[j] = (*v)[j], (*v)[i] }
func (v *victims) Push(any)           {}
func (v *victims) Pop() any           { *v = (*v)[:len(*v)-1]; return nil }

// admit counts a newcomer to a locked shard, and returns its marks. If the table is
// full, another key of the shard goes. If none can, the table outgrows its bound.
func (t *Table) admit(s *shard, key uint64, now int64) (mark uint64) {
	s.keys++
	keys, youth := t.reserve(), t.maxKeys/youthShare
	if keys < t.maxKeys-youth {
		if s.evictor != nil {
			s.evictor.victims = nil // it would lack this key
		}
		return 0 // its youth will be over before the table is full
	}
	if s.evictor == nil {
		s.evictor = new(evictor)
	}
	scale := s.newScale(now, now)
	defer scale.close()
	number := t.arrivals.Add(1)
	s.evictor.age(&scale, number-youth)
	if keys >= t.maxKeys {
		if !t.evict(&scale) {
			t.keys.Add(1)
		} else if keys > t.maxKeys && t.evict(&scale) {
			t.keys.Add(-1) // back towards the bound
		}
	}
	s.evictor.young = append(s.evictor.young, arrival{key, number})
	return youngMark
}

// reserve counts one more key unless the table is full. It returns the count before.
func (t *Table) reserve() int64 {
	for {
		if keys := t.keys.Load(); keys >= t.maxKeys || t.keys.CompareAndSwap(keys, keys+1) {
			return keys
		}
	}
}

// age ends the youth of the keys that came before the one with the given number.
func (e *evictor) age(w *scale, number int64) {
	for ; len(e.young) > 0 && e.young[0].number < number; e.young = e.young[1:] {
		at, _ := w.segment.find(e.young[0].key)
		w.segment.slots[at].key.And(^uint64(youngMark))
		if e.victims != nil {
			v := w.victim(at)
			v.rank |= latelyRank
			e.victims = append(e.victims, v)
			heap.Fix(&e.victims, len(e.victims)-1)
		}
	}
}

// evict drops the shard's key of the lowest rank, and reports whether there was one.
// The caller corrects the table's count.
func (t *Table) evict(w *scale) bool {
	s, e := w.shard, w.shard.evictor
	if len(e.victims) == 0 {
		e.rankAll(w)
	}
	for len(e.victims) > 0 {
		first := &e.victims[0]
		at := int(first.at)
		marked := w.segment.slots[at].key.Load()
		if marked <= gone { // it has moved to another limit's slot
			heap.Pop(&e.victims)
			continue
		}
		taken := w.segment.take(at)
		current := w.rank(at, w.weigh(at, taken))
		if current <= first.rank && current != neverRank {
			heap.Pop(&e.victims)
			w.segment.vacate(at)
			delete(s.entries, marked|marks)
			s.keys--
			if current > 0 {
				t.evictions.Add(1)
			}
			return true
		}
		w.segment.set(at, taken)
		if first.rank == neverRank {
			return false
		}
		first.rank = current // it has been used since
		heap.Fix(&e.victims, 0)
	}
	return false
}

func (e *evictor) rankAll(w *scale) {
	e.victims = slices.Grow(e.victims, int(w.shard.keys))
	for at, marked := range w.segment.keys {
		if marked&youngMark == 0 {
			e.victims = append(e.victims, w.victim(at))
		}
	}
	heap.Init(&e.victims)
}

// follow forgets the slots of a shard's old segment, and the keys that it dropped.
func (e *evictor) follow(fresh *segment) {
	e.victims = nil
	e.young = slices.DeleteFunc(e.young, func(a arrival) bool {
		_, marked := fresh.find(a.key)
		return marked == 0
	})
	if len(e.young) == 0 {
		e.young = nil
	}
}
