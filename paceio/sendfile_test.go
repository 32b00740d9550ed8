package paceio_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pace/pace/paceio"
)

// fileOf returns an open file that holds data.
func fileOf(t *testing.T, data []byte) *os.File {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

// sink counts the calls of its ReadFrom, and runs a hook before each.
type sink struct {
	io.Writer
	calls  int
	before func()
}

func (s *sink) ReadFrom(src io.Reader) (int64, error) {
	if s.calls++; s.before != nil {
		s.before()
	}
	return io.Copy(s.Writer, src)
}

func TestFileGoesToReadFromInPacedPieces(t *testing.T) {
	bubble(t, "from its offset", func(t *testing.T) {
		data := noise(3050)
		src, copied, tr := fileOf(t, data), fileOf(t, nil), newTrace()
		_, _ = src.Read(make([]byte, 50))
		dst, l := &sink{Writer: io.MultiWriter(copied, tr)}, &ledger{Acquirer: limiter(t, "1kB/s smooth")}
		n, err := io.Copy(paceio.NewWriter(t.Context(), dst, l), src)
		got, _ := os.ReadFile(copied.Name())
		if _, largest, _ := tr.after(-1); n != 3000 || err != nil || !bytes.Equal(got, data[50:]) || dst.calls != 30 || largest != 100 {
			t.Errorf("copied %d in %d calls of up to %d: %v", n, dst.calls, largest, err)
		}
		wantTime(t, "the copy", time.Since(tr.start), 2900*time.Millisecond, 2900*time.Millisecond)
		l.wantCharged(t, 3000)
	})
}

func TestFileThatChangesSizeIsChargedWhatMoved(t *testing.T) {
	for name, size := range map[string]int64{"shrinks": 250, "grows": 1234} {
		bubble(t, name, func(t *testing.T) {
			src, l := fileOf(t, noise(1000)), &ledger{Acquirer: limiter(t, "1kB/s smooth")}
			dst := &sink{Writer: io.Discard, before: func() { _ = src.Truncate(size) }}
			if n, err := io.Copy(paceio.NewWriter(t.Context(), dst, l), src); n != size || err != nil {
				t.Errorf("copied %d: %v", n, err)
			}
			l.wantCharged(t, int(size))
		})
	}
}

func TestFileStopsWithItsDestinationOrItsContext(t *testing.T) {
	full := errors.New("full")
	bubble(t, "destination", func(t *testing.T) {
		l := &ledger{Acquirer: limiter(t, "1kB/s smooth")}
		dst := &sink{Writer: writerFunc(func([]byte) (int, error) { return 7, full })}
		if n, err := io.Copy(paceio.NewWriter(t.Context(), dst, l), fileOf(t, noise(1000))); n != 7 || !errors.Is(err, full) {
			t.Errorf("copied %d: %v", n, err)
		}
		l.wantCharged(t, 7)
	})
	bubble(t, "context", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 250*time.Millisecond)
		defer cancel()
		w := paceio.NewWriter(ctx, fileOf(t, nil), limiter(t, "1kB/s smooth"))
		if n, err := io.Copy(w, fileOf(t, noise(1000))); n != 300 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("copied %d: %v", n, err)
		}
	})
}

func TestSourceThatCanBlockIsReadBeforeItIsPaidFor(t *testing.T) {
	src, feed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	_, _ = feed.WriteString("data")
	feed.Close()
	dst := &sink{Writer: io.Discard}
	if n, err := io.Copy(paceio.NewWriter(t.Context(), dst, nil), src); n != 4 || err != nil || dst.calls > 0 {
		t.Errorf("copied %d, with %d calls of ReadFrom: %v", n, dst.calls, err)
	}
}
