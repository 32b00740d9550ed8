package paceio_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

// together runs a stream for each size of call.
func together(t *testing.T, move mover, d time.Duration, calls []int, choose func() pace.Acquirer) []*trace {
	traces := make([]*trace, len(calls))
	var streams sync.WaitGroup
	for i, call := range calls {
		streams.Go(func() { traces[i] = move.during(t, d, choose(), call) })
	}
	streams.Wait()
	return traces
}

func wantEvenShares(t *testing.T, traces []*trace, from time.Duration, total int) {
	t.Helper()
	fair, sum := total/len(traces), 0
	for i, tr := range traces {
		got, _, _ := tr.after(from)
		if sum += got; got < fair-fair/10 || got > fair+fair/10 {
			t.Errorf("stream %d moved %d, want about %d", i, got, fair)
		}
	}
	if sum < total-total/100 || sum > total+total/100 {
		t.Errorf("all moved %d, want %d", sum, total)
	}
}

func TestSharesDoNotDependOnTheSizeOfCalls(t *testing.T) {
	for _, c := range []struct {
		limit     string
		perSecond int
		calls     []int
	}{
		{"1kB/s smooth", 1000, []int{4096, 4096}},
		{"1kB/s smooth", 1000, []int{1, 32 << 10}},
		{"1kB/s smooth", 1000, []int{10, 25, 101, 150, 4096}},
		{"1kB/s burst 1000", 1000, []int{7, 64, 4096}},
		{"1kB/s burst 20", 1000, []int{3, 4096}},
		{"1kB/s warmup 500ms", 1000, []int{10, 4096}},
		{"20MB/s smooth", 20e6, []int{4 << 10, 32 << 10, 4 << 20}},
		{"20MB/s burst 64KiB", 20e6, []int{16 << 10, 1 << 20}},
	} {
		bothWays(t, fmt.Sprint(c.limit, c.calls), func(t *testing.T, move mover) {
			l := limiter(t, c.limit)
			wantEvenShares(t, together(t, move, 21*time.Second, c.calls, func() pace.Acquirer { return l }), time.Second, 20*c.perSecond)
		})
	}
}

func TestEachStreamHasItsCapUnderTheTotal(t *testing.T) {
	for streams, perSecond := range map[int]int{1: 5e6, 3: 15e6, 8: 20e6} {
		bothWays(t, fmt.Sprint(streams), func(t *testing.T, move mover) {
			total := limiter(t, "20MB/s smooth burst 0")
			calls := slices.Repeat([]int{32 << 10, 1 << 20}, 4)[:streams]
			traces := together(t, move, 21*time.Second, calls, func() pace.Acquirer { return pace.Chain(limiter(t, "5MB/s smooth"), total) })
			wantEvenShares(t, traces, time.Second, 20*perSecond)
		})
	}
}

func TestLoneStreamAsksOnceForWhatItMoves(t *testing.T) {
	for _, text := range []string{"1kB/s smooth", "1kB/s burst 100"} {
		for _, call := range []int{10, 101, 4096} {
			bothWays(t, fmt.Sprint(text, call), func(t *testing.T, move mover) {
				l, tr := limiter(t, text), newTrace()
				var asked []int
				noted := acquirerFunc(func(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
					asked = append(asked, n)
					return l.AcquireWithin(ctx, n, maxWait)
				})
				if _, err := move(t.Context(), tr, io.LimitReader(endless{}, 1005), noted, make([]byte, call)); err != nil {
					t.Fatal(err)
				}
				moved := []int{0}
				for _, p := range tr.pieces {
					moved = append(moved, p.size)
				}
				if !slices.Equal(asked, moved) {
					t.Errorf("asked for %v, moved %v", asked, moved)
				}
			})
		}
	}
}

