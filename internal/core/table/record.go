package table

import (
	"sync"
	"unsafe"

	"github.com/pace/pace/internal/core/model"
)

// A record is a lock, and behind it in the same allocation a state, whose length is
// in its slot's word. So most calls write one cache line, and a key needs no slice
// header. Both are worth the two unsafe lines: each saves about a third.
//
// The lock guards the state, and the slot's word and record for as long as they
// name this one.
type record struct {
	sync.Mutex
	first uint64
}

const (
	lockWords = int(unsafe.Offsetof(record{}.first) / 8)
	lineWords = 8 // in a cache line
)

// newRecord returns a record with a copy of state.
func newRecord(state model.State) *record {
	words := lockWords + max(len(state), 1)
	if words > lineWords/2 {
		words = max(words, lineWords) // the sizes between can straddle two lines
	}
	r := (*record)(unsafe.Pointer(&make([]uint64, words)[0]))
	copy(r.state(wordFor(state)), state)
	return r
}

// wordFor returns the word of a slot whose record has state.
func wordFor(state model.State) int64 { return recorded + int64(len(state)) }

// state returns the state itself, not a copy, given the slot's word.
func (r *record) state(word int64) model.State { return unsafe.Slice(&r.first, word-recorded) }

// has reports whether state is still the one that r gave out, and has not grown out of it.
func (r *record) has(state model.State) bool {
	return r != nil && len(state) > 0 && len(state) == cap(state) && &state[0] == &r.first
}
