package pacefile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace"
)

const takerVariable = "PACEFILE_TEST_TAKER"

func TestMain(m *testing.M) {
	if os.Getenv(takerVariable) != "" {
		fmt.Fprintln(os.Stderr, takeForever(os.Args[1], os.Args[2]))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// takeForever prints, for each grant, the uptime before and after its call.
func takeForever(path, text string) error {
	limit, err := pace.ParseLimit(text)
	if err != nil {
		return err
	}
	l, err := New(path, limit)
	for err == nil {
		before := readClock().Uptime
		if _, err = l.AcquireWithin(context.Background(), 1, forever); err == nil {
			_, err = fmt.Println(before, readClock().Uptime)
		}
	}
	return err
}

// span is the time within which a grant was made.
type span struct{ from, to time.Duration }

// killTakerAfter runs a process until it has had so many grants, and returns all that it had.
func killTakerAfter(t *testing.T, path, limit string, grants int) (spans []span) {
	self, _ := os.Executable()
	cmd := exec.CommandContext(t.Context(), self, path, limit)
	cmd.Env, cmd.Stderr = append(os.Environ(), takerVariable+"=1"), os.Stderr
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Error(err)
		return nil
	}
	for lines := bufio.NewReader(output); ; {
		var s span
		if _, err := fmt.Fscanln(lines, &s.from, &s.to); err != nil {
			break
		}
		if spans = append(spans, s); len(spans) == grants {
			err = cmd.Process.Kill()
		}
	}
	if ended := cmd.Wait(); err != nil || len(spans) < grants {
		t.Errorf("the process had %d grants: %v, %v", len(spans), ended, err)
	}
	return spans
}

// crowd runs eight lines of processes at once, each killed in mid-flight.
func crowd(t *testing.T, path, limit string, grantsEach int) []span {
	var spans [8][]span
	var lines sync.WaitGroup
	for i := range spans {
		lines.Go(func() {
			for range 2 {
				spans[i] = append(spans[i], killTakerAfter(t, path, limit, grantsEach)...)
			}
		})
	}
	lines.Wait()
	return slices.Concat(spans[:]...)
}

func TestRealProcessesNeverExceedTheLimit(t *testing.T) {
	if readClock().Boot == "" {
		t.Skipf("%s gives processes no common clock to check by", runtime.GOOS)
	}
	for limit, most := range map[string]func(time.Duration) int{
		"20/50ms":       func(d time.Duration) int { return 20 * int(d/(50*time.Millisecond)+1) },
		"500/s burst 5": func(d time.Duration) int { return 5 + int((d+10*time.Millisecond)/(2*time.Millisecond)) },
	} {
		spans := crowd(t, filepath.Join(t.TempDir(), "state"), limit, 15)
		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.to, b.to) })
		for _, first := range spans {
			within := 0
			for _, s := range spans {
				if s.from < first.from {
					continue
				}
				if within++; within > most(s.to-first.from) {
					t.Fatalf("%s: %d grants within %v", limit, within, s.to-first.from)
				}
			}
		}
	}
}

func TestKillingProcessesLosesNoCharge(t *testing.T) {
	const permits, processes = 1_000_000, 16
	path, limit := filepath.Join(t.TempDir(), "state"), strconv.Itoa(permits)+" calls/day" // which is never leased
	reported := len(crowd(t, path, limit, 60))
	grant, err := mustNew(t, path, limit).AcquireWithin(t.Context(), 0, 0)
	// Each process may have died between a grant and its report.
	if charged := permits - grant.Remaining; err != nil || charged < reported || charged > reported+processes {
		t.Errorf("%d were charged and %d reported: %v", charged, reported, err)
	}
}

func TestAStuckLockHoldsNobodyPastTheirBound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	l := mustNew(t, path, "1/h")
	stuck, err := new(locker).open(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := l.AcquireWithin(t.Context(), 1, 0); !errors.Is(err, pace.ErrRefused) || !errors.Is(err, errLocked) {
		t.Errorf("with no wait: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, cancel)
	if _, err := l.AcquireWithin(ctx, 1, forever); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
	release(stuck)
	if _, err := l.AcquireWithin(t.Context(), 1, time.Minute); err != nil {
		t.Errorf("once it is free: %v", err)
	}
}
