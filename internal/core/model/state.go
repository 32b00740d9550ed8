package model

import (
	"slices"
	"unsafe"

	"github.com/pace/pace/internal/core/wide"
)

// State is what a Rule remembers: a few words for each part, in the parts' order,
// and after them the log of each Window. It holds no pointer, so its words can be
// copied anywhere. When a log outgrows it, a Rule replaces it with a longer one.
type State []uint64

// CopyFrom makes s an independent copy of src, reusing its memory.
func (s *State) CopyFrom(src *State) { *s = append((*s)[:0], *src...) }

// blank returns that many zero words, in s's memory if they fit.
func (s State) blank(words int) State {
	s = slices.Grow(s[:0], words)[:words]
	clear(s)
	return s
}

// These give names to the words of a State from some index on. None of the types
// holds a pointer, and the conversion to an array checks that the words are there.

const (
	wideWords  = int(unsafe.Sizeof(wide.Int{}) / 8)
	levelWords = int(unsafe.Sizeof(level{}) / 8)
	headWords  = int(unsafe.Sizeof(logHead{}) / 8)
	tallyWords = int(unsafe.Sizeof(tally{}) / 8)
)

func (s State) wide(at int) *wide.Int {
	return (*wide.Int)(unsafe.Pointer((*[wideWords]uint64)(s[at:])))
}
func (s State) level(at int) *level  { return (*level)(unsafe.Pointer((*[levelWords]uint64)(s[at:]))) }
func (s State) head(at int) *logHead { return (*logHead)(unsafe.Pointer((*[headWords]uint64)(s[at:]))) }
func (s State) tally(at int) *tally  { return (*tally)(unsafe.Pointer((*[tallyWords]uint64)(s[at:]))) }
