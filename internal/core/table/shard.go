package table

import (
	"sync"
	"sync/atomic"

	"github.com/pace/pace/internal/core/queue"
)

// shard is what the lock of a segment guards. It fills one cache line.
type shard struct {
	segment *atomic.Pointer[segment] // in Table.segments

	mu         sync.Mutex
	keys, used int32             // used counts the slots that keys have left, too
	entries    map[uint64]*entry // by entryKey
	evictor    *evictor          // nil until the table is nearly full

	open   *entry
	opened counts // of its line

	inFlight atomic.Int64 // records change it without the lock
}

type counts struct{ waiters, inFlight int32 }

func (e *entry) counts() counts { return counts{int32(e.Waiters()), int32(e.InFlight())} }

// Open locks key's shard and returns its line for a new call under limit, advanced
// to the current time.
func (t *Table) Open(key uint64, limit *Limit) (line *queue.Line, now int64) {
	s := &t.shards[t.shardOf(key)]
	e, now := t.open(s, key, limit)
	if e.limit != limit {
		e.caller = 0
		packing := s.segment.Load().packingOf(limit, now)
		if e.idle(now) {
			// It starts as if it had been dropped, but a Reset still voids older grants.
			resets := e.Era.Resets
			e.begin(packing, now)
			e.Era.Resets = resets
		} else {
			e.MoveTo(packing.Rule, packing.Era, now)
			e.limit = limit
		}
	}
	return &e.Line, now
}

// Revisit is Open that leaves a stored key under the limit of its latest call.
func (t *Table) Revisit(key uint64, limit *Limit) (line *queue.Line, now int64) {
	e, now := t.open(&t.shards[t.shardOf(key)], key, limit)
	return &e.Line, now
}

// open locks s and takes key out of its slot, or makes an entry for a newcomer.
func (t *Table) open(s *shard, key uint64, limit *Limit) (e *entry, now int64) {
	s.mu.Lock()
	segment := s.segment.Load()
	if at, marked := segment.find(key); marked == 0 {
		e, now = spareEntry(), t.now()
		e.begin(segment.packingOf(limit, now), now)
		e.at, e.marked, e.newcomer, e.kept = nowhere, key&^marks, true, false
	} else {
		taken := segment.take(at)
		// Read only now, the time is no earlier than any grant to the key.
		now = t.now()
		e = s.entryOf(segment, at, taken, now)
		e.Refused = e.Refused && !e.idle(now)
	}
	s.open, s.opened, e.MaxInFlight = e, e.counts(), limit.maxInFlight
	e.Advance(now)
	return e, now
}

// Close stores the line that Open or Revisit returned, and unlocks its shard.
func (t *Table) Close(key uint64, now int64) {
	s := &t.shards[t.shardOf(key)]
	defer s.mu.Unlock()
	e := s.open
	s.open = nil
	t.recount(s, s.opened, e.counts())

	old := s.segment.Load()
	segment := old
	if e.newcomer {
		// A key that was only looked at is not stored. Asking TookOne first spares most a weighing.
		if charged := e.TookOne() && len(e.State) > 0; !charged && e.idle(now) {
			s.discard(e)
			return
		}
		t.admit(s, e, now)
		if !segment.holds(1) {
			segment = newSegment(segment.packings[0], 1) // in place of an empty one, which may be shared
		}
	}
	// Once time has outrun a frame, its keys all take the lock until they are packed anew.
	outrun := segment.packings[0].Frame.Expired(now) || segment.packings[tagOf(e.marked)].Frame.Expired(now)
	if segment = s.store(segment, e, now); segment != old {
		s.segment.Store(segment)
	}
	if outrun || !segment.holds(int(s.used)+1) {
		t.rebuild(s, nil)
	}
}

// Claim notes who has opened a key, until it moves to another limit.
func (t *Table) Claim(key uint64, caller uint32) { t.shards[t.shardOf(key)].open.caller = caller }

// Claimed returns the keys with waiters that caller was the last to claim.
func (t *Table) Claimed(caller uint32) (keys []uint64) {
	for i := 0; i < len(t.shards) && t.Waiters() > 0; i++ {
		s := &t.shards[i]
		s.mu.Lock()
		for key, e := range s.entries {
			if e.caller == caller && e.Waiters() > 0 {
				// The marks have overwritten the bits that chose the shard.
				keys = append(keys, key&^uint64(len(t.shards)-1)|uint64(i))
			}
		}
		s.mu.Unlock()
	}
	return keys
}

// recount brings the table's counts up to date with those of a line.
func (t *Table) recount(s *shard, before, after counts) {
	if more := after.waiters - before.waiters; more != 0 {
		t.waiters.Add(int64(more))
	}
	if more := after.inFlight - before.inFlight; more != 0 {
		s.inFlight.Add(int64(more))
	}
}
