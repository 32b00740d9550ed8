package table

import "slices"

// A newcomer is young until a sixteenth of the bound have come after it. Without
// that time to show its use, it would be the first to go from a table of busy keys,
// and so be forgiven at every call.
const youthShare = 16

// evictor chooses the keys that leave a shard when the table is full.
type evictor struct {
	young []arrival // in order
	// victims is empty, or has the keys that are not young. They are ranked when one
	// is needed, and forgotten when the shard is swept.
	victims victims
}

type arrival struct {
	key    uint64
	number int64
	victim victim // of use only while there are victims
}

// admit counts a newcomer to a locked shard. If the table is full, another key of the
// shard goes. If none can, the table outgrows its bound.
func (t *Table) admit(s *shard, e *entry, now int64) {
	s.keys++
	keys, youth := t.reserve(), t.maxKeys/youthShare
	if keys < t.maxKeys-youth {
		s.forgetVictims() // they would lack this key
		return            // its youth will be over before the table is full
	}
	if s.evictor == nil {
		s.evictor = new(evictor)
	}
	number := t.arrivals.Add(1)
	s.evictor.age(number - youth)
	if keys >= t.maxKeys {
		if !t.evict(s, now) {
			t.keys.Add(1)
		} else if keys > t.maxKeys && t.evict(s, now) {
			t.keys.Add(-1) // back towards the bound
		}
	}
	at, _ := s.segment.Load().find(e.marked) // where it is about to go
	s.evictor.young = append(s.evictor.young, arrival{e.marked, number, newVictim(rankOf(e.Forgiven(now), 0), at)})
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
func (e *evictor) age(number int64) {
	for ; len(e.young) > 0 && e.young[0].number < number; e.young = e.young[1:] {
		if !e.victims.empty() {
			e.victims.add(e.young[0].victim)
		}
	}
}

// evict drops the shard's key of the lowest rank, and reports whether there was one.
// The caller corrects the table's count.
func (t *Table) evict(s *shard, now int64) bool {
	sc, victims := s.newScale(now, now), &s.evictor.victims
	defer sc.close()
	if victims.empty() {
		s.evictor.rank(&sc)
	}
	for !victims.empty() {
		first := victims.next()
		at := first.at()
		if sc.segment.slots[at].key.Load() <= gone {
			continue // the key has left this slot
		}
		taken := sc.segment.take(at)
		marked := sc.segment.slots[at].key.Load()
		current := rankOf(sc.weigh(at, taken), marked)
		if current > first.rank() || current == neverRank { // it has been used since
			sc.segment.set(at, taken)
			victims.add(newVictim(current, at))
			if first.rank() == neverRank {
				return false
			}
			continue
		}
		sc.segment.vacate(at)
		if taken.word == parked {
			delete(s.entries, entryKey(marked))
		}
		s.keys--
		if current != idleRank {
			t.evictions.Add(1)
		}
		return true
	}
	return false
}

func (sc *scale) victim(at int) victim {
	c := sc.segment.look(at)
	defer c.unlock()
	return newVictim(rankOf(sc.weigh(at, c), sc.segment.slots[at].key.Load()), at)
}

// rank weighs every key of the shard afresh.
func (e *evictor) rank(sc *scale) {
	sc.segment.prefetch()
	isYoung := make([]bool, len(sc.segment.slots))
	for i := range e.young {
		at, _ := sc.segment.find(e.young[i].key)
		isYoung[at], e.young[i].victim = true, sc.victim(at)
	}
	ranked := make([]victim, 0, sc.shard.keys)
	for at := range sc.segment.keys {
		if !isYoung[at] {
			ranked = append(ranked, sc.victim(at))
		}
	}
	e.victims = victims{ranked: ranked}
}

func (s *shard) forgetVictims() {
	if s.evictor != nil {
		s.evictor.victims = victims{}
	}
}

// follow takes up the new segment of a shard that has been rebuilt.
func (e *evictor) follow(s *shard, now int64) {
	scale := s.newScale(now, now)
	defer scale.close()
	e.young = slices.DeleteFunc(e.young, func(a arrival) bool {
		_, marked := scale.segment.find(a.key)
		return marked == 0
	})
	if len(e.young) == 0 {
		e.young = nil
	}
	if !e.victims.empty() {
		e.rank(&scale) // while the keys are still in the processor's cache
	}
}
