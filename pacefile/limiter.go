// Package pacefile keeps a [pace.Limit] in a file. The processes of one machine
// share it, with each other and with "pace wait --state", and it lasts over
// restarts and reboots, with no server.
//
// A call locks the file, decides and saves. Callers that must wait sleep with it
// unlocked, and permits are charged only when they are granted. A process that is
// killed at any moment leaves the file whole.
package pacefile

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/shared"
)

// A Limiter applies a limit together with all others on the same file. A new file
// is like a key that has long been idle: Smooth and Bucket are full, and WarmUp is
// cold. A Limiter is safe for concurrent use, holds nothing open between calls and
// needs no closing. Make one with [New] and keep it.
type Limiter struct {
	key   shared.Key
	store *store
}

// New returns a limiter on the file at path, which its first call creates if need
// be. If the file has been used under another limit, the usage is kept.
func New(path string, limit pace.Limit, opts ...Option) (*Limiter, error) {
	if path == "" {
		return nil, errors.New("pacefile: New needs the path of a file")
	}
	absolute, err := filepath.Abs(path) // or a change of directory would start a new quota
	if err != nil {
		return nil, fmt.Errorf("pacefile: %w", err)
	}
	s := &store{name: path, path: absolute, clock: readClock, process: process{id: 1 + rand.Int64N(1<<62), maxWaiters: shared.DefaultMaxWaiters}}
	for _, opt := range opts {
		opt(&s.process)
	}
	view, err := shared.New(shared.Config{
		Store: s, MaxWaiters: s.maxWaiters, CountsPlaces: s.maxInFlight > 0,
		Encode:     func(rule *model.Rule) string { return spec.Format(rule.Specs()) },
		Unanswered: func(ctxErr error) error { return ctxErr },
	}, limit)
	if err != nil {
		return nil, err
	}
	return &Limiter{shared.Key{View: view}, s}, nil
}

// Acquire waits for n permits, as [pace.Limiter.Acquire] does.
func (l *Limiter) Acquire(ctx context.Context, n int) (pace.Grant, error) {
	return l.key.Acquire(ctx, shared.Take, n, pace.Forever)
}

// AcquireWithin is Acquire that waits at most maxWait, or a second for a file that
// another process keeps locked. If that is not enough it returns a [*pace.RefusedError].
func (l *Limiter) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	return l.key.Acquire(ctx, shared.Take, n, maxWait)
}

// Wait waits for one permit, as [pace.Limiter.Wait] does.
func (l *Limiter) Wait(ctx context.Context) error {
	_, err := l.key.Acquire(ctx, shared.Pass, 1, pace.Forever)
	return err
}

// Pause holds the calls of every process for d from now. It never shortens a pause,
// and acts even if ctx is done.
func (l *Limiter) Pause(ctx context.Context, d time.Duration) error { return l.key.Pause(ctx, d) }

// Reset forgets usage, debt and any pause. Waiters and calls in flight stay, and
// earlier grants can no longer be refunded.
func (l *Limiter) Reset(ctx context.Context) error { return l.key.Reset(ctx) }

// Status reports the file's state and takes nothing. Its Waiters and InFlight are
// those of all processes.
func (l *Limiter) Status(ctx context.Context) (pace.Status, error) { return l.key.Status(ctx) }

// Usage reports on each part of the limit, as [pace.Limiter.Usage] does.
func (l *Limiter) Usage(ctx context.Context) ([]pace.Usage, error) { return l.key.Usage(ctx) }

// Limit returns the limit that this Limiter applies.
func (l *Limiter) Limit() pace.Limit { return l.key.View.Limit() }

// SetLimit changes the limit of this Limiter, for those who wait too, and of no
// other process. The usage is kept, as for [pace.Limiter.SetLimit]. An invalid limit
// is an error and changes nothing.
func (l *Limiter) SetLimit(limit pace.Limit) error { return l.key.View.SetLimit(limit) }

// An Option sets a bound of a [Limiter].
type Option func(*process)

// MaxWaiters bounds how many callers, of all processes together, may wait; further
// ones are refused at once. The default is 1,048,576, and 0 lets nobody wait. It
// panics if n is negative.
func MaxWaiters(n int) Option {
	if n < 0 {
		panic(fmt.Errorf("pacefile: MaxWaiters must be 0 or more, not %d", n))
	}
	return func(p *process) { p.maxWaiters = int64(n) }
}

// MaxInFlight bounds how many grants may be in use at once, in all processes
// together, as [pace.MaxInFlight] does in one. A process that dies gives its places
// back within 15 s. It panics if n is less than 1.
func MaxInFlight(n int) Option {
	if n < 1 {
		panic(fmt.Errorf("pacefile: MaxInFlight must be 1 or more, not %d", n))
	}
	return func(p *process) { p.maxInFlight = int64(n) }
}
