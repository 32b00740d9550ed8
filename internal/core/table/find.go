package table

import (
	"math"
	"sync/atomic"
)

// Found is a key that may be served without its shard's lock: by a swap of its Word
// if the packing has a frame, and otherwise between Lock and Unlock. If neither works,
// it takes Open.
type Found struct {
	*packing
	slot     *slot
	recordAt *atomic.Pointer[record]
	refused  bool
}

// Find looks for a key that is stored under limit.
func (t *Table) Find(key uint64, limit *Limit) Found {
	segment := t.segments[t.shardOf(key)].Load()
	at, marked := segment.find(key)
	// The key may be newer than this copy of the segment, and so may its tag be.
	tag := tagOf(marked)
	if marked == 0 || tag >= len(segment.packings) || segment.packings[tag].limit != limit {
		return Found{}
	}
	found := Found{packing: segment.packings[tag], slot: &segment.slots[at], refused: marked&refusedMark != 0}
	if at < len(segment.records) {
		found.recordAt = &segment.records[at]
	}
	return found
}

// Word returns the key's word, or nil unless it can be a state in the Frame.
func (f Found) Word() *atomic.Int64 {
	if f.packing == nil || !f.Frame.Exists() {
		return nil
	}
	return &f.slot.word
}

// Granted notes that a swap for n permits has left word.
func (f Found) Granted(word, n, now int64) {
	if f.refused {
		f.forgetIfIdle(word, n, now)
	}
}

func (f Found) forgetIfIdle(word, n, now int64) {
	if fromIdle, _ := f.Frame.Try(math.MinInt64, n, now); word == fromIdle {
		f.slot.key.And(^uint64(refusedMark))
	}
}

// Refused notes that a swap was refused, which takes a write only the first time.
// It reports false if the key has been taken meanwhile, perhaps without the mark.
// The call must then be put to Open.
func (f Found) Refused() bool {
	if f.refused {
		return true
	}
	f.slot.key.Or(refusedMark)
	return f.slot.word.Load() != parked
}
