package paceio_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

func TestLargeCallGoesInSmallEvenPieces(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		limit     string
		size      int64
		piece     int
		last, gap time.Duration
	}{
		{"1kB/s smooth", 32_000, 100, 31_900 * ms, 100 * ms},
		{"1kB/s burst 1000", 32_000, 100, 31_000 * ms, 100 * ms},
		{"1kB/s burst 10", 32_000, 10, 31_990 * ms, 10 * ms},
		{"1000/s", 32_000, 100, 31_000 * ms, time.Second},
		{"5/10ms", 1000, 5, 1990 * ms, 10 * ms},
		{"1/min smooth", 3, 1, 2 * time.Minute, time.Minute},
		{"1kB/s smooth, 1 calls/s", 500, 100, 4 * time.Second, time.Second},
		{"1GiB/s smooth", 1 << 30, 1 << 20, 999 * ms, ms},
		{"unlimited", 8 << 20, 1 << 20, 0, 0},
	} {
		bothWays(t, c.limit, func(t *testing.T, move mover) {
			tr := move.all(t, c.size, limiter(t, c.limit))
			for _, p := range tr.pieces {
				if p.size != c.piece {
					t.Fatalf("a piece of %d, want %d", p.size, c.piece)
				}
			}
			_, _, gap := tr.after(0)
			wantTime(t, "longest gap", gap, 0, c.gap+time.Microsecond)
			wantTime(t, "time", time.Since(tr.start), c.last-ms, c.last+ms)
		})
	}
}

func TestColdStreamClimbsToItsRate(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		tr := move.all(t, 32_000, limiter(t, "1kB/s warmup 2s"))
		if _, largest, gap := tr.after(0); largest != 100 || gap > 300*time.Millisecond {
			t.Errorf("pieces of up to %d, up to %v apart", largest, gap)
		}
		wantTime(t, "time", time.Since(tr.start), 32900*time.Millisecond, 33*time.Second)
	})
}

func TestPiecesFollowSetLimit(t *testing.T) {
	for _, c := range []struct {
		from, to         string
		piece, perSecond int
	}{
		{"1kB/s smooth", "1MB/s smooth", 100_000, 1_000_000},
		{"100kB/s smooth", "10kB/s smooth", 1000, 10_000},
		{"1kB/s burst 100", "1MB/s burst 1MB", 100_000, 1_000_000},
		{"1MB/s burst 1MB", "1kB/s burst 50", 50, 1000},
		{"1MB/s burst 1MB", "1MB/s burst 5kB", 5000, 1_000_000},
		{"1MB/s smooth", "1000/s", 100, 1000},
	} {
		for name, wrap := range map[string]func(*pace.Limiter) pace.Acquirer{
			"alone": func(l *pace.Limiter) pace.Acquirer { return l },
			"first": func(l *pace.Limiter) pace.Acquirer { return pace.Chain(l, limiter(t, "1GB/s burst 1GB")) },
			"last":  func(l *pace.Limiter) pace.Acquirer { return pace.Chain(limiter(t, "1GB/s burst 1GB"), l) },
		} {
			bothWays(t, c.from+" to "+c.to+"/"+name, func(t *testing.T, move mover) {
				const change = 1050 * time.Millisecond
				l := limiter(t, c.from)
				time.AfterFunc(change, func() { setLimit(t, l, c.to) })
				total, largest, _ := move.during(t, change+30*time.Second, wrap(l), 1<<20).after(change)
				if want := 30 * c.perSecond; largest != c.piece || total < want/100*96 || total > want/100*101 {
					t.Errorf("%d bytes in pieces of up to %d, want %d in pieces of %d", total, largest, want, c.piece)
				}
			})
		}
	}
}

func TestLowerRateDoesNotSilenceAStream(t *testing.T) {
	for from, to := range map[string]string{
		"20MB/s smooth": "100kB/s smooth", "1GB/s smooth": "1kB/s smooth", "20MB/s burst 20MB": "100kB/s burst 20MB",
		"20MB/s warmup 1s": "100kB/s warmup 1s", "20MB/s burst 1MB": "100kB/s smooth", "20MB/s smooth burst 0": "100kB/s burst 1MB",
		"1MB/s burst 100kB": "100kB/s burst 1MB",
	} {
		for _, change := range []time.Duration{2001 * time.Millisecond, 2040 * time.Millisecond} {
			bothWays(t, fmt.Sprint(from, " to ", to), func(t *testing.T, move mover) {
				l := limiter(t, from)
				time.AfterFunc(change, func() { setLimit(t, l, to) })
				tr := move.during(t, 5*time.Second, pace.Chain(l, limiter(t, "10GB/s smooth")), 4<<20)
				_, _ = tr.Write(nil) // the last silence counts too
				_, _, gap := tr.after(change)
				wantTime(t, "longest silence", gap, 0, 400*time.Millisecond)
			})
		}
	}
}

