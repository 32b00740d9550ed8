package paceio_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

var errBroken = errors.New("broken")

func TestReaderKeepsTheContractAndChargesWhatMoved(t *testing.T) {
	for name, wrap := range map[string]func(io.Reader) io.Reader{
		"whole":    func(r io.Reader) io.Reader { return r },
		"half":     iotest.HalfReader,
		"one byte": iotest.OneByteReader,
		"data+EOF": iotest.DataErrReader,
	} {
		bubble(t, name, func(t *testing.T) {
			data, l := noise(1234), &ledger{Acquirer: limiter(t, "1kB/s burst 50")}
			src := wrap(bytes.NewReader(data))
			if err := iotest.TestReader(paceio.NewReader(t.Context(), src, l), data); err != nil {
				t.Error(err)
			}
			l.wantCharged(t, len(data))
		})
	}
}

func TestSourceErrorComesAfterItsBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, l := noise(500), limiter(t, "1MB/s smooth")
		r := paceio.NewReader(t.Context(), iotest.DataErrReader(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(errBroken))), l)
		_, _ = r.Read(make([]byte, 1))
		setLimit(t, l, "100/s smooth") // the rest is read at once, and handed out slowly
		if got, err := io.ReadAll(r); !bytes.Equal(got, data[1:]) || !errors.Is(err, errBroken) {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestShortWriteIsAnErrorAndIsRefunded(t *testing.T) {
	for given, want := range map[error]error{errBroken: errBroken, nil: io.ErrShortWrite} {
		bubble(t, want.Error(), func(t *testing.T) {
			l, room := &ledger{Acquirer: limiter(t, "1kB/s smooth")}, 230
			w := paceio.NewWriter(t.Context(), writerFunc(func(p []byte) (int, error) {
				if len(p) > room {
					return room, given
				}
				room -= len(p)
				return len(p), nil
			}), l)
			if n, err := w.Write(make([]byte, 1000)); n != 230 || !errors.Is(err, want) {
				t.Errorf("got %d, %v", n, err)
			}
			l.wantCharged(t, 230)
		})
	}
}

func TestEmptyCallsDoNotAsk(t *testing.T) {
	l := &ledger{Acquirer: limiter(t, "1/h")}
	_, readErr := paceio.NewReader(t.Context(), endless{}, l).Read(nil)
	_, writeErr := paceio.NewWriter(t.Context(), io.Discard, l).Write(nil)
	if readErr != nil || writeErr != nil || l.calls.Load() != 0 {
		t.Errorf("%v, %v after %d calls", readErr, writeErr, l.calls.Load())
	}
}

func TestBlockedReadsHoldNothingAndBringNoFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(t, "1kB/s burst 100")
		src, feed := io.Pipe()
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				if n, err := io.ReadAtLeast(paceio.NewReader(t.Context(), src, l), make([]byte, 4096), 100); n != 100 || err != nil {
					t.Errorf("got %d, %v", n, err)
				}
			})
		}
		synctest.Wait()
		if status := l.Status(); status.Remaining != 100 || status.Waiters != 0 {
			t.Errorf("while blocked: %+v", status)
		}
		time.Sleep(time.Minute)
		start := time.Now()
		_, _ = feed.Write(make([]byte, 2000))
		readers.Wait()
		wantTime(t, "time", time.Since(start), 1900*time.Millisecond, 1900*time.Millisecond)
	})
}

func TestContextEndsAWaitOnTimeAndLosesNothing(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		l, start := &ledger{Acquirer: limiter(t, "1/min smooth")}, time.Now()
		src := bytes.NewReader(make([]byte, 10))
		n, err := move(ctx, io.Discard, src, l, make([]byte, 1))
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 90*time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
		l.wantCharged(t, int(n))
		if n, err := move(ctx, io.Discard, src, l, nil); n != 0 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("afterwards: %d, %v", n, err)
		}
	})
}

