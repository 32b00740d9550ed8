package table

import (
	"sync"
	"sync/atomic"

	"github.com/pace/pace/internal/core/queue"
)

type shard struct {
	segment *atomic.Pointer[segment] // its place in Table.segments

	mu     sync.Mutex
	keys   int
	held   int   // of them with waiters or a pause, at the last rebuild
	latest int64 // no line of the shard may see an earlier time

	open    int // the open key's slot, or where it would go
	waiters int // on the open line, when it was opened

	_ [8]byte // to a cache line
}

func (s *shard) advance(now int64) int64 {
	s.latest = max(s.latest, now)
	return s.latest
}

// spareLines hold the state of a word or of a newcomer while it is open.
var spareLines = sync.Pool{New: func() any { return new(queue.Line) }}

func spareLine() *queue.Line { return spareLines.Get().(*queue.Line) }

// Open locks key's shard and returns its line, advanced to the current time.
func (t *Table) Open(key uint64) (line *queue.Line, now int64) {
	now = t.now() // where that will do, the lock need not be held for it
	s := &t.shards[t.shardOf(key)]
	s.mu.Lock()
	segment := s.segment.Load()
	at, found := segment.find(key)
	s.open, s.waiters = at, 0
	if line = segment.line(at); line != nil {
		s.waiters = line.Waiters()
		line.Advance(s.advance(now))
		return line, s.latest
	}
	if line = spareLine(); !found {
		segment.packing.rest(line, s.advance(now))
		return line, s.latest
	}
	word := segment.slots[at].word.Swap(parked)
	// Read after parking, the time is no earlier than any grant on the word.
	segment.packing.unpack(word, line, s.advance(t.now()))
	return line, s.latest
}

// Close stores the line that Open returned and unlocks its shard.
func (t *Table) Close(key uint64, line *queue.Line, now int64) {
	s := &t.shards[t.shardOf(key)]
	defer s.mu.Unlock()
	if joined := line.Waiters() - s.waiters; joined != 0 {
		t.waiters.Add(int64(joined))
	}
	switch segment := s.segment.Load(); {
	case segment.line(s.open) == line && !segment.packing.Frame.Exists():
	case segment.slots[s.open].key.Load() == key:
		if segment.store(s.open, line, now); segment.packing.Frame.Expired(now) {
			t.rebuild(s, rebuilding{})
		}
	case segment.packing.once(line) || line.Held(now) || line.Rule.Load(&line.State, now) > 0:
		t.insert(s, key, line, now)
	default:
		spareLines.Put(line)
	}
}

func (t *Table) insert(s *shard, key uint64, line *queue.Line, opened int64) {
	segment, at := s.segment.Load(), s.open
	if full := !t.reserve(s); full || !segment.holds(s.keys+1) || segment.packing.Frame.Expired(opened) {
		t.rebuild(s, rebuilding{newcomer: true, evict: full})
		segment = s.segment.Load()
		at, _ = segment.find(key)
	}
	if segment.packing.once(line) {
		segment.slots[at].word.Store(opened)
		spareLines.Put(line)
	} else {
		segment.store(at, line, s.latest)
	}
	segment.slots[at].key.Store(key)
	s.keys++
}

// reserve counts one more key for s, unless the table is full.
//
// Keys that cannot be evicted always leave room for an eighth as many others.
// Otherwise each newcomer would pay for a rebuild, and push out the one before.
func (t *Table) reserve(s *shard) bool {
	for {
		keys := t.keys.Load()
		if keys >= t.maxKeys && s.keys >= s.held+s.held/8 {
			return false
		}
		if t.keys.CompareAndSwap(keys, keys+1) {
			return true
		}
	}
}
