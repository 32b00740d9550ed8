package pace

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// This file is how a Limiter keeps its one line: under a lock, with three ways past it.
//
//	fast        decides any call while a word can stand for the line
//	emptyUntil  refuses tries while no permit can be due
//	released    counts the places that are freed while nobody waits
//
// open folds all three back into the line, so the lock's holder sees the whole truth.
// close sets fast going again, and tryLocked sets emptyUntil.

// fastPath is the way past the lock. While a lone Smooth or Bucket has no waiters
// and no pause, its state is the fast path's word; otherwise the word is parked.
type fastPath struct {
	queue.Packing
	_    [cacheLine]byte // writes to the word must not evict what is only read
	word atomic.Int64
	_    [cacheLine]byte
}

const (
	cacheLine = 64
	parked    = model.Reserved
	// fastPathAfter is how many calls a new limit sees before it gets a fast path.
	// Making one costs what it saves on so many, and the limit may not last that long.
	fastPathAfter = 4
	// longestRefusal bounds how long tries are refused without the lock, as a
	// Calendar's clock may be set meanwhile.
	longestRefusal = int64(time.Millisecond)
)

// noFastPath is shared by the limiters that have none. Its word stays parked.
var noFastPath = func() *fastPath {
	fast := new(fastPath)
	fast.word.Store(parked)
	return fast
}()

func (l *Limiter) open(uint64) (*queue.Line, int64) {
	// Reading the clock before the lock shortens the time for which that is held. A
	// reading that has fallen behind another holder's is raised to it below.
	var now int64
	nowIsRead := l.fast.Load().word.Load() == parked
	if nowIsRead {
		now = l.now()
	}
	l.mu.Lock()
	// Only the lock's holder parks or unparks the word.
	if fast := l.fast.Load(); fast.word.Load() != parked {
		fast.Frame.Unpack(fast.word.Swap(parked), &l.line.State)
		nowIsRead = false // the time must be no earlier than any grant on the fast path
	}
	if !nowIsRead {
		now = l.now()
	}
	if l.emptyUntil.Load() != 0 {
		l.emptyUntil.Store(0) // the holder may give permits back
	}
	l.latest = max(l.latest, now)
	l.line.Advance(l.latest)
	l.collectPlaces()
	return &l.line, l.latest
}

func (l *Limiter) revisit(key uint64) (*queue.Line, int64) { return l.open(key) }

func (l *Limiter) close(_ uint64, line *queue.Line, now int64) {
	if waiting := line.Waiters() > 0; waiting != l.waiting.Load() {
		// Either a concurrent release sees this, or this sees that release.
		l.waiting.Store(waiting)
		l.collectPlaces()
	}
	switch fast := l.fast.Load(); {
	case fast == noFastPath:
		if l.earnFastPath() {
			l.replaceFastPath(now)
		}
	case fast.Frame.Expired(now) || fast.Era != line.Era:
		l.replaceFastPath(now)
	default:
		l.unpark(fast, now)
	}
	l.mu.Unlock()
}

// earnFastPath counts a call, and reports true once for each limit that is set.
func (l *Limiter) earnFastPath() bool {
	if l.lockedCalls == fastPathAfter {
		return false
	}
	l.lockedCalls++
	return l.lockedCalls == fastPathAfter
}

func (l *Limiter) settle(_ context.Context, key uint64, receipt queue.Receipt, actual int, cancel bool) error {
	settle(l, key, receipt, actual, cancel)
	return nil
}

// release leaves a place for the lock's next holder to collect. Only a waiter needs
// that to be now.
func (l *Limiter) release(key uint64) {
	if l.released.Add(1); l.waiting.Load() {
		line, now := l.open(key)
		l.close(key, line, now)
	}
}

// collectPlaces frees in the line the places that release has counted.
func (l *Limiter) collectPlaces() {
	for ; l.collected != l.released.Load(); l.collected++ {
		l.line.Release(l.latest)
	}
}

// tryLocked is TryAcquire on the line. It notes how long a refusal will stand, so that
// a limiter which sheds does not take the lock for each.
func (l *Limiter) tryLocked(n int64) bool {
	// It is read before the clock, so the refusal was right when it was read.
	if until := l.emptyUntil.Load(); until != 0 && n > 0 && l.now() < until {
		return false
	}
	line, now := l.open(0)
	ok := line.Try(n, now)
	if !ok && n == 1 {
		if due := line.Rule.Due(&line.State, 1, now); due > now {
			l.emptyUntil.Store(min(due, now+longestRefusal))
		}
	}
	l.close(0, line, now)
	return ok
}

// replaceFastPath leaves the old fast path parked for good, so that a caller who still
// holds it cannot apply its constants to a word that means something else.
func (l *Limiter) replaceFastPath(now int64) {
	packing := queue.NewPacking(l.line.Rule, l.line.Era, now)
	if !packing.Frame.Exists() || l.line.MaxInFlight > 0 { // a word cannot count places
		l.fast.Store(noFastPath)
		return
	}
	fast := &fastPath{Packing: packing}
	fast.word.Store(parked)
	l.unpark(fast, now)
	l.fast.Store(fast)
}

// unpark opens the fast path, if its word can stand for the line.
func (l *Limiter) unpark(fast *fastPath, now int64) {
	if word, fits := fast.Pack(&l.line, now); fits {
		fast.word.Store(word)
	}
}
