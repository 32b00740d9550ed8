package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
)

// nap is a task that sleeps for the time that its item gives. If the item ends
// in "!", its end is fatal.
type nap struct {
	text  string
	alive *atomic.Int64
}

var errFatalNap = errors.New("fatal nap")

func (nap) signal(os.Signal) {}

func (n nap) wait() (failed bool, fatal error) {
	defer n.alive.Add(-1)
	text, failed := strings.CutSuffix(n.text, "!")
	length, _ := time.ParseDuration(text)
	time.Sleep(length)
	if failed {
		return true, errFatalNap
	}
	return false, nil
}

// startTimes runs naps on a system with room for so many, and returns when each began.
func startTimes(t *testing.T, flags string, jobs int, room int64, input io.Reader) (starts []time.Duration, _ error) {
	t.Helper()
	cmd := &cobra.Command{}
	limiterFlags := addLimiterFlags(cmd, evenly)
	if err := cmd.ParseFlags(strings.Fields(flags)); err != nil {
		t.Fatal(err)
	}
	limiter, release, err := limiterFlags.open()
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	began := time.Now()
	var alive atomic.Int64
	err = newRunner(limiter, jobs, func(it item) (task, error) {
		if alive.Load() == room {
			return nil, errNoMoreProcesses
		}
		alive.Add(1)
		starts = append(starts, time.Since(began))
		return nap{it.text, &alive}, nil
	}).run(t.Context(), readItems(input, false))
	if alive.Load() != 0 {
		t.Errorf("returned with %d tasks running", alive.Load())
	}
	return starts, err
}

func TestStartsKeepToTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		flags       string
		jobs        int
		room        int64
		input, want string
	}{
		"slow tasks do not lower the rate": {"--rate 2/s", 9, 9, "1h 1h 1h", "[0s 500ms 1s]"},
		"a wait for a job banks nothing":   {"--rate 1/s", 3, 9, "10s 9s 8s 1h 1h 1h", "[0s 1s 2s 10s 11s 12s]"},
		"nor does it in a window":          {"--limit 2/5s", 2, 9, "1m 1m 0s 0s 0s", "[0s 0s 1m0s 1m0s 1m5s]"},
		"a burst goes at once":             {"--rate 1/s --burst 3", 9, 9, "1h 1h 1h 1h", "[0s 0s 0s 1s]"},
		"warm-up":                          {"--rate 2/s --warmup 4s", 9, 9, "0s 0s 0s", "[0s 1.375s 2.5s]"},
		"a rate and a limit":               {"--rate 1/s --limit 2/min", 9, 9, "0s 0s 0s 0s", "[0s 1s 1m0s 1m1s]"},
		"a crowded system loses no permit": {"--limit 3/h", 9, 2, "5s 9s 0s", "[0s 0s 5s]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			starts, err := startTimes(t, c.flags, c.jobs, c.room, strings.NewReader(strings.ReplaceAll(c.input, " ", "\n")))
			if got := fmt.Sprint(starts); got != c.want || err != nil {
				t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
			}
		})
	}
}

func TestSlowInputIsStreamedAndBanksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		input, feed := io.Pipe()
		go func() {
			defer feed.Close()
			fmt.Fprint(feed, "0\n")
			time.Sleep(time.Minute)
			fmt.Fprint(feed, "0\n0\n0\n")
		}()
		starts, err := startTimes(t, "--rate 1/s", 9, 9, input)
		if got := fmt.Sprint(starts); got != "[0s 1m0s 1m1s 1m2s]" || err != nil {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

func TestFatalEndStopsEveryKindOfWait(t *testing.T) {
	for name, c := range map[string]struct {
		flags, input string
		jobs         int
	}{
		"for input":    {"--rate 1/s", "1m\n5s!\n", 9},
		"for a job":    {"--rate 1/s", "1m\n5s!\n0s\n", 2},
		"for a permit": {"--limit 2/h", "1m\n5s!\n0s\n", 9},
	} {
		synctest.Test(t, func(t *testing.T) {
			silence, feed := io.Pipe()
			defer feed.Close()
			began := time.Now()
			starts, err := startTimes(t, c.flags, c.jobs, 9, io.MultiReader(strings.NewReader(c.input), silence))
			if len(starts) != 2 || !errors.Is(err, errFatalNap) || time.Since(began) != time.Minute {
				t.Errorf("%s: got %v, %v after %v", name, starts, err, time.Since(began))
			}
		})
	}
}

func TestNoRoomForEvenOneTaskIsAnError(t *testing.T) {
	if _, err := startTimes(t, "--rate 1/s", 9, 0, strings.NewReader("0s")); !errors.Is(err, errNoMoreProcesses) {
		t.Errorf("got %v", err)
	}
}
