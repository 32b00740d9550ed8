package table

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/pace/pace/internal/core/model"
)

// A record is a lock, and behind it in the same allocation a state, whose length is
// in its slot's word. So most calls write one cache line, and a key needs no slice
// header, which is worth the use of unsafe. If the table bounds the calls in flight,
// their count follows the state.
//
// The lock guards all that, and the slot's word and record for as long as they name
// this one.
type record struct {
	sync.Mutex
	first uint64
}

const (
	lockWords = int(unsafe.Offsetof(record{}.first) / 8)
	lineWords = 8 // in a cache line
)

// newRecord returns a record with a copy of state, and no place in use.
func (p *packing) newRecord(state model.State) contents {
	words := lockWords + max(len(state)+min(p.limit.maxInFlight, 1), 1)
	if words > lineWords/2 {
		words = max(words, lineWords) // the sizes between can straddle two lines
	}
	c := recordOf((*record)(unsafe.Pointer(&make([]uint64, words)[0])), state)
	copy(c.state(), state)
	return c
}

// recordOf returns the contents of a slot whose record has state.
func recordOf(r *record, state model.State) contents {
	return contents{recorded + int64(len(state)), r}
}

// state returns the record's state itself, not a copy.
func (c contents) state() model.State { return unsafe.Slice(&c.record.first, c.word-recorded) }

// inFlight returns the record's count. It has one only under a bound.
func (c contents) inFlight() *uint64 {
	return &unsafe.Slice(&c.record.first, c.word-recorded+1)[c.word-recorded]
}

// has reports whether state is still the one that the record gave out.
func (c contents) has(state model.State) bool {
	return c.record != nil && recordOf(c.record, state) == c && (len(state) == 0 || &state[0] == &c.record.first)
}

// prefetch brings a segment's records into the processor's cache, ahead of a walk
// through them. These reads overlap, whereas each Lock would wait for memory alone.
func (s *segment) prefetch() {
	for at := range s.records {
		if r := s.records[at].Load(); r != nil {
			(*atomic.Uint32)(unsafe.Pointer(&r.Mutex)).Load()
		}
	}
}