func TestStreamThatIsLeftAloneGoesBackToWholePieces(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		l := limiter(t, "1000/s")
		_ = l.Pause(t.Context(), time.Second) // to a stream, this is a long line
		for _, p := range move.during(t, 8500*time.Millisecond, l, 4000).pieces {
			if p.at >= 7*time.Second && p.size != 100 {
				t.Fatalf("a piece of %d at %v", p.size, p.at)
			}
		}
	})
}

func TestCallsThatTakeTimeStillGetTheirShare(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		l, slow := limiter(t, "1kB/s smooth"), newTrace()
		ctx, cancel := context.WithTimeout(t.Context(), 21*time.Second)
		defer cancel()
		var stream sync.WaitGroup
		stream.Go(func() {
			_, _ = move(ctx, writerFunc(func(p []byte) (int, error) {
				time.Sleep(200 * time.Microsecond)
				return slow.Write(p)
			}), endless{}, l, make([]byte, 10))
		})
		fast := move.during(t, 21*time.Second, l, 4000)
		stream.Wait()
		wantEvenShares(t, []*trace{slow, fast}, time.Second, 20_000)
	})
}

func TestAFewQuickCallsTakeLittleAhead(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		l := limiter(t, "1MB/s smooth")
		c := gather(t, 2, 0, func() pace.Acquirer { return l })
		defer c.end()
		time.Sleep(time.Second)
		own := &ledger{Acquirer: l}
		w := paceio.NewWriter(t.Context(), io.Discard, own)
		for range 3 {
			_, _ = w.Write(make([]byte, 10))
		}
		if held := own.charged.Load(); held > 300 {
			t.Errorf("took %d permits for 30 bytes", held)
		}
		time.Sleep(10 * time.Millisecond)
		synctest.Wait()
		own.wantCharged(t, 30)
	})
}

func TestStreamsHoldNoPlace(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		l := pace.New(limit(t, "1kB/s smooth"), pace.MaxInFlight(1))
		held, err := l.Acquire(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Minute, held.Done)
		tr := newTrace()
		beneath := paceio.NewWriter(t.Context(), tr, l)
		if n, err := move(t.Context(), beneath, io.LimitReader(endless{}, 1000), pace.Chain(l), nil); n != 1000 || err != nil {
			t.Errorf("got %d, %v", n, err)
		}
		wantTime(t, "time", time.Since(tr.start), time.Minute, 62*time.Second)
		if status := l.Status(); status.InFlight != 0 {
			t.Errorf("afterwards: %+v", status)
		}
	})
}

func TestUnusedTurnIsGivenBack(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		l := &ledger{Acquirer: limiter(t, "1kB/s smooth")}
		var streams sync.WaitGroup
		for _, call := range []int{7, 13, 500} {
			streams.Go(func() {
				if _, err := move(t.Context(), io.Discard, io.LimitReader(endless{}, 1001), l, make([]byte, call)); err != nil {
					t.Error(err)
				}
			})
		}
		streams.Wait()
		time.Sleep(10 * time.Millisecond)
		synctest.Wait()
		l.wantCharged(t, 3003)
	})
}

func TestChattyStreamsLeaveTheRestToOthers(t *testing.T) {
	for _, text := range []string{"100kB/s smooth burst 0", "100kB/s burst 1000", "100kB/s smooth"} {
		bothWays(t, text, func(t *testing.T, move mover) {
			l := limiter(t, text)
			var chatted [20]int
			var chats sync.WaitGroup
			for i := range chatted {
				chats.Go(func() {
					w := paceio.NewWriter(t.Context(), io.Discard, l)
					for start := time.Now(); time.Since(start) < 10*time.Second; time.Sleep(time.Duration(i+1) * time.Millisecond) {
						n, _ := w.Write(make([]byte, 20))
						chatted[i] += n
					}
				})
			}
			total := move.during(t, 10*time.Second, l, 32<<10).total
			chats.Wait()
			for _, n := range chatted {
				total += n
			}
			if total < 970_000 || total > 1_020_000 {
				t.Errorf("all moved %d, want a million", total)
			}
		})
	}
}
