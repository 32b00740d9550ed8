package table

import (
	"math"
	"sync/atomic"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// Found is a key that may be served without its shard's lock: by a swap of its Word
// if the packing has a frame, and otherwise between Lock and Unlock. A nil Packing
// says that it takes Open.
type Found struct {
	*queue.Packing
	slot    *slot
	record  *atomic.Pointer[record]
	refused bool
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
	found := Found{Packing: &segment.packings[tag].Packing, slot: &segment.slots[at], refused: marked&refusedMark != 0}
	if at < len(segment.records) {
		found.record = &segment.records[at]
	}
	return found
}

// Word returns the key's word, or nil unless it can be a state in the Frame.
func (f Found) Word() *atomic.Int64 {
	if f.Packing == nil || !f.Frame.Exists() {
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

// Locked is a key's record, locked.
type Locked struct {
	State  model.State
	record *record
}

// Lock locks the key's record, unless it has none.
func (f Found) Lock() (_ Locked, ok bool) {
	if f.record == nil {
		return Locked{}, false
	}
	r := f.record.Load()
	if r == nil {
		return Locked{}, false
	}
	r.Lock()
	// Whoever took the key before this has left its word parked, or has finished and
	// may have put another record here. Hence the word is read first.
	word := f.slot.word.Load()
	if word < recorded || f.record.Load() != r {
		r.Unlock()
		return Locked{}, false
	}
	return Locked{r.state(word), r}, true
}

// Try is Rule.Try on a locked record. The time must have been read after Lock.
func (f Found) Try(l *Locked, n, now int64) bool {
	refused := f.slot.key.Load()&refusedMark != 0
	if refused && f.Rule.Rested(&l.State, now) == now {
		f.slot.key.And(^uint64(refusedMark))
		refused = false
	}
	ok := f.Rule.Try(&l.State, n, now)
	if !ok && !refused {
		f.slot.key.Or(refusedMark)
	}
	return ok
}

// Unlock ends what Lock began.
func (f Found) Unlock(l *Locked) {
	if !l.record.has(l.State) {
		// The word goes first, as the new record can be locked once it is there.
		f.slot.word.Store(wordFor(l.State))
		f.record.Store(newRecord(l.State))
	}
	l.record.Unlock()
}
