package main

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func pipeNoise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func pipeFile(t *testing.T, data string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "in put")
	if err := os.WriteFile(name, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestPipeCopiesFilesAndStdinInOrderUnchanged(t *testing.T) {
	noise := string(pipeNoise(3 * pipeBuffer))
	names := []string{pipeFile(t, "\xef\xbb\xbfa\r\nno end"), pipeFile(t, ""), "-", pipeFile(t, noise)}
	want := "\xef\xbb\xbfa\r\nno end" + noise + noise
	for _, flags := range []string{"--rate 1GB/s", "--rate 50MB/s --burst 5000", "--rate unlimited", "--lines --rate 1M/s"} {
		args := append(strings.Fields("pipe "+flags), names...)
		if got := runPace(t, noise, args...); got != (outcome{stdout: want}) {
			t.Errorf("%s: %d bytes, code %d, %q", flags, len(got.stdout), got.code, got.stderr)
		}
		process := paceProcess(t, args...)
		process.Stdin = strings.NewReader(noise)
		if got, err := process.Output(); string(got) != want || err != nil {
			t.Errorf("%s, between pipes: %d bytes, %v", flags, len(got), err)
		}
	}
}

func TestPipeIsNoFasterThanItsRate(t *testing.T) {
	for _, flags := range []string{"--rate 100B/s", "--lines --rate 50/s", "--limit 10/100ms"} {
		start := time.Now()
		out, err := paceProcess(t, append(strings.Fields("pipe "+flags), pipeFile(t, strings.Repeat("x\n", 20)))...).Output()
		if took := time.Since(start); len(out) != 40 || err != nil || took < 300*time.Millisecond {
			t.Errorf("%s: %d bytes in %v, %v", flags, len(out), took, err)
		}
	}
}

func TestPipeChecksItsFilesBeforeItWrites(t *testing.T) {
	good := pipeFile(t, "data")
	for bad, want := range map[string]string{good + ".missing": "in put.missing", t.TempDir(): "is a directory"} {
		if got := runPace(t, "", "pipe", "--rate", "1MB/s", good, bad); got.code != 1 || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestPipeRejectsALimitWordedInTheOtherUnit(t *testing.T) {
	for flags, want := range map[string]string{
		"--rate=100lines/s":            "add --lines",
		"-l --rate=5kB/s":              "drop --lines",
		"-l --limit=9bytes/s,smooth":   "drop --lines",
		"-l --limit=9lines/s,BURST=20": "",
		"--rate=5kB/s":                 "",
	} {
		if got := runPace(t, "", strings.Fields("pipe "+flags)...); (got.code == 0) != (want == "") || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v; want a mention of %q", flags, got, want)
		}
	}
}

func TestPipeDoesNotFeedAFileToItself(t *testing.T) {
	name := pipeFile(t, "data")
	file, err := os.OpenFile(name, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, input := range []string{name, "-"} {
		var stderr strings.Builder
		if code := exitCode(execute(t.Context(), []string{"pipe", "-r", "1MB/s", input}, file, file, &stderr)); code != 1 || !strings.Contains(stderr.String(), "also the output") {
			t.Errorf("%s: code %d, %q", input, code, &stderr)
		}
	}
}

func TestPipeWritesWhatItReadBeforeAFailure(t *testing.T) {
	for _, lines := range []string{"--lines=false", "--lines"} {
		var stdout, stderr bytes.Buffer
		stdin := io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(errors.New("bad sector")))
		code := exitCode(execute(t.Context(), []string{"pipe", "-r", "1k/s", lines}, stdin, &stdout, &stderr))
		if code != 1 || stdout.String() != "a\nb" || stderr.String() != "pace: bad sector\n" {
			t.Errorf("%s: code %d, %q, %q", lines, code, &stdout, &stderr)
		}
	}
}

func TestPipeEndsQuietlyWhenItsReaderGoes(t *testing.T) {
	name := pipeFile(t, strings.Repeat("line\n", 1_000_000))
	for _, lines := range []string{"--lines=false", "--lines"} {
		var stderr strings.Builder
		process := paceProcess(t, "pipe", "-r", "1k/s", lines, name)
		process.Stderr = &stderr
		stdout, err := process.StdoutPipe()
		if err := errors.Join(err, process.Start()); err != nil {
			t.Fatal(err)
		}
		_, _ = stdout.Read(make([]byte, 1))
		stdout.Close()
		if err := process.Wait(); err != nil || stderr.Len() > 0 {
			t.Errorf("%s: %v, %q", lines, err, &stderr)
		}
	}
}

func TestPipeKnowsItsSizeOnlyForFiles(t *testing.T) {
	name := pipeFile(t, "0123456789")
	partlyRead, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer partlyRead.Close()
	_, _ = partlyRead.Read(make([]byte, 3))
	for stdin, want := range map[io.Reader]int64{partlyRead: 27, strings.NewReader(""): unknownSize} {
		if in, err := newPipeInput([]string{name, "-", name}, stdin, io.Discard); err != nil || in.size != want {
			t.Errorf("got %+v, %v; want size %d", in, err, want)
		}
	}
}

func TestPipeProgressShowsTheRecentRate(t *testing.T) {
	for _, c := range []struct {
		out   *pipeOutput
		chunk string
		every int // seconds
		want  string
	}{
		{&pipeOutput{size: unknownSize}, "12345", 1, "50 B  5 B/s"},
		{&pipeOutput{size: 1e6}, strings.Repeat("x", 5000), 1, "50.0 kB  5.00 kB/s  5% of 1.00 MB  3m10s left"},
		{&pipeOutput{size: 20}, "12345", 1, "50 B  5 B/s"},
		{&pipeOutput{size: 100, countsLines: true}, "line\n", 5, "2 lines  0.20 lines/s  10% of 100 B  1m30s left"},
		{&pipeOutput{size: 100}, "", 1, "0 B  0 B/s  0% of 100 B"},
	} {
		c.out.dst = io.Discard
		var got string
		for second := 1; second <= 10; second++ {
			if second%c.every == 0 {
				_, _ = io.WriteString(c.out, c.chunk)
			}
			got = c.out.describe(time.Duration(second) * time.Second)
		}
		if got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
