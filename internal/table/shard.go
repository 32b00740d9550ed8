package table

import (
	"sync"
	"sync/atomic"

	"github.com/pace/pace/internal/queue"
)

type shard struct {
	segment atomic.Pointer[segment]

	mu    sync.Mutex
	keys  int
	spare *queue.Line // holds a word's or a newcomer's state while it is open

	open    int // the open key's slot, or where it would go
	waiters int // on the open line, when it was opened

	_ [16]byte // to a cache line
}

// Open locks key's shard and returns its line, advanced to the current time.
func (t *Table) Open(key uint64) (line *queue.Line, now int64) {
	s := t.shard(key)
	s.mu.Lock()
	segment := s.segment.Load()
	at, found := segment.find(key)
	s.open, s.waiters = at, 0
	switch line = segment.line(at); {
	case line != nil:
		s.waiters, now = line.Waiters(), t.now()
		line.Advance(now)
		return line, now
	case found:
		word := segment.slots[at].word.Swap(parked)
		// Read after parking, the time is no earlier than any grant on the word.
		now = t.now()
		segment.terms.unpack(word, s.spareLine(), now)
	default:
		now = t.now()
		segment.terms.rest(s.spareLine(), now)
	}
	return s.spare, now
}

// Close stores the line that Open returned and unlocks its shard.
func (t *Table) Close(key uint64, line *queue.Line, now int64) {
	s := t.shard(key)
	defer s.mu.Unlock()
	if joined := line.Waiters() - s.waiters; joined != 0 {
		t.waiters.Add(int64(joined))
	}
	switch segment := s.segment.Load(); {
	case segment.slots[s.open].key.Load() != key:
		if segment.terms.once(line) || line.Held(now) || line.Rule.Load(&line.State, now) > 0 {
			t.insert(s, key, line, now)
		}
	case line == s.spare || segment.terms.Frame.Exists():
		s.store(segment, s.open, line, now)
		if segment.terms.Frame.Expired(now) {
			t.rebuild(s, rebuilding{})
		}
	}
}

func (t *Table) insert(s *shard, key uint64, line *queue.Line, opened int64) {
	segment, at, now := s.segment.Load(), s.open, opened
	if full := !t.reserve(); full || !segment.holds(s.keys+1) || segment.terms.Frame.Expired(now) {
		s.spare = nil // rebuild must not reuse the newcomer's line
		now = t.rebuild(s, rebuilding{newcomer: true, evict: full})
		s.spare, segment = line, s.segment.Load()
		at, _ = segment.find(key)
	}
	if segment.terms.once(line) {
		segment.slots[at].word.Store(opened)
	} else {
		s.store(segment, at, line, now)
	}
	segment.slots[at].key.Store(key)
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

func (s *shard) spareLine() *queue.Line {
	if s.spare == nil {
		s.spare = new(queue.Line)
	}
	return s.spare
}

func (s *shard) store(segment *segment, at int, line *queue.Line, now int64) {
	if segment.store(at, line, now) && line == s.spare {
		s.spare = nil
	}
}