func TestShortLivedReadersNeitherLoseBytesNorBeatTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, l, start := noise(5000), limiter(t, "1kB/s burst 100"), time.Now()
		src := bytes.NewReader(data)
		var got bytes.Buffer
		for src.Len() > 0 {
			ctx, cancel := context.WithTimeout(t.Context(), 7*time.Millisecond)
			_, _ = got.ReadFrom(paceio.NewReader(ctx, src, l))
			cancel()
		}
		if !bytes.Equal(got.Bytes(), data) {
			t.Errorf("got %d bytes of %d", got.Len(), len(data))
		}
		wantTime(t, "time", time.Since(start), 4800*time.Millisecond, 5*time.Second)
	})
}

func TestReaderThatEndsInALongLineIsCharged(t *testing.T) {
	for _, life := range []time.Duration{10 * time.Millisecond, 1050 * time.Millisecond} {
		bubble(t, life.String(), func(t *testing.T) {
			l := &ledger{Acquirer: limiter(t, "1MB/s smooth")}
			_, _ = l.Acquirer.AcquireWithin(t.Context(), 1e6, 0)
			time.AfterFunc(500*time.Millisecond, func() { _, _ = l.Acquirer.AcquireWithin(t.Context(), 1e6, pace.Forever) })
			defer time.Sleep(time.Second)
			ctx, cancel := context.WithTimeout(t.Context(), life)
			defer cancel()
			n, _ := io.Copy(io.Discard, paceio.NewReader(ctx, endless{}, l))
			l.wantCharged(t, int(n))
		})
	}
}

func TestFullLineEndsTheCall(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		full := pace.New(limit(t, "1kB/s smooth"), pace.MaxWaiters(1))
		full.TryAcquire(1000)
		go func() { _ = full.Wait(t.Context()) }()
		synctest.Wait()
		l := &ledger{Acquirer: full}
		if _, err := move(t.Context(), io.Discard, endless{}, l, nil); !errors.Is(err, pace.ErrRefused) || l.calls.Load() > 5 {
			t.Errorf("%v after %d calls", err, l.calls.Load())
		}
	})
}

func TestBytesSurviveFailuresAndChangesOfTheLimiter(t *testing.T) {
	limits := []string{"1kB/s smooth", "1MB/s burst 300", "50kB/s burst 1MB", "700/s", "5kB/s warmup 1s", "unlimited"}
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, l := rand.New(rand.NewPCG(seed, 0)), limiter(t, limits[0])
			flaky := &ledger{Acquirer: acquirerFunc(func(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
				switch random.IntN(8) {
				case 0:
					return pace.Grant{}, errBroken
				case 1:
					setLimit(t, l, limits[random.IntN(len(limits))])
				}
				return l.AcquireWithin(ctx, n, maxWait)
			})}
			data := noise(100_000)
			var got bytes.Buffer
			r, w := paceio.NewReader(t.Context(), bytes.NewReader(data), flaky), paceio.NewWriter(t.Context(), &got, flaky)
			for err := error(nil); !errors.Is(err, io.EOF); {
				buf := make([]byte, random.IntN(3000))
				var n int
				n, err = r.Read(buf)
				for buf = buf[:n]; len(buf) > 0; buf = buf[n:] {
					n, _ = w.Write(buf)
				}
			}
			if !bytes.Equal(got.Bytes(), data) {
				t.Errorf("seed %d: got %d bytes, not those sent", seed, got.Len())
			}
			time.Sleep(time.Second)
			flaky.wantCharged(t, 2*len(data))
		})
	}
}

func TestSteadyStreamDoesNotAllocate(t *testing.T) {
	buf := make([]byte, 4096)
	l := limiter(t, "1TB/s burst 1GB")
	r, w := paceio.NewReader(t.Context(), endless{}, l), paceio.NewWriter(t.Context(), io.Discard, l)
	if allocs := testing.AllocsPerRun(1000, func() { _, _ = r.Read(buf); _, _ = w.Write(buf) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
