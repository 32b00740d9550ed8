package table

import (
	"sync"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// An entry is a key in its largest form. A key stays in it only while it is open,
// or while its line is more than a state.
type entry struct {
	queue.Line
	limit  *Limit // of its latest call
	caller uint32 // see Claim

	source contents    // the record that its State came from, if any, and may still be in
	memory model.State // what its State was in before that

	// The rest holds from when it is taken until it is stored.
	at       int // its slot, or nowhere
	marked   uint64
	newcomer bool
	kept     bool // it is in the shard's entries
}

const nowhere = -1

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
		e = s.entries[marked|marks]
	} else {
		e = spareEntry()
		p := segment.packings[tagOf(marked)]
		if c.record != nil {
			e.source, e.memory, e.State = c, e.State, c.state()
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
// the segment that has it. There must be room for one more slot in use.
func (s *shard) store(segment *segment, e *entry, now int64) *segment {
	c, tag := contents{word: parked}, 0
	inFlight := e.SwapInFlight(0) // a record can count them
	if e.Plain(now) {
		var tagged bool
		packing := segment.inEra(segment.packingOf(e.limit, now), e.Era)
		if segment, tag, tagged = segment.tag(packing); tagged {
			c = packing.pack(e, inFlight, now)
		}
	}
	e.SwapInFlight(inFlight)
	if e.at != nowhere && c.word != parked && tag != tagOf(e.marked) {
		segment.vacate(e.at)
		e.at = nowhere
	}

	marked := e.marked &^ refusedMark
	if e.Refused {
		marked |= refusedMark
	}
	if e.at == nowhere {
		segment = s.occupy(segment, marked, tag, c)
	} else {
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

// occupy gives a key a new slot, and returns the segment that has it.
func (s *shard) occupy(segment *segment, marked uint64, tag int, c contents) *segment {
	at, _ := segment.find(marked)
	segment = segment.set(at, c)
	segment.slots[at].key.Store(marked&^marks | marked&refusedMark | uint64(tag)<<tagShift)
	s.used++
	return segment
}

func (s *shard) keep(e *entry) {
	if s.entries == nil {
		s.entries = make(map[uint64]*entry)
	}
	if !e.kept {
		s.entries[e.marked|marks] = e
	}
}

func (s *shard) discard(e *entry) {
	if e.kept {
		delete(s.entries, e.marked|marks)
	}
	if e.caller = 0; e.source.record != nil {
		e.source, e.memory, e.State = contents{}, nil, e.memory
	}
	spareEntries.Put(e)
}
