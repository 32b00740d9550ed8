package table

import (
	"sync"
	"sync/atomic"

	"github.com/pace/pace/internal/model"
	"github.com/pace/pace/internal/queue"
)

type shard struct {
	segment atomic.Pointer[segment]

	mu      sync.Mutex
	keys    int32
	waiters int32       // on the open line, when it was opened
	lines   []keyedLine // the keys whose state does not fit a word
	spare   *queue.Line // holds a word's or a newcomer's state while it is open
	open    *slot       // the open key's, or where it would go
}

type keyedLine struct {
	key  uint64
	line *queue.Line
}

// Open locks key's shard and returns its line, advanced to the current time.
func (t *Table) Open(key uint64) (line *queue.Line, now int64) {
	s := t.shard(key)
	s.mu.Lock()
	segment := s.segment.Load()
	slot, found := segment.find(key)
	s.open, s.waiters = slot, 0
	switch {
	case !found:
		now = t.now()
		return s.rested(segment.terms, now), now
	case slot.word.Load() < firstLine:
		word := slot.word.Swap(parked)
		// Read after parking, the time is no earlier than any grant on the word.
		now = t.now()
		return s.unpack(segment.terms, word, now), now
	}
	line, now = s.lines[slot.word.Load()-firstLine].line, t.now()
	s.waiters = int32(line.Waiters())
	line.Advance(now)
	return line, now
}

// Close stores the line that Open returned and unlocks its shard.
func (t *Table) Close(key uint64, line *queue.Line, now int64) {
	s := t.shard(key)
	defer s.mu.Unlock()
	if joined := line.Waiters() - int(s.waiters); joined != 0 {
		t.waiters.Add(int64(joined))
	}
	terms, slot := s.segment.Load().terms, s.open
	s.open = nil
	switch {
	case slot.key.Load() != key:
		if line.Held(now) || line.Rule.Load(&line.State, now) > 0 {
			t.insert(s, slot, key, line, now)
		}
		return
	case line == s.spare:
		slot.word.Store(s.store(terms, key, line, now))
	case terms.Frame.Exists():
		if word, fits := terms.Pack(line, now); fits {
			s.forgetLine(slot.word.Load() - firstLine)
			slot.word.Store(word)
		}
	}
	if terms.Frame.Expired(now) {
		t.rebuild(s, rebuilding{})
	}
}

func (t *Table) insert(s *shard, free *slot, key uint64, line *queue.Line, now int64) {
	segment, full := s.segment.Load(), !t.reserve()
	if full || !segment.holds(int(s.keys)+1) || segment.terms.Frame.Expired(now) {
		s.spare = nil // rebuild must not reuse the newcomer's line
		now = t.rebuild(s, rebuilding{newcomer: true, evict: full})
		s.spare, segment = line, s.segment.Load()
		free, _ = segment.find(key)
	}
	free.fill(key, s.store(segment.terms, key, line, now))
	s.keys++
}

// reserve counts one more key, unless the table is full.
func (t *Table) reserve() bool {
	for {
		keys := t.keys.Load()
		if keys >= t.maxKeys {
			return false
		}
		if t.keys.CompareAndSwap(keys, keys+1) {
			return true
		}
	}
}

// rested returns the spare line, as that of a new key.
func (s *shard) rested(terms *queue.Terms, now int64) *queue.Line {
	if s.spare == nil {
		s.spare = new(queue.Line)
	}
	s.spare.Begin(terms.Rule, model.Rested, now)
	s.spare.Era = terms.Era
	return s.spare
}

func (s *shard) unpack(terms *queue.Terms, word, now int64) *queue.Line {
	line := s.rested(terms, now)
	terms.Frame.Unpack(word, &line.State)
	return line
}

// store returns the word for a line that is not yet in lines.
func (s *shard) store(terms *queue.Terms, key uint64, line *queue.Line, now int64) int64 {
	if word, fits := terms.Pack(line, now); fits {
		return word
	}
	if line == s.spare {
		s.spare = nil
	}
	s.lines = append(s.lines, keyedLine{key, line})
	return firstLine + int64(len(s.lines)-1)
}

// forgetLine removes lines[i] by moving the last line into its place.
func (s *shard) forgetLine(i int64) {
	last := len(s.lines) - 1
	moved, _ := s.segment.Load().find(s.lines[last].key)
	moved.word.Store(firstLine + i)
	s.lines[i], s.lines[last] = s.lines[last], keyedLine{}
	s.lines = s.lines[:last]
}
