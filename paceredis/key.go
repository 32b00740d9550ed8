package paceredis

import (
	"context"
	"hash/maphash"
	"time"

	"github.com/pace/pace"
)

// brief is how long a caller whose context is done still waits for a correction
// to reach Redis, in case the process is about to exit.
const brief = 50 * time.Millisecond

// A Key is the limiter of one key of a [Keyed]. It is a small value that may be
// kept, copied and compared.
type Key struct {
	keyed *Keyed
	text  string
}

// Pause holds the key's calls in every process for d from now, as after a
// server's Retry-After. It never shortens a pause. A waiter whose time comes
// during it goes to the back of the line. It is sent even if ctx is done.
func (k Key) Pause(ctx context.Context, d time.Duration) error {
	if fallback := k.keyed.fallback; fallback != nil {
		_ = fallback.For(k.text).Pause(ctx, d) // the pause in Redis is the one to report on
	}
	return k.amend(ctx, request{verb: pause, span: max(d, 0)})
}

// Reset makes the key like a new one: usage, debt and any pause are forgotten.
// Waiters keep their times, and earlier grants can no longer be refunded.
func (k Key) Reset(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if fallback := k.keyed.fallback; fallback != nil {
		fallback.For(k.text).Reset()
	}
	return k.amend(ctx, request{verb: reset})
}

// Status reports the key's state in Redis and takes nothing. Its Waiters are
// those of all processes.
func (k Key) Status(ctx context.Context) (pace.Status, error) {
	if err := ctx.Err(); err != nil {
		return pace.Status{}, err
	}
	a, err := k.ask(ctx, k.keyed.terms.Load(), request{verb: status})
	return pace.Status{Remaining: a.remaining, NextPermit: a.wait, Waiters: a.waiters}, err
}

func (k Key) hash() uint64 { return maphash.String(k.keyed.seed, k.text) }

func (k Key) ask(ctx context.Context, t *terms, r request) (answer, error) {
	return k.keyed.do(ctx, k.keyed.newCall(k.keyed.prefix+escape(k.text), t, r))
}

// amend sends a change that is owed even if ctx is done.
func (k Key) amend(ctx context.Context, r request) error {
	defer k.keyed.memos.forget(k.hash())
	if ctx.Err() != nil {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), brief)
		defer stop()
	}
	_, err := k.ask(ctx, k.keyed.terms.Load(), r)
	return err
}
