package main

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestPipeReportsAFullDisk(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	for _, lines := range []string{"--lines=false", "--lines"} {
		var stderr strings.Builder
		code := exitCode(execute(t.Context(), []string{"pipe", "-r", "1k/s", lines, pipeFile(t, "data")}, nil, full, &stderr))
		if code != 1 || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%s: code %d, %q", lines, code, &stderr)
		}
	}
}

func TestPipeReadsFilesThatClaimToBeEmpty(t *testing.T) {
	want, err := os.ReadFile("/proc/version")
	if err != nil {
		t.Skip(err)
	}
	if got, err := paceProcess(t, "pipe", "-r", "1MB/s", "/proc/version").Output(); string(got) != string(want) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPipeStopsOnASignalWhileWaitingOrBlocked(t *testing.T) {
	for _, input := range []string{"x", "more than the limit allows"} {
		process := paceProcess(t, "pipe", "-r", "1/h")
		stdin, inErr := process.StdinPipe()
		stdout, outErr := process.StdoutPipe()
		if err := errors.Join(inErr, outErr, process.Start()); err != nil {
			t.Fatal(err)
		}
		_, _ = stdin.Write([]byte(input))
		_, _ = stdout.Read(make([]byte, 1))
		_ = process.Process.Signal(syscall.SIGTERM)
		if _ = process.Wait(); process.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
			t.Errorf("%q: %v", input, process.ProcessState)
		}
	}
}
