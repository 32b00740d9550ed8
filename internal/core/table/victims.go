package table

import (
	"container/heap"
	"math"
	"slices"
)

// A rank orders keys for eviction, the lowest first: idle ones, then by weight,
// then those that have been refused, by weight.
type rank uint32

const (
	idleRank    rank = 0
	refusedRank rank = 1 << 31
	neverRank   rank = math.MaxUint32
)

func rankOf(weight float64, marked uint64) rank {
	switch weight {
	case 0:
		return idleRank
	case inUse:
		return neverRank
	}
	// Positive floats are in the order of their bits, and leave the top one free.
	r := max(rank(math.Float32bits(float32(min(weight, math.MaxFloat32)))), 1)
	if marked&refusedMark != 0 {
		r |= refusedRank
	}
	return r
}

// A victim is a slot under the rank that its key had when it was last weighed.
type victim uint64

func newVictim(r rank, at int) victim { return victim(r)<<32 | victim(at) }

func (v victim) rank() rank { return rank(v >> 32) }

func (v victim) at() int { return int(uint32(v)) }

// victims gives out slots by rank. Most are sorted once, which spares each eviction
// a walk through a large heap that is not in the processor's cache.
type victims struct {
	sorted []victim
	later  victimHeap
}

func newVictims(all []victim) victims {
	slices.Sort(all)
	return victims{sorted: all}
}

func (v *victims) empty() bool { return len(v.sorted) == 0 && len(v.later) == 0 }

func (v *victims) add(one victim) {
	v.later = append(v.later, one)
	heap.Fix(&v.later, len(v.later)-1)
}

// next removes the victim of the lowest rank. Of equals, those added later go later.
func (v *victims) next() (first victim) {
	if len(v.later) == 0 || len(v.sorted) > 0 && v.sorted[0].rank() <= v.later[0].rank() {
		first, v.sorted = v.sorted[0], v.sorted[1:]
	} else {
		first = v.later[0]
		heap.Pop(&v.later)
	}
	return first
}

// victimHeap passes no victim through Push or Pop, which would allocate.
type victimHeap []victim

func (h *victimHeap) Len() int           { return len(*h) }
func (h *victimHeap) Less(i, j int) bool { return (*h)[i] < (*h)[j] }
func (h *victimHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *victimHeap) Push(any)           { panic("use victims.add") }
func (h *victimHeap) Pop() any           { *h = (*h)[:len(*h)-1]; return nil }
