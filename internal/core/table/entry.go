package table

import (
	"sync"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// An entry is a key in its largest form. A key stays in it only while it is open,
// or while its line is more than a state.
//
// Entries are pooled. One is filled by entryOf, or by begin for a new key, and ends
// in store, which either keeps it in the shard or discards it.
type entry struct {
	queue.Line
	limit  *Limit // of its latest call
	caller uint32 // see Claim

	// A key that was a record is worked on in that record's memory, which saves two
	// copies. Meanwhile the entry's own memory is set aside, for discard to put back.
	source    contents
	ownMemory model.State

	// The rest holds from when it is taken until it is stored.
	at       int    // its slot, or nowhere
	marked   uint64 // the key, with the marks that its slot had
	newcomer bool   // the table does not count it yet
	kept     bool   // it is in the shard's entries
}

const nowhere = -1

// entryKey is what the shard's entries know a key by, whatever its marks.
func entryKey(marked uint64) uint64 { return marked | marks }

var spareEntries = sync.Pool{New: func() any { return new(entry) }}

func spareEntry() *entry { return spareEntries.Get().(*entry) }

// begin makes e like a new key under p.
func (e *entry) begin(p *packing, now int64) {
	e.Begin(p.Rule, model.Rested, now)
	e.Era, e.limit = p.Era, p.limit
}

// idle reports whether nobody could tell e from a new key.
func (e *entry) idle(now int64) bool { return !e.InUse(now) && e.Forgiven(now) == 0 }

// entryOf returns the entry of a key that has been taken from a slot of segment.
func (s *shard) entryOf(segment *segment, at int, c contents, now int64) *entry {
	var e *entry
	marked := segment.slots[at].key.Load()
	if c.word == parked {
		e = s.entries[entryKey(marked)]
	} else {
		e = spareEntry()
		p := segment.packings[tagOf(marked)]
		if c.record != nil {
			e.source, e.ownMemory, e.State = c, e.State, c.state()
		} else {
			p.unpack(c.word, &e.State, now)
		}
		e.Resume(p.Rule, model.Rested, e.State, p.Era)
		e.SwapInFlight(p.inFlight(c))
		e.limit = p.limit
	}
	e.at, e.marked, e.newcomer, e.kept = at, marked, false, c.word == parked
	e.Refused = marked&refusedMark != 0
	return e
}

// store puts e's key into segment in the smallest form that it fits, and returns
// the segment that has it. The segment must hold one more slot in use.
func (s *shard) store(segment *segment, e *entry, now int64) *segment {
	segment, tag, c := segment.smallestForm(e, now)
	marked := e.marked &^ refusedMark
	if e.Refused {
		marked |= refusedMark
	}
	switch {
	case e.at == nowhere:
		segment = s.occupy(segment, marked, tag, c)
	case c.word != parked && tag != tagOf(e.marked):
		// A caller who found this slot earlier would read the word by its old packing.
		segment.vacate(e.at)
		segment = s.occupy(segment, marked, tag, c)
	default:
		if marked != e.marked {
			segment.slots[e.at].key.Store(marked)
		}
		segment = segment.set(e.at, c)
	}
	if c.word == parked {
		s.keep(e)
	} else {
		s.discard(e)
	}
	return segment
}

// smallestForm returns what a slot must hold for e, and a segment in which tag names
// its packing. The word is parked if e must stay an entry, and then any tag will do.
func (s *segment) smallestForm(e *entry, now int64) (_ *segment, tag int, c contents) {
	c.word = parked
	inFlight := e.SwapInFlight(0) // a record can count them
	if e.Plain(now) {
		var tagged bool
		packing := s.inEra(s.packingOf(e.limit, now), e.Era)
		if s, tag, tagged = s.tag(packing); tagged {
			c = packing.pack(e, inFlight, now)
		}
	}
	e.SwapInFlight(inFlight)
	return s, tag, c
}

// occupy gives a key a new slot, and returns the segment that has it.
func (s *shard) occupy(segment *segment, marked uint64, tag int, c contents) *segment {
	at, _ := segment.find(marked)
	segment = segment.set(at, c)
	segment.slots[at].key.Store(marked&^marks | marked&refusedMark | uint64(tag)<<tagShift)
	s.used++
	return segment
}

// keep leaves e in the shard, for a slot whose word stays parked.
func (s *shard) keep(e *entry) {
	if s.entries == nil {
		s.entries = make(map[uint64]*entry)
	}
	if !e.kept {
		s.entries[entryKey(e.marked)] = e
	}
}

// discard returns e to the pool. It must not take a record with it, as that is live.
func (s *shard) discard(e *entry) {
	if e.kept {
		delete(s.entries, entryKey(e.marked))
	}
	e.caller = 0
	if e.source.record != nil {
		e.source, e.ownMemory, e.State = contents{}, nil, e.ownMemory
	}
	spareEntries.Put(e)
}
