//go:build unix

package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/juju/ratelimit"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

// endless is a source that costs nothing.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

// BenchmarkStreamRate copies at a set rate on the real clock. Every contender
// stores 100 ms of the rate and starts empty. The calls are io.Copy's 32 KiB,
// but at most 300 ms of the rate, as juju lets each through whole.
func BenchmarkStreamRate(b *testing.B) {
	for _, perSecond := range []int{1e3, 1e6, 1e9} {
		ours := func() pace.Acquirer {
			return pace.New(pace.Smooth(pace.PerSecond(float64(perSecond))).WithBurst(perSecond / 10))
		}
		for _, c := range []struct {
			name string
			wrap func(io.Writer, io.Reader) (io.Writer, io.Reader)
		}{
			{"juju", func(dst io.Writer, src io.Reader) (io.Writer, io.Reader) {
				bucket := ratelimit.NewBucketWithRate(float64(perSecond), int64(perSecond/10))
				bucket.TakeAvailable(bucket.Capacity())
				return dst, ratelimit.Reader(src, bucket)
			}},
			{"pace-reader", func(dst io.Writer, src io.Reader) (io.Writer, io.Reader) {
				return dst, paceio.NewReader(context.Background(), src, ours())
			}},
			{"pace-writer", func(dst io.Writer, src io.Reader) (io.Writer, io.Reader) {
				return paceio.NewWriter(context.Background(), dst, ours()), src
			}},
		} {
			b.Run(fmt.Sprintf("bytes=%s/%s", rateName(perSecond), c.name), func(b *testing.B) {
				m, before := newMeter(b), cpuTime(b)
				dst, src := c.wrap(m, endless{})
				if _, err := io.CopyBuffer(struct{ io.Writer }{dst}, src, make([]byte, min(32<<10, perSecond/10*3))); !errors.Is(err, errEnough) {
					b.Fatal(err)
				}
				m.report(b, perSecond, cpuTime(b)-before)
			})
		}
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

type contender struct {
	name string
	dst  io.Writer
}

// unhindered returns dst bare, and under limits that never hold it back.
func unhindered(dst io.Writer) []contender {
	const vast = 1e15
	return []contender{
		{"floor", dst},
		{"juju", ratelimit.Writer(dst, ratelimit.NewBucketWithQuantum(time.Second, vast, vast))},
		{"pace-unlimited", paceio.NewWriter(context.Background(), dst, pace.New(pace.Unlimited()))},
		{"pace-bucket", paceio.NewWriter(context.Background(), dst, pace.New(pace.Bucket(pace.PerSecond(1e12), 1<<30)))},
	}
}

// BenchmarkStreamFile sends a file of 16 MiB down a loopback connection. The
// floor is a bare io.Copy, which uses sendfile.
func BenchmarkStreamFile(b *testing.B) {
	const size = 16 << 20
	src := must(os.Create(filepath.Join(b.TempDir(), "input")))
	defer src.Close()
	must(src.Write(bytes.Repeat([]byte{1}, size)))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near, far := must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
	defer near.Close()
	go func() {
		defer far.Close()
		_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{far}, make([]byte, 1<<20))
	}()
	for _, c := range unhindered(near) {
		b.Run("to=tcp/"+c.name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				must(src.Seek(0, io.SeekStart))
				must(io.Copy(c.dst, src))
			}
		})
	}
}

// overwriter writes to a file's start each time, so that it stays in the cache.
type overwriter struct{ file *os.File }

func (o overwriter) Write(p []byte) (int, error) { return o.file.WriteAt(p, 0) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// BenchmarkStreamOverhead copies 4 MiB under a limit that never holds it back.
// The floor is the same loop with no limiter, and with no WriteTo or ReadFrom
// to take its place.
func BenchmarkStreamOverhead(b *testing.B) {
	data := make([]byte, 4<<20)
	for i := range data {
		data[i] = byte(i)
	}
	null := must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	defer null.Close()
	file := must(os.Create(filepath.Join(b.TempDir(), "output")))
	defer file.Close()
	for _, work := range []struct {
		to   string
		dst  io.Writer
		call int
	}{{"discard", io.Discard, 32 << 10}, {"null", null, 32 << 10}, {"null", null, 512}, {"file", overwriter{file}, 32 << 10}} {
		for _, c := range unhindered(struct{ io.Writer }{work.dst}) {
			b.Run(fmt.Sprintf("to=%s,call=%d/%s", work.to, work.call, c.name), func(b *testing.B) {
				dst, buf := io.Writer(struct{ io.Writer }{c.dst}), make([]byte, work.call)
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					if _, err := io.CopyBuffer(dst, struct{ io.Reader }{bytes.NewReader(data)}, buf); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
