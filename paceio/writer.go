package paceio

import (
	"context"
	"io"

	"github.com/pace/pace"
)

// A Writer passes bytes on to another at the pace of a limiter. It buffers
// nothing and needs no closing. It is for one goroutine at a time; any number
// of Writers may share the limiter.
type Writer struct {
	ctx   context.Context
	dst   io.Writer
	pacer pacer
}

// NewWriter returns a Writer to w that takes a permit from l for each byte,
// until ctx is done.
func NewWriter(ctx context.Context, w io.Writer, l pace.Acquirer, opts ...Option) *Writer {
	return &Writer{ctx: untilDone(ctx), dst: w, pacer: newPacer(l, opts)}
}

// Write writes p piece by piece, waiting for the permits of each. If it stops
// early, with the error of the destination, the limiter or the context, only
// the n bytes that were written are charged.
func (w *Writer) Write(p []byte) (n int, err error) { return w.write(w.ctx, p) }

// write is Write with waits that end with ctx.
func (w *Writer) write(ctx context.Context, p []byte) (n int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if len(p) == 0 {
		return w.dst.Write(p)
	}
	for n < len(p) && err == nil {
		var taken, written int
		if taken, err = w.pacer.take(ctx, len(p)-n); err != nil {
			break
		}
		if written, err = w.dst.Write(p[n : n+taken]); written < taken && err == nil {
			err = io.ErrShortWrite
		}
		w.pacer.spend(ctx, written, err != nil)
		n += written
	}
	w.pacer.repeats = true
	return n, err
}
