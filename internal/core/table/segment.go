package table

import (
	"math/bits"
	"sync/atomic"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// parked marks a word whose state is elsewhere: in a line, or with the lock's holder.
const parked = model.Reserved

// segment is one shard's array. Keys are only ever added to it.
type segment struct {
	packing *packing
	slots   []slot
	// lines holds, by slot, the states that fit no word. It is nil until there
	// is one, and the shard's lock guards it.
	lines []*queue.Line
}

type slot struct {
	key  atomic.Uint64 // zero while free; set last, so that its finder sees the word
	word atomic.Int64
}

// newSegment returns a segment that the given keys fill to a half: 32 bytes each.
func newSegment(packing *packing, keys int) *segment {
	if keys == 0 {
		return &segment{packing: packing, slots: make([]slot, 1)} // no room, so it can be shared
	}
	return &segment{packing: packing, slots: make([]slot, 2*keys+6)}
}

// holds reports whether that many keys leave probes short and a slot free.
func (s *segment) holds(keys int) bool { return 5*keys <= 4*len(s.slots) }

// find returns key's slot, or else the free one where it belongs.
func (s *segment) find(key uint64) (at int, found bool) {
	// The low bits chose the shard; the high ones choose the slot.
	first, _ := bits.Mul64(key, uint64(len(s.slots)))
	for at = int(first); ; {
		if held := s.slots[at].key.Load(); held == key || held == 0 {
			return at, held == key
		}
		if at++; at == len(s.slots) {
			at = 0
		}
	}
}

// line returns a slot's line, or nil if its state is a word.
func (s *segment) line(at int) *queue.Line {
	if s.lines == nil {
		return nil
	}
	return s.lines[at]
}

// store takes over line, and puts it into a slot as a word if it fits.
func (s *segment) store(at int, line *queue.Line, now int64) {
	word, fits := s.packing.Pack(line, now)
	if fits {
		spareLines.Put(line)
		line = nil
	} else if word = parked; s.lines == nil {
		s.lines = make([]*queue.Line, len(s.slots))
	}
	if s.lines != nil {
		s.lines[at] = line
	}
	s.slots[at].word.Store(word)
}

// load is how far from idle the key in a slot was at asOf, or pinned.
func (s *segment) load(at int, word, asOf, now int64) float64 {
	switch line := s.line(at); {
	case line == nil:
		return s.packing.load(word, asOf)
	case line.Held(now):
		return pinned
	default:
		return line.Rule.Load(&line.State, asOf)
	}
}
