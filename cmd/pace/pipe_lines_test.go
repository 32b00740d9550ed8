package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// lineLog notes when each write came, and how many lines it ended.
type lineLog struct {
	pace.Acquirer
	start          time.Time
	writes         []string
	text           bytes.Buffer
	calls, charged int
}

func (l *lineLog) Write(p []byte) (int, error) {
	l.writes = append(l.writes, fmt.Sprintf("%v:%d", time.Since(l.start), countLines(p)))
	return l.text.Write(p)
}

func (l *lineLog) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	grant, err := l.Acquirer.AcquireWithin(ctx, n, maxWait)
	if l.calls++; err == nil {
		l.charged += n
	}
	return grant, err
}

func logLines(t *testing.T, limitText string, src io.Reader) *lineLog {
	t.Helper()
	limit, err := pace.ParseLimit(limitText)
	if err != nil {
		t.Fatal(err)
	}
	log := &lineLog{Acquirer: pace.New(limit), start: time.Now()}
	if err := copyLines(t.Context(), log, src, log, limit); err != nil {
		t.Fatal(err)
	}
	return log
}

func TestEachLineGoesWhenItIsDue(t *testing.T) {
	for limit, want := range map[string]string{
		"100/s smooth":             "0s:1 10ms:1 20ms:1 30ms:1 40ms:1 50ms:1",
		"1/s burst 4":              "0s:1 0s:3 1s:1 2s:1",
		"3/min":                    "0s:1 0s:2 1m0s:1 1m0s:2",
		"1M/s burst 9, 1M calls/s": "0s:1 0s:1 0s:1 0s:1 0s:1 0s:1",
		"3 calls/min":              "0s:1 0s:1 0s:1 1m0s:1 1m0s:1 1m0s:1",
		"1M/s burst 2":             "0s:1 1µs:2 3µs:2 4µs:1",
		"2/s warmup 4s":            "0s:1 1.375s:1 2.5s:1 3.375s:1 4s:1 4.5s:1",
		"unlimited":                "0s:1 0s:5",
		"5/s smooth burst 0, 4/h":  "0s:1 200ms:1 400ms:1 600ms:1 1h0m0s:1 1h0m0.2s:1",
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := strings.Join(logLines(t, limit, strings.NewReader("a\n\nc\r\nd\ne\nf\n")).writes, " "); got != want {
				t.Errorf("%s: got %s, want %s", limit, got, want)
			}
		})
	}
}

func TestLineDoesNotWaitForTheNextAndIsPacedByItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src, feed := io.Pipe()
		go func() {
			_, _ = io.WriteString(feed, "a\nb")
			time.Sleep(time.Minute)
			_, _ = io.WriteString(feed, "\nc\n")
			feed.Close()
		}()
		if got := strings.Join(logLines(t, "1/s", src).writes, " "); got != "0s:1 1m0s:1 1m1s:1" {
			t.Errorf("got %s", got)
		}
	})
}

func TestFastLinesShareCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := logLines(t, "1M/s smooth", strings.NewReader(strings.Repeat("line\n", 1_000_000)))
		if took := time.Since(log.start); log.charged != 1_000_000 || log.calls > 1100 || (took-time.Second).Abs() > time.Millisecond {
			t.Errorf("charged %d in %d calls and %v", log.charged, log.calls, took)
		}
	})
}

func TestBurstOfLinesGoesInBlocks(t *testing.T) {
	log := logLines(t, "10M/h", strings.NewReader(strings.Repeat("line\n", 1_000_000)))
	if log.charged != 1_000_000 || len(log.writes) > 10 {
		t.Errorf("charged %d in %d writes", log.charged, len(log.writes))
	}
}

func TestLinesThatAnotherProcessTookAreWaitedForSingly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := pace.New(pace.Bucket(pace.PerSecond(1), 4))
		log := &lineLog{Acquirer: limiter, start: time.Now()}
		lines := linePacer{limiter: log, clump: 1}
		for _, block := range []string{"a\n", "b\nc\nd\n"} {
			if err := lines.write(t.Context(), log, []byte(block)); err != nil {
				t.Fatal(err)
			}
			limiter.TryAcquire(2)
		}
		if got := strings.Join(log.writes, " "); got != "0s:1 0s:1 1s:1 2s:1" {
			t.Errorf("got %s", got)
		}
	})
}

func TestOnlyFastLinesClump(t *testing.T) {
	for text, want := range map[string]int{
		"49k/s smooth": 1, "50k/s smooth": 50, "1005/s": 1, "1M/s": 1000, "unlimited": pipeBuffer,
		"1M/s smooth, 100M/h": 1000, "1M/s burst 100, 1000/s burst 1M": 1,
	} {
		limit, err := pace.ParseLimit(text)
		if got := clumpOf(limit); err != nil || got != want {
			t.Errorf("%s: got %d, %v, want %d", text, got, err, want)
		}
	}
}

func TestOverlongLineIsOneLine(t *testing.T) {
	for _, size := range []int{pipeBuffer - 1, pipeBuffer, pipeBuffer + 1, 2*pipeBuffer - 1, 3 * pipeBuffer} {
		long := strings.Repeat("x", size)
		text := "a\n" + long + "\n" + long
		if log := logLines(t, "unlimited", strings.NewReader(text)); log.text.String() != text || log.charged != 3 {
			t.Errorf("%d: wrote %d bytes, charged %d", size, log.text.Len(), log.charged)
		}
	}
}

type unbrokenLine struct{}

func (unbrokenLine) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestOverlongLineDoesNotGrowMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := copyLines(t.Context(), io.Discard, io.LimitReader(unbrokenLine{}, 100*pipeBuffer), pace.Chain(), pace.Unlimited())
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 10*pipeBuffer {
		t.Errorf("allocated %d bytes, %v", used, err)
	}
}

func FuzzLinesAreUnchangedAndChargedOnce(f *testing.F) {
	f.Add("a\r\n\n\x00\xff\nb", uint16(2))
	f.Add(strings.Repeat("some text\n\n", 300), uint16(200))
	f.Fuzz(func(t *testing.T, text string, burst uint16) {
		synctest.Test(t, func(t *testing.T) {
			want := 0
			for range strings.Lines(text) {
				want++
			}
			for _, src := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
				if log := logLines(t, fmt.Sprintf("%d/s", int(burst)+1), src); log.text.String() != text || log.charged != want {
					t.Errorf("wrote %q, charged %d of %d", &log.text, log.charged, want)
				}
			}
		})
	})
}
