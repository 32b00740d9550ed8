package table

import (
	"math"
	"slices"
	"sync"

	"github.com/pace/pace/internal/model"
	"github.com/pace/pace/internal/queue"
)

// rebuilding says what a rebuild does besides dropping idle keys.
type rebuilding struct {
	newcomer bool          // leave room for one more key
	evict    bool          // the table is full: the newcomer takes others' place
	change   *model.Change // move to another rule
}

// resident is a key on its way to a new segment.
type resident struct {
	key  uint64
	word int64
	load float64
}

// pinned is the load of a key with waiters or a pause, which always stays.
var pinned = math.Inf(1)

var residentBuffers = sync.Pool{New: func() any { return new([]resident) }}

// rebuild gives a locked shard a new segment, sized for the keys worth keeping.
// It returns a time that the segment's frame covers.
func (t *Table) rebuild(s *shard, job rebuilding) (now int64) {
	buffer := residentBuffers.Get().(*[]resident)
	defer residentBuffers.Put(buffer)
	old := s.segment.Load()
	residents := old.vacate((*buffer)[:0])
	*buffer = residents

	now = t.now()
	// Under a new rule an idle key would differ from an absent one, so it goes now.
	asOf := now
	if !job.evict && job.change == nil {
		asOf -= grace
	}
	for i := range residents {
		residents[i].load = s.load(old.terms, residents[i].word, asOf, now)
	}
	if job.evict {
		t.evictions.Add(markVictims(residents))
	}
	residents = slices.DeleteFunc(residents, func(r resident) bool { return r.load == 0 })

	gained, room := len(residents)-int(s.keys), len(residents)
	if job.evict {
		gained++ // the newcomer, whom reserve could not count
	}
	if job.newcomer {
		room++
	}
	t.keys.Add(int64(gained))
	s.keys = int32(len(residents))
	s.segment.Store(t.rehouse(s, residents, room, job.change, now))
	if room == 0 {
		s.spare = nil
	}
	return now
}

// vacate takes every word out of s. They stay parked for good: a late
// compare-and-swap fails, and its caller takes the lock and finds the new
// segment. So no debit is lost or made twice.
func (s *segment) vacate(residents []resident) []resident {
	for i := range s.slots {
		if key := s.slots[i].key.Load(); key != 0 {
			residents = append(residents, resident{key: key, word: s.slots[i].word.Swap(parked)})
		}
	}
	return residents
}

// load is how far from idle a key was at asOf, or pinned.
func (s *shard) load(terms *queue.Terms, word, asOf, now int64) float64 {
	if word < firstLine {
		return terms.Frame.Load(word, asOf)
	}
	line := s.lines[word-firstLine].line
	if line.Held(now) {
		return pinned
	}
	return line.Rule.Load(&line.State, asOf)
}

// rehouse returns a segment for room keys that holds the residents.
func (t *Table) rehouse(s *shard, residents []resident, room int, change *model.Change, now int64) *segment {
	old, oldLines := s.segment.Load().terms, s.lines
	rule, era := old.Rule, old.Era
	if change != nil {
		rule, era = change.To, era.After(change)
	}
	fresh := newSegment(t.termsAt(rule, era, now), room)
	s.lines = make([]keyedLine, 0, min(len(oldLines), room))
	for _, r := range residents {
		if r.word >= firstLine || fresh.terms != old {
			var line *queue.Line
			if r.word >= firstLine {
				line = oldLines[r.word-firstLine].line
			} else {
				line = s.unpack(old, r.word, now)
			}
			if change != nil {
				waiters := line.Waiters()
				line.Advance(now)
				line.Apply(change, now)
				if left := waiters - line.Waiters(); left != 0 {
					t.waiters.Add(int64(-left))
				}
			}
			r.word = s.store(fresh.terms, r.key, line, now)
		}
		free, _ := fresh.find(r.key)
		free.fill(r.key, r.word)
	}
	return fresh
}
