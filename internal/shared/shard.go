package shared

import (
	"sync"
	"sync/atomic"
)

const (
	shardCount = 64
	// idleLines is how many idle lines a shard keeps, for what they remember of their
	// keys' use. More would no longer fit the processor's caches.
	idleLines = 16
)

// A shard's lock guards its lines and their waiters.
type shard struct {
	// Calls read these without the lock. Keys share them by hash, and the latest wins.
	leases   [16]atomic.Pointer[lease]
	refusals [64]atomic.Pointer[refusal]

	mu    sync.Mutex
	lines map[string]*line
	// retired is a ring of the lines that have been idle, the oldest at next.
	retired [idleLines]*line
	next    int
	spare   *line // the last to be dropped
}

func (s *shard) leaseOf(hash uint64) *atomic.Pointer[lease] {
	return &s.leases[hash%uint64(len(s.leases))]
}

func (s *shard) refusalOf(hash uint64) *atomic.Pointer[refusal] {
	return &s.refusals[hash%uint64(len(s.refusals))]
}

// lock returns the line of a key, locked.
//
// A new one may be one that another key had. A timer or a caller that still points to it
// does no harm: under the lock, each acts only on what the line then says.
func (s *shard) lock(c *Client, key string, hash uint64, view *View) *line {
	s.mu.Lock()
	if l := s.lines[key]; l != nil {
		l.usedAgain = true
		return l
	}
	l := s.spare
	if s.spare = nil; l == nil {
		l = &line{client: c, shard: s}
	}
	l.begin(key, hash, view)
	if s.lines == nil {
		s.lines = map[string]*line{}
	}
	s.lines[key] = l
	return l
}

// retire keeps an idle line for a while. It takes the place of the oldest that has not
// been used again, so a flood of one-time keys leaves the hot ones alone.
func (s *shard) retire(l *line) {
	if l.retired || l.dropped {
		return
	}
	oldest := s.retired[s.next]
	for ; oldest != nil && oldest.usedAgain; oldest = s.retired[s.next] {
		oldest.usedAgain, s.next = false, (s.next+1)%idleLines
	}
	if oldest != nil {
		if oldest.retired = false; oldest.idle() {
			delete(s.lines, oldest.key)
			oldest.dropped, s.spare = true, oldest
		}
	}
	l.retired = true
	s.retired[s.next], s.next = l, (s.next+1)%idleLines
}
