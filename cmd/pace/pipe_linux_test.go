package main

import (
	"bytes"
	"errors"
	"io"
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

func TestWritingToAFileAfterPipeHasEndedDoesNotChangeItsOutput(t *testing.T) {
	const unread = 1000
	for _, size := range []int{unread, 3*pipeBuffer + 1} {
		want := strings.Repeat("a", size)
		name := pipeFile(t, want)
		output, input, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer output.Close()
		process := paceProcess(t, "pipe", "-r", "1GB/s", name)
		process.Stdout = input
		if err := errors.Join(process.Start(), input.Close()); err != nil {
			t.Fatal(err)
		}
		got := make([]byte, size)
		_, err = io.ReadFull(output, got[:size-unread])
		file, openErr := os.OpenFile(name, os.O_WRONLY, 0)
		if err := errors.Join(err, openErr, process.Wait()); err != nil {
			t.Fatal(err)
		}
		_, writeErr := file.Write(bytes.Repeat([]byte("b"), size))
		_, err = io.ReadFull(output, got[size-unread:])
		if err := errors.Join(writeErr, file.Close(), err); err != nil || string(got) != want {
			t.Errorf("of %d bytes, %d changed; %v", size, bytes.Count(got, []byte("b")), err)
		}
	}
}
