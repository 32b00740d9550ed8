package table

import "math"

// inUse is the weight of a key with waiters, a pause or places, which always stays.
var inUse = math.Inf(1)

// A scale weighs the keys of a locked shard, by what each would be forgiven if it
// were dropped. An idle key weighs nothing.
type scale struct {
	shard     *shard
	segment   *segment
	asOf, now int64
	spare     *entry // to replay a key's only call

	// A key that was called once is not idle if one called before it is not.
	earliest struct {
		packing *packing
		call    int64
	}
}

// newScale returns a scale for the weights at asOf, to be closed after use.
func (s *shard) newScale(asOf, now int64) scale {
	return scale{shard: s, segment: s.segment.Load(), asOf: asOf, now: now, spare: spareEntry()}
}

func (sc *scale) close() { spareEntries.Put(sc.spare) }

// weigh takes the contents of a slot from a look or a take.
func (sc *scale) weigh(at int, c contents) float64 {
	marked := sc.segment.slots[at].key.Load()
	switch packing := sc.segment.packings[tagOf(marked)]; {
	case c.word == parked:
		e := sc.shard.entries[entryKey(marked)]
		if e.InUse(sc.now) {
			return inUse
		}
		return e.Forgiven(sc.asOf)
	case packing.inFlight(c) > 0:
		return inUse
	case c.record != nil:
		state := c.state()
		return packing.Rule.Forgiven(&state, sc.asOf)
	case packing.Frame.Exists():
		return packing.Frame.Forgiven(c.word, sc.asOf)
	default:
		packing.unpack(c.word, &sc.spare.State, sc.now)
		return packing.Rule.Forgiven(&sc.spare.State, max(sc.asOf, c.word))
	}
}

// idle reports whether a key weighs nothing. It spares most replays.
func (sc *scale) idle(at int, c contents) bool {
	packing := sc.segment.packings[tagOf(sc.segment.slots[at].key.Load())]
	calledOnce := c.word < parked && !packing.Frame.Exists()
	if calledOnce && packing == sc.earliest.packing && c.word >= sc.earliest.call {
		return false
	}
	idle := sc.weigh(at, c) == 0
	if calledOnce && !idle {
		sc.earliest.packing, sc.earliest.call = packing, c.word
	}
	return idle
}
