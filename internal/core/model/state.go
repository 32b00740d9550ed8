package model

import (
	"slices"
	"unsafe"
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

// wordsOf returns how many words a T takes in a State.
func wordsOf[T any]() int {
	var t T
	return int(unsafe.Sizeof(t)+7) / 8
}

// fieldsAt gives names to the words of s from at on. T must hold no pointer.
func fieldsAt[T any](s State, at int) *T {
	_ = s[at+wordsOf[T]()-1]
	return (*T)(unsafe.Pointer(&s[at]))
}
