package paceio_test

import (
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

func TestTurnsShrinkInALongLine(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		l := limiter(t, "1MB/s smooth")
		traces := together(t, move, 2*time.Minute, slices.Repeat([]int{32 << 10}, 100), func() pace.Acquirer { return l })
		wantEvenShares(t, traces, 30*time.Second, 90e6)
		for _, tr := range traces {
			_, _, gap := tr.after(30 * time.Second)
			wantTime(t, "longest gap", gap, 0, 2*time.Second)
		}
	})
}

func TestRoundTripsDoNotLowerTheRate(t *testing.T) {
	bothWays(t, "", func(t *testing.T, move mover) {
		remote := &ledger{Acquirer: limiter(t, "100MB/s smooth"), roundTrip: time.Millisecond}
		tr := move.all(t, 500e6, remote)
		if calls := remote.calls.Load(); calls != int64(len(tr.pieces))+1 {
			t.Errorf("%d calls for %d pieces", calls, len(tr.pieces))
		}
		wantEvenShares(t, []*trace{move.during(t, 3*time.Second, remote, 4096)}, time.Second, 200e6)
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
