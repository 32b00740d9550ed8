//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pace/pace/internal/test/redistest"
)

func TestCtrlCKillsWaitAndFreesItsPlace(t *testing.T) {
	eachPlace(t, func(t *testing.T, with func(string) []string) {
		oneIsWaiting := func() bool {
			return strings.Contains(runPace(t, "", with("wait --rate 1/h -t0")...).stderr, "retry after 1h59m")
		}
		oneIsWaiting() // takes the first permit
		waiter := paceProcess(t, with("wait --rate 1/h")...)
		if err := waiter.Start(); err != nil {
			t.Fatal(err)
		}
		redistest.Eventually(t, "a place in line", oneIsWaiting)
		time.Sleep(300 * time.Millisecond) // it can give back only a place that it has heard of
		if err := waiter.Process.Signal(syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		err := waiter.Wait()
		if waiter.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGINT || oneIsWaiting() {
			t.Errorf("ended with %v; still in line: %v", err, oneIsWaiting())
		}
	})
}
