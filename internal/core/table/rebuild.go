package table

import (
	"math"
	"slices"
	"sync"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// rebuilding says what a rebuild does besides dropping idle keys.
type rebuilding struct {
	newcomer bool          // leave room for one more key
	evict    bool          // the table is full: the newcomer takes others' place
	change   *model.Change // move to another rule
}

// resident is a key on its way to a new segment.
type resident struct {
	at   int // in the old one
	word int64
	load float64
}

// pinned is the load of a key with waiters or a pause, which always stays.
var pinned = math.Inf(1)

var residentBuffers = sync.Pool{New: func() any { return new([]resident) }}

// rebuild gives a locked shard a new segment, sized for the keys worth keeping.
// Its frame covers the shard's latest time.
func (t *Table) rebuild(s *shard, job rebuilding) {
	buffer := residentBuffers.Get().(*[]resident)
	defer residentBuffers.Put(buffer)
	old := s.segment.Load()
	residents := old.vacate((*buffer)[:0])
	*buffer = residents

	now := s.advance(t.now())
	// Under a new rule an idle key would differ from an absent one, so it goes now.
	asOf := now
	if !job.evict && job.change == nil {
		asOf -= grace
	}
	s.held = 0
	for i, r := range residents {
		if residents[i].load = old.load(r.at, r.word, asOf, now); residents[i].load == pinned {
			s.held++
		}
	}
	if job.evict {
		t.evictions.Add(markVictims(residents))
	}
	residents = slices.DeleteFunc(residents, func(r resident) bool { return r.load == 0 })

	gained, capacity := len(residents)-s.keys, len(residents)
	if job.evict {
		gained++ // the newcomer, whom reserve could not count
	}
	if job.newcomer {
		capacity++
	}
	t.keys.Add(int64(gained))
	s.keys = len(residents)
	s.segment.Store(t.rehouse(old, residents, capacity, job.change, now))
}

// vacate takes every word out of s. They stay parked for good: a late
// compare-and-swap fails, and its caller takes the lock and finds the new
// segment. So no debit is lost or made twice.
func (s *segment) vacate(residents []resident) []resident {
	for at := range s.slots {
		if s.slots[at].key.Load() != 0 {
			residents = append(residents, resident{at: at, word: s.slots[at].word.Swap(parked)})
		}
	}
	return residents
}

// rehouse returns a segment for capacity keys that holds the residents.
func (t *Table) rehouse(old *segment, residents []resident, capacity int, change *model.Change, now int64) *segment {
	rule, era := old.packing.Rule, old.packing.Era
	if change != nil {
		rule, era = change.To, era.After(change)
	}
	fresh := newSegment(t.packingAt(rule, era, now), capacity)
	for _, r := range residents {
		key, line := old.slots[r.at].key.Load(), old.line(r.at)
		at, _ := fresh.find(key)
		// Nobody else can see fresh yet, so the order of these stores is free.
		fresh.slots[at].key.Store(key)
		if line == nil && fresh.packing == old.packing {
			fresh.slots[at].word.Store(r.word)
			continue
		}
		if line == nil {
			line = spareLine()
			old.packing.unpack(r.word, line, now)
		}
		if change != nil {
			t.apply(change, line, now)
		}
		fresh.store(at, line, now)
	}
	return fresh
}

func (t *Table) apply(change *model.Change, line *queue.Line, now int64) {
	waiters := line.Waiters()
	line.Advance(now)
	line.Apply(change, now)
	if left := waiters - line.Waiters(); left != 0 {
		t.waiters.Add(int64(-left))
	}
}
