package paceredis

import (
	"sync/atomic"
	"time"
)

const (
	// refusalLife is how long a refund or reset by another process may go unseen.
	refusalLife = 100 * time.Millisecond
	memoCount   = 1 << 12
)

// memos spare Redis the callers who keep asking after a refusal. Keys share them
// by hash, and the latest refusal wins.
type memos [memoCount]atomic.Pointer[memo]

// A memo is one refusal. Redis decided it between asked and heard.
type memo struct {
	hash         uint64
	terms        *terms
	permits      int
	asked, heard time.Time
	answer       answer
}

func (m *memos) of(hash uint64) *atomic.Pointer[memo] { return &m[hash%memoCount] }

// forget follows a call that changed a key. The blank that it leaves is a new
// pointer, so a refusal from before the change can no longer be swapped in.
func (m *memos) forget(hash uint64) { m.of(hash).Store(new(memo)) }

// recall returns the answer that Redis would give, if that is surely a refusal.
// It takes only calls of the same size, as another's RetryAfter would differ.
func (m *memo) recall(hash uint64, t *terms, permits int, patience time.Duration) (answer, bool) {
	if m == nil || m.hash != hash || m.terms != t || m.permits != permits {
		return answer{}, false
	}
	age := time.Since(m.asked)
	if age >= refusalLife || m.answer.wait-age <= patience {
		return answer{}, false
	}
	a := m.answer
	if a.wait != forever {
		a.wait -= age - m.heard.Sub(m.asked)
	}
	return a, true
}
