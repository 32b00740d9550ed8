package paceio

import (
	"bytes"
	"context"
	"io"

	"github.com/pace/pace"
)

// A Reader hands out the bytes of another at the pace of a limiter. It needs no
// closing. It is for one goroutine at a time; any number of Readers may share
// the limiter.
type Reader struct {
	ctx   context.Context
	src   io.Reader
	pacer pacer

	unpaid []byte // read from src, and not yet handed out
	srcErr error  // to follow them
}

// NewReader returns a Reader of r that takes a permit from l for each byte,
// until ctx is done.
func NewReader(ctx context.Context, r io.Reader, l pace.Acquirer, opts ...Option) *Reader {
	return &Reader{ctx: untilDone(ctx), src: r, pacer: newPacer(l, opts)}
}

// Read reads up to a piece and then waits for the permits of what it got, so a
// source that has nothing to give costs nothing.
//
// No byte is lost. If the limiter fails, the next Read has the bytes. If the
// context ends, there is no next: they come with its error, charged as debt.
func (r *Reader) Read(p []byte) (n int, err error) { return r.read(r.ctx, p) }

// read is Read with waits that end with ctx, which ends no later than r.ctx.
func (r *Reader) read(ctx context.Context, p []byte) (n int, err error) {
	if err := ctx.Err(); err != nil {
		return r.interrupted(p, err)
	}
	if len(p) == 0 {
		return 0, nil
	}
	if len(r.unpaid) > 0 {
		return r.handOut(ctx, p)
	}
	if err := r.pacer.turns.begin(ctx); err != nil {
		return 0, err
	}
	r.pacer.repeats = r.pacer.granted > 0
	got, srcErr := r.src.Read(p[:min(len(p), r.pacer.turns.size)])
	if got > 0 {
		n, err = r.pay(ctx, got)
	}
	if n < got {
		r.unpaid, r.srcErr = bytes.Clone(p[n:got]), srcErr
		if err != nil {
			return r.interrupted(p, err)
		}
		return n, nil
	}
	if srcErr != nil && r.pacer.reclaim() {
		r.pacer.spend(ctx, 0, true)
	}
	return n, srcErr
}

// pay waits until some of want bytes may be handed out, and returns how many.
func (r *Reader) pay(ctx context.Context, want int) (int, error) {
	n, err := r.pacer.take(ctx, want)
	if err == nil {
		r.pacer.spend(ctx, n, false)
	}
	return n, err
}

// handOut is read for the bytes that an earlier call has left.
func (r *Reader) handOut(ctx context.Context, p []byte) (int, error) {
	n, err := r.pay(ctx, min(len(p), len(r.unpaid)))
	if err != nil {
		return r.interrupted(p, err)
	}
	if r.drain(p[:n]); len(r.unpaid) > 0 {
		return n, nil
	}
	return n, r.srcErr
}

// interrupted ends a Read whose wait has failed with err.
func (r *Reader) interrupted(p []byte, err error) (int, error) {
	if len(r.unpaid) == 0 || r.ctx.Err() == nil {
		return 0, err
	}
	r.pacer.turns.owe(r.ctx, len(r.unpaid))
	n := r.drain(p)
	if len(r.unpaid) > 0 {
		return n, nil
	}
	return n, err
}

func (r *Reader) drain(p []byte) int {
	n := copy(p, r.unpaid)
	if r.unpaid = r.unpaid[n:]; len(r.unpaid) == 0 {
		r.unpaid = nil // an idle stream keeps no buffer
	}
	return n
}
