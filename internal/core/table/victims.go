package table

import (
	"container/heap"
	"math"
	"math/bits"
	"math/rand/v2"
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

// A victim is a slot under the rank that its key had when it was last weighed. The
// slot's bits are reversed, so that equals go from all over the array: were they
// taken from one end, the rest would bunch at the other and make probes long.
type victim uint64

func newVictim(r rank, at int) victim { return victim(r)<<32 | victim(bits.Reverse32(uint32(at))) }

func (v victim) rank() rank { return rank(v >> 32) }

func (v victim) at() int { return int(bits.Reverse32(uint32(v))) }

// victims gives out slots by rank. One heap would do, but each eviction would then
// walk through memory that is not in the processor's cache.
type victims struct {
	ranked []victim // all at once
	sorted int      // so many of them are the lowest, in order
	later  victimHeap
}

func (v *victims) empty() bool { return len(v.ranked) == 0 && len(v.later) == 0 }

func (v *victims) add(one victim) {
	v.later = append(v.later, one)
	heap.Fix(&v.later, len(v.later)-1)
}

// next removes the victim of the lowest rank. Of equals, those added later go later.
func (v *victims) next() (first victim) {
	if v.sorted == 0 && len(v.ranked) > 0 {
		v.sortLowest()
	}
	if len(v.later) == 0 || len(v.ranked) > 0 && v.ranked[0].rank() <= v.later[0].rank() {
		first, v.ranked, v.sorted = v.ranked[0], v.ranked[1:], v.sorted-1
	} else {
		first = v.later[0]
		heap.Pop(&v.later)
	}
	return first
}

// sortLowest sorts about an eighth, as most victims are never needed.
func (v *victims) sortLowest() {
	cut := victim(math.MaxUint64)
	for range 7 {
		cut = min(cut, v.ranked[rand.IntN(len(v.ranked))])
	}
	for i, one := range v.ranked {
		if one <= cut {
			v.ranked[i], v.ranked[v.sorted] = v.ranked[v.sorted], one
			v.sorted++
		}
	}
	slices.Sort(v.ranked[:v.sorted])
}

// victimHeap passes no victim through Push or Pop, which would allocate.
type victimHeap []victim

func (h *victimHeap) Len() int           { return len(*h) }
func (h *victimHeap) Less(i, j int) bool { return (*h)[i] < (*h)[j] }
func (h *victimHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *victimHeap) Push(any)           { panic("use victims.add") }
func (h *victimHeap) Pop() any           { *h = (*h)[:len(*h)-1]; return nil }
