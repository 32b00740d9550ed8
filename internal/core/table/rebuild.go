package table

import (
	"sync"

	"github.com/pace/pace/internal/core/model"
)

// resident is a key on its way to a new segment.
type resident struct {
	at int // in the old one
	contents
}

var residentBuffers = sync.Pool{New: func() any { return new([]resident) }}

// rebuild gives a locked shard a new segment, sized for the keys that are not idle.
// If there is a change, the table's own limit follows it.
//
// The old words stay parked for good: a late call fails on them, takes the lock and
// finds the new segment. So no debit is lost or made twice.
func (t *Table) rebuild(s *shard, change *model.Change) {
	buffer := residentBuffers.Get().(*[]resident)
	defer residentBuffers.Put(buffer)
	old, taken := s.segment.Load(), (*buffer)[:0]
	old.prefetch()
	for at := range old.keys {
		taken = append(taken, resident{at, old.take(at)})
	}
	*buffer = taken
	defer clear(taken)

	now := t.now()
	own, asOf := old.packings[0], now-grace
	if change != nil {
		// Under a new rule an idle key would differ from an absent one, so it goes now.
		own, asOf = t.own.newest.Load(), now
	}
	residents := s.dropIdle(taken, asOf, now)
	t.keys.Add(int64(len(residents)) - int64(s.keys))
	s.keys, s.used = int32(len(residents)), 0

	fresh := newSegment(own.renewed(now), len(residents))
	for _, r := range residents {
		marked := old.slots[r.at].key.Load()
		// Most keys keep their packing, and move as they are. The others are packed anew.
		if packing := old.packings[tagOf(marked)]; r.word != parked && fresh.packingOf(packing.limit, now) == packing {
			if tagged, tag, ok := fresh.tag(packing); ok {
				fresh = s.occupy(tagged, marked, tag, r.contents)
				continue
			}
		}
		e := s.entryOf(old, r.at, r.contents, now)
		if change != nil {
			t.apply(s, change, e, now)
		}
		e.at = nowhere
		fresh = s.store(fresh, e, now)
	}
	if len(s.entries) == 0 {
		s.entries = nil // a map never shrinks
	}
	s.segment.Store(fresh)
	if s.evictor != nil {
		s.evictor.follow(s, now)
	}
}

// dropIdle returns the residents that were not idle at asOf, in the same memory.
func (s *shard) dropIdle(residents []resident, asOf, now int64) []resident {
	scale, staying := s.newScale(asOf, now), residents[:0]
	defer scale.close()
	for _, r := range residents {
		if !scale.idle(r.at, r.contents) {
			staying = append(staying, r)
		} else if r.word == parked {
			delete(s.entries, entryKey(scale.segment.slots[r.at].key.Load()))
		}
	}
	return staying
}

func (t *Table) apply(s *shard, change *model.Change, e *entry, now int64) {
	before := e.counts()
	e.Advance(now)
	e.Apply(change, now)
	t.recount(s, before, e.counts())
}