func TestBucketDoesNotSaveUpForAStalePiece(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		const change = 1001 * time.Millisecond
		l := limiter(t, "1MB/s burst 1MB")
		time.AfterFunc(change, func() { setLimit(t, l, "1kB/s burst 1MB") })
		total, largest, gap := move.during(t, 11*time.Second, l, 1<<20).after(change)
		if total < 9900 || largest != 100 || gap > 101*time.Millisecond {
			t.Errorf("%d bytes in pieces of up to %d, up to %v apart", total, largest, gap)
		}
	})
}

func TestCapOnAnUnlimitedStreamHoldsInTheMiddleOfACall(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		l, tr := limiter(t, "unlimited"), newTrace()
		dst := writerFunc(func(p []byte) (int, error) {
			setLimit(t, l, "10kB/s smooth burst 0")
			return tr.Write(p)
		})
		if _, err := move(t.Context(), dst, io.LimitReader(endless{}, 1<<20+50_000), l, make([]byte, 4<<20)); err != nil {
			t.Fatal(err)
		}
		if len(tr.pieces) != 51 || tr.pieces[1].size != 1000 || tr.pieces[50].at != 4900*time.Millisecond {
			t.Errorf("pieces: %v", tr.pieces)
		}
	})
}

func TestAcquirerThatNamesNoPiece(t *testing.T) {
	for _, c := range []struct {
		name, limit string
		chained     bool
		opts        []paceio.Option
		piece       int
	}{
		{"default", "100kB/s smooth", false, nil, 4096},
		{"MaxPiece", "100kB/s smooth", false, []paceio.Option{paceio.MaxPiece(8000)}, 8000},
		{"small burst", "100kB/s burst 300", false, nil, 256},
		{"small burst in a chain", "100kB/s burst 300", true, nil, 256},
	} {
		bothWays(t, c.name, func(t *testing.T, move mover) {
			silent := &ledger{Acquirer: limiter(t, c.limit), silent: true}
			var l pace.Acquirer = silent
			if c.chained {
				l = pace.Chain(limiter(t, "1GB/s burst 64KiB"), silent)
			}
			tr := move.all(t, 1_000_000, l, c.opts...)
			if _, largest, _ := tr.after(-1); largest != c.piece || silent.calls.Load() > int64(len(tr.pieces)+20) {
				t.Errorf("%d pieces of up to %d in %d calls", len(tr.pieces), largest, silent.calls.Load())
			}
			wantTime(t, "time", time.Since(tr.start), 9900*time.Millisecond, 10*time.Second)
			silent.wantCharged(t, 1_000_000)
		})
	}
}

func TestNoLimiterSetsNoLimit(t *testing.T) {
	for name, l := range map[string]pace.Acquirer{"nil": nil, "empty chain": pace.Chain()} {
		bothWays(t, name, func(t *testing.T, move mover) {
			if tr := move.all(t, 4<<20, l); len(tr.pieces) != 4 || time.Since(tr.start) != 0 {
				t.Errorf("pieces: %v", tr.pieces)
			}
		})
	}
}

func TestPauseHoldsAStream(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		l := limiter(t, "1kB/s smooth burst 0")
		time.AfterFunc(450*time.Millisecond, func() { _ = l.Pause(t.Context(), time.Hour) })
		tr := move.all(t, 1000, l)
		wantTime(t, "time", time.Since(tr.start), time.Hour+850*time.Millisecond, time.Hour+950*time.Millisecond)
	})
}

func TestLimiterThatNeverGrantsEndsTheCall(t *testing.T) {
	for name, failure := range map[string]error{
		"down":      errors.New("down"),
		"too large": pace.ErrTooLarge,
		"refusing":  &pace.RefusedError{RetryAfter: time.Second},
		"full":      &pace.RefusedError{Cause: errors.New("too many waiters")},
	} {
		bothWays(t, name, func(t *testing.T, move mover) {
			l := acquirerFunc(func(_ context.Context, n int, _ time.Duration) (pace.Grant, error) {
				if n == 0 {
					return pace.Grant{Piece: 100}, nil
				}
				return pace.Grant{}, failure
			})
			if n, err := move(t.Context(), io.Discard, endless{}, l, nil); n != 0 || !errors.Is(err, failure) {
				t.Errorf("got %d, %v", n, err)
			}
		})
	}
}

func TestMaxPieceOfNothingPanics(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	paceio.MaxPiece(0)
}
