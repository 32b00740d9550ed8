package pace

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A Limiter grants permits under a [Limit]. Pick the verb by what should happen
// when permits are short: Acquire waits, AcquireWithin waits only if that will
// be soon enough, and TryAcquire never waits. Wait is Acquire for one permit, with
// no [Grant] to keep.
//
// Waiters are served in order of arrival and nobody overtakes them. A call that
// fails takes nothing. A Limiter is safe for concurrent use, runs no goroutine
// and needs no closing. Make one with [New].
type Limiter struct {
	// Calls under the lock write these, which fill one cache line.
	mu        sync.Mutex
	latest    int64         // the time of the last opening
	released  atomic.Uint32 // places, ever; it may wrap
	collected uint32        // those of them that the line has been given
	words     [5]uint64     // the memory of the line's State, if that is small

	line        queue.Line // its State is out of date while the fast path is open
	lockedCalls int        // since the limit was set, up to fastPathAfter
	_           [40]byte   // to 320 bytes in all, which the allocator aligns to cache lines

	// These are read without the lock, and seldom written.
	swapper
	maxWaiters int
	wall       model.Wall // the clock's, bound once
	fast       atomic.Pointer[fastPath]
	emptyUntil atomic.Int64 // no permit is due before this time; 0 if that is not known
	waiting    atomic.Bool  // somebody may be in line
}

// New returns a limiter for limit. It panics with the error of [Limit.Validate].
func New(limit Limit, opts ...Option) *Limiter {
	l := &Limiter{swapper: swapper{clock: clock{time.Now()}}}
	l.wall = l.clock.wall
	rule, err := limit.compile(l.wall)
	if err != nil {
		panic(err)
	}
	bounds := boundsOf("New", opts, "MaxWaiters", "MaxInFlight")
	l.maxWaiters, l.line.MaxInFlight, l.line.State = bounds.waiters, bounds.inFlight, l.words[:0]
	l.line.Begin(rule, model.Fresh, 0)
	l.fast.Store(noFastPath)
	return l
}

// Acquire waits for n permits. If they cannot come before ctx's deadline it is
// refused at once; if ctx is cancelled meanwhile it returns ctx's error. A call
// for 0 permits waits its turn and costs nothing.
func (l *Limiter) Acquire(ctx context.Context, n int) (grant Grant, err error) {
	err = l.acquire(ctx, n, Forever, &grant)
	return grant, err
}

// AcquireWithin is Acquire that waits at most maxWait. If that is not enough it
// returns a [*RefusedError] at once, without waiting.
func (l *Limiter) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (grant Grant, err error) {
	err = l.acquire(ctx, n, maxWait, &grant)
	return grant, err
}

// acquire fills in its caller's Grant, which is large enough for a copy to show.
func (l *Limiter) acquire(ctx context.Context, n int, maxWait time.Duration, grant *Grant) error {
	if err := checkCall(ctx, n); err != nil {
		return err
	}
	fast := l.fast.Load()
	switch word, now, verdict := l.swap(&fast.Frame, &fast.word, int64(n)); verdict {
	case granted:
		grant.fillFromWord(l, 0, &fast.Packing, word, int64(n), now)
		return nil
	case refused:
		if err := tooLate(ctx, &fast.Frame, word, int64(n), maxWait, now); err != nil {
			return err
		}
	}
	return acquire(ctx, l, 0, int64(n), maxWait, l.maxWaiters, grant)
}

// Wait waits for one permit. It is the method that most libraries ask of a limiter.
func (l *Limiter) Wait(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	fast := l.fast.Load()
	if _, _, verdict := l.swap(&fast.Frame, &fast.word, 1); verdict == granted {
		return nil
	}
	return acquire(ctx, l, 0, 1, Forever, l.maxWaiters, nil)
}

// TryAcquire takes n permits if they are free now and nobody is waiting.
func (l *Limiter) TryAcquire(n int) bool {
	fast := l.fast.Load()
	if _, _, verdict := l.swap(&fast.Frame, &fast.word, int64(n)); verdict != undecided {
		return verdict == granted
	}
	return n >= 0 && l.tryLocked(int64(n))
}

// Pause holds all calls, those already waiting too, for d from now, as after a
// server's Retry-After. It never shortens a pause and does not block. It always
// succeeds; ctx and the error are for shared limiters' sake.
func (l *Limiter) Pause(_ context.Context, d time.Duration) error {
	pause(l, 0, d)
	return nil
}

// Reset makes the limiter as new: usage, debt and any pause are forgotten.
// Waiters and calls in flight stay, and earlier grants can no longer be refunded.
func (l *Limiter) Reset() { reset(l, 0) }

// Status reports the limiter's state and takes nothing.
func (l *Limiter) Status() Status {
	fast := l.fast.Load()
	if word := fast.word.Load(); word != parked { // as in swap, it is read before the clock
		if now := l.now(); fast.Frame.Covers(now) {
			word, _ = fast.Frame.Try(word, 0, now) // which forgets idle time beyond the burst
			if room := fast.Frame.Room(word, now); room.Remaining > 0 {
				return Status{Remaining: model.Narrow(room.Remaining)}
			}
		}
	}
	return status(l, 0)
}

// Usage reports what is left of each of the limit's [Limit.Parts], and takes nothing.
func (l *Limiter) Usage() []Usage { return usage(l, 0) }

// Limit returns the limit in force.
func (l *Limiter) Limit() Limit {
	l.mu.Lock()
	defer l.mu.Unlock()
	return limitOf(l.line.Rule.Specs())
}

// SetLimit changes the limit at once, for debt and for waiters too, and keeps
// the usage: Smooth and WarmUp stay as full and as warm as they were, a Bucket
// keeps its permits up to the new burst, and a Window or Calendar counts the grants
// that any old one remembers. A lower rate never lengthens a debt. Any other part
// whose kind changes starts as new. After an infinite rate, Smooth and Bucket are
// full and WarmUp is warm. An invalid limit is an error and changes nothing.
func (l *Limiter) SetLimit(limit Limit) error {
	rule, err := limit.compile(l.wall)
	if err != nil {
		return err
	}
	line, now := l.open(0)
	if !slices.Equal(rule.Specs(), line.Rule.Specs()) {
		line.Apply(model.NewChange(line.Rule, rule), now)
		l.fast.Store(noFastPath)
		l.lockedCalls = 0
	}
	l.close(0, line, now)
	return nil
}
