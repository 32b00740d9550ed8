package paceio_test

import (
	"context"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

func limiter(t *testing.T, text string) *pace.Limiter {
	t.Helper()
	return pace.New(limit(t, text))
}

func limit(t *testing.T, text string) pace.Limit {
	t.Helper()
	limit, err := pace.ParseLimit(text)
	if err != nil {
		t.Fatal(err)
	}
	return limit
}

func setLimit(t *testing.T, l *pace.Limiter, text string) {
	t.Helper()
	if err := l.SetLimit(limit(t, text)); err != nil {
		t.Error(err)
	}
}

func bubble(t *testing.T, name string, test func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func wantTime(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: %v, want %v to %v", what, got, least, most)
	}
}

// endless is a source that is always ready.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// trace is a destination that notes when each piece came.
type trace struct {
	start  time.Time
	pieces []piece
	total  int
}

type piece struct {
	at   time.Duration
	size int
}

func newTrace() *trace { return &trace{start: time.Now()} }

func (tr *trace) Write(p []byte) (int, error) {
	tr.pieces = append(tr.pieces, piece{time.Since(tr.start), len(p)})
	tr.total += len(p)
	return len(p), nil
}

// after sums up the pieces that came later than from.
func (tr *trace) after(from time.Duration) (total, largest int, longestGap time.Duration) {
	for _, p := range tr.pieces {
		if p.at > from {
			total, largest, longestGap = total+p.size, max(largest, p.size), max(longestGap, p.at-from)
			from = p.at - 1
		}
	}
	return total, largest, longestGap
}

// A mover passes bytes from src to dst through a paced stream, in calls of the
// size of buf.
type mover func(ctx context.Context, dst io.Writer, src io.Reader, l pace.Acquirer, buf []byte, opts ...paceio.Option) (int64, error)

// bothWays runs a test in a bubble with a Reader, and in another with a Writer.
func bothWays(t *testing.T, name string, test func(t *testing.T, move mover)) {
	t.Helper()
	bubble(t, name+"/Reader", func(t *testing.T) {
		test(t, func(ctx context.Context, dst io.Writer, src io.Reader, l pace.Acquirer, buf []byte, opts ...paceio.Option) (int64, error) {
			return io.CopyBuffer(struct{ io.Writer }{dst}, paceio.NewReader(ctx, src, l, opts...), buf)
		})
	})
	bubble(t, name+"/Writer", func(t *testing.T) {
		test(t, func(ctx context.Context, dst io.Writer, src io.Reader, l pace.Acquirer, buf []byte, opts ...paceio.Option) (int64, error) {
			return io.CopyBuffer(struct{ io.Writer }{paceio.NewWriter(ctx, dst, l, opts...)}, struct{ io.Reader }{src}, buf)
		})
	})
}

// all moves size bytes in calls of 4 MiB.
func (move mover) all(t *testing.T, size int64, l pace.Acquirer, opts ...paceio.Option) *trace {
	t.Helper()
	tr := newTrace()
	if n, err := move(t.Context(), tr, io.LimitReader(endless{}, size), l, make([]byte, 4<<20), opts...); n != size || err != nil {
		t.Fatalf("moved %d of %d: %v", n, size, err)
	}
	return tr
}

// during moves all it can in the given time.
func (move mover) during(t *testing.T, d time.Duration, l pace.Acquirer, call int) *trace {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	tr := newTrace()
	if _, err := move(ctx, tr, endless{}, l, make([]byte, call)); err != context.DeadlineExceeded { //nolint:errorlint // it must not be wrapped
		t.Errorf("ended with %v", err)
	}
	// What a Reader hands over as its context ends is not paced.
	for len(tr.pieces) > 0 && tr.pieces[len(tr.pieces)-1].at == d {
		tr.total -= tr.pieces[len(tr.pieces)-1].size
		tr.pieces = tr.pieces[:len(tr.pieces)-1]
	}
	return tr
}

// ledger is an Acquirer from another package that keeps count.
type ledger struct {
	pace.Acquirer
	roundTrip      time.Duration
	silent         bool // about Piece and Rate
	calls, charged atomic.Int64
}

func (l *ledger) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	l.calls.Add(1)
	time.Sleep(l.roundTrip)
	inner, err := l.Acquirer.AcquireWithin(ctx, n, maxWait)
	if err != nil {
		return pace.Grant{}, err
	}
	l.charged.Add(int64(n))
	grant := pace.NewGrant(&entry{l, inner, n})
	if !l.silent {
		grant.Waited, grant.Piece, grant.Rate = inner.Waited, inner.Piece, inner.Rate
	}
	return grant, nil
}

type entry struct {
	ledger  *ledger
	grant   pace.Grant
	permits int
}

func (e *entry) Cancel(ctx context.Context) error { return e.Settle(ctx, 0) }

func (e *entry) Settle(ctx context.Context, actual int) error {
	e.ledger.charged.Add(int64(actual - e.permits))
	return e.grant.Settle(ctx, actual)
}

func (l *ledger) wantCharged(t *testing.T, want int) {
	t.Helper()
	if got := l.charged.Load(); got != int64(want) {
		t.Errorf("charged %d, want %d", got, want)
	}
}

type acquirerFunc func(context.Context, int, time.Duration) (pace.Grant, error)

func (f acquirerFunc) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	return f(ctx, n, maxWait)
}
