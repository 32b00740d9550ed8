package paceio_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

// everyKind gives a megabyte a second.
var everyKind = []string{
	"1MB/s smooth", "1MB/s warmup 2s", "1MB/s burst 1MB", "1MB/s burst 16KiB", "1M/s", "100k/100ms", "1MB/s smooth, 1000M/h",
	"1MB/s burst 1MB, 5000 calls/s smooth",
}

// A crowd is many streams that move all they can.
type crowd struct {
	ctx     context.Context
	cancel  context.CancelFunc
	streams sync.WaitGroup
	traces  []*trace
}

// gather starts streams the given time apart. Of each three, one is a Writer, one
// a Reader and one a connection.
func gather(t *testing.T, streams int, apart time.Duration, choose func() pace.Acquirer) *crowd {
	c, readOnly := &crowd{}, make([]byte, 32<<10)
	c.ctx, c.cancel = context.WithCancel(t.Context())
	for i := range streams {
		tr, l, buf := newTrace(), choose(), readOnly
		c.traces = append(c.traces, tr)
		var dst io.Writer = writerFunc(func(p []byte) (int, error) {
			if err := c.ctx.Err(); err != nil {
				return 0, err
			}
			return tr.Write(p)
		})
		var src io.Reader = endless{}
		switch i % 3 {
		case 0:
			dst = paceio.NewWriter(c.ctx, dst, l)
		case 1:
			src, buf = paceio.NewReader(c.ctx, src, l), make([]byte, 32<<10)
		case 2:
			dst = paceio.NewConn(c.ctx, sinkConn{dst: dst}, nil, l)
		}
		c.streams.Go(func() {
			if _, err := io.CopyBuffer(struct{ io.Writer }{dst}, src, buf); c.ctx.Err() == nil {
				t.Errorf("a stream ended with %v", err)
			}
		})
		time.Sleep(apart)
	}
	return c
}

// end stops the streams, and returns the longest that any was silent.
func (c *crowd) end() (silence time.Duration) {
	c.cancel()
	c.streams.Wait()
	for _, tr := range c.traces {
		_, _ = tr.Write(nil) // the last silence counts too
		_, _, gap := tr.after(0)
		silence = max(silence, gap)
	}
	return silence
}

type sinkConn struct {
	net.Conn
	dst io.Writer
}

func (c sinkConn) Write(p []byte) (int, error) { return c.dst.Write(p) }
func (sinkConn) LocalAddr() net.Addr           { return nil }

// everyWay runs a test on each kind of limit, alone and behind a cap for each stream.
func everyWay(t *testing.T, name string, test func(t *testing.T, choose func() pace.Acquirer)) {
	for i, text := range everyKind {
		for _, own := range []string{"", []string{"500kB/s smooth", "500kB/s burst 50kB"}[i%2]} {
			bubble(t, fmt.Sprint(name, ",", text, ",", own), func(t *testing.T) {
				total := limiter(t, text)
				test(t, func() pace.Acquirer {
					if own == "" {
						return total
					}
					return pace.Chain(limiter(t, own), total)
				})
			})
		}
	}
}

func TestNoStreamOfACrowdIsSilentForLong(t *testing.T) {
	for _, apart := range []time.Duration{0, 5 * time.Millisecond} {
		everyWay(t, apart.String(), func(t *testing.T, choose func() pace.Acquirer) {
			c := gather(t, 1000, apart, choose)
			time.Sleep(4 * time.Second)
			wantTime(t, "longest silence", c.end(), 0, 3*time.Second)
		})
	}
}

func TestNewcomerShakesHandsInACrowd(t *testing.T) {
	config := tlsConfig()
	everyWay(t, "", func(t *testing.T, choose func() pace.Acquirer) {
		c := gather(t, 1000, 0, choose)
		defer c.end()
		time.Sleep(4 * time.Second)
		near, far := net.Pipe()
		defer near.Close()
		go func() { _, _ = io.Copy(io.Discard, tls.Client(far, config)) }()
		start, l := time.Now(), choose()
		if err := tls.Server(paceio.NewConn(t.Context(), near, l, l), config).Handshake(); err != nil {
			t.Error(err)
		}
		// The aim is 10 s, over a network.
		wantTime(t, "handshake", time.Since(start), 0, 6*time.Second)
	})
}

func TestCrowdOfTenThousand(t *testing.T) {
	for _, text := range []string{"1MB/s smooth", "1MB/s burst 1MB", "1M/s"} {
		bubble(t, text, func(t *testing.T) {
			l := limiter(t, text)
			c := gather(t, 10_000, 0, func() pace.Acquirer { return l })
			time.Sleep(4 * time.Second)
			wantTime(t, "longest silence", c.end(), 0, 3*time.Second)
		})
	}
}

func TestCrowdUnderAFairOrMaxInFlight(t *testing.T) {
	for _, keys := range []int{0, 1, 10, 1000} {
		bubble(t, fmt.Sprint(keys, " keys"), func(t *testing.T) {
			l, streams := pace.New(limit(t, "1MB/s smooth"), pace.MaxInFlight(3)), 0
			fair := pace.NewFair(l)
			c := gather(t, 1000, 0, func() pace.Acquirer {
				if streams++; keys == 0 {
					return l
				}
				return fair.For(fmt.Sprint(streams % keys))
			})
			time.Sleep(8 * time.Second)
			wantTime(t, "longest silence", c.end(), 0, 3*time.Second)
		})
	}
}

func TestCrowdSharesEvenlyInFewCalls(t *testing.T) {
	for _, text := range []string{"1MB/s smooth", "1MB/s burst 1MB"} {
		bubble(t, text, func(t *testing.T) {
			l := &ledger{Acquirer: limiter(t, text)}
			c := gather(t, 200, 0, func() pace.Acquirer { return l })
			time.Sleep(30 * time.Second)
			wantTime(t, "longest silence", c.end(), 0, 1500*time.Millisecond)
			wantEvenShares(t, c.traces, 10*time.Second, 20e6)
			if calls := l.calls.Load(); calls > 200*30*4 {
				t.Errorf("%d calls, want at most four a second from each stream", calls)
			}
		})
	}
}

func TestCrowdSharesAWindow(t *testing.T) {
	for _, streams := range []int{2, 100} {
		bubble(t, fmt.Sprint(streams), func(t *testing.T) {
			l := limiter(t, "1M/s")
			c := gather(t, streams, 0, func() pace.Acquirer { return l })
			time.Sleep(62*time.Second + time.Millisecond)
			c.end()
			for i, tr := range c.traces {
				if got, _, _ := tr.after(2 * time.Second); got < 60e6/streams/2 {
					t.Errorf("stream %d moved %d, want about %d", i, got, 60e6/streams)
				}
			}
		})
	}
}

func TestSteadyCrowdIsNeverRefused(t *testing.T) {
	for _, text := range []string{"1MB/s smooth", "1MB/s burst 16KiB", "1M/s"} {
		bubble(t, text, func(t *testing.T) {
			l := limiter(t, text)
			var calls, refusals atomic.Int64
			counted := acquirerFunc(func(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
				calls.Add(1)
				grant, err := l.AcquireWithin(ctx, n, maxWait)
				if errors.Is(err, pace.ErrRefused) {
					refusals.Add(1)
				}
				return grant, err
			})
			c := gather(t, 200, 0, func() pace.Acquirer { return counted })
			defer c.end()
			time.Sleep(10 * time.Second)
			if refusals.Load() > 200 && text != "1M/s" {
				t.Errorf("%d refusals as the line formed, want at most one each", refusals.Load())
			}
			calls.Store(0)
			refusals.Store(0)
			time.Sleep(10 * time.Second)
			if refusals.Load() > 0 || calls.Load() > 200*10*4 {
				t.Errorf("%d refusals in %d calls", refusals.Load(), calls.Load())
			}
		})
	}
}

func TestShortLineFollowsAFarLowerLimit(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		l := limiter(t, "1MB/s burst 100kB")
		c := gather(t, 3, 0, func() pace.Acquirer { return l })
		time.Sleep(time.Second)
		setLimit(t, l, "5kB/s burst 1MB")
		time.Sleep(5 * time.Second)
		wantTime(t, "longest silence", c.end(), 0, 3*time.Second)
	})
}

func TestCrowdSharesACalendar(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		l := limiter(t, "6M/calendar minute")
		c := gather(t, 100, 0, func() pace.Acquirer { return l })
		time.Sleep(10*time.Minute + time.Second)
		wantTime(t, "longest silence", c.end(), 0, 2*time.Minute)
		for i, tr := range c.traces {
			if got, _, _ := tr.after(time.Second); got < 300_000 {
				t.Errorf("stream %d moved %d, want about 600000", i, got)
			}
		}
	})
}

// Each Reader has learnt its piece while nobody waited.
func TestCrowdThatWakesTogetherDoesNotStall(t *testing.T) {
	everyWay(t, "", func(t *testing.T, choose func() pace.Acquirer) {
		src, feed := io.Pipe()
		var readers sync.WaitGroup
		for range 300 {
			readers.Go(func() { _, _ = paceio.NewReader(t.Context(), src, choose()).Read(make([]byte, 32<<10)) })
		}
		synctest.Wait()
		start := time.Now()
		go func() { _, _ = io.Copy(feed, endless{}) }()
		readers.Wait()
		feed.Close()
		wantTime(t, "time", time.Since(start), 0, 3*time.Second)
	})
}

func TestLineForCallsDoesNotShrinkTurns(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		l := limiter(t, "10kB/s smooth, 2 calls/s smooth")
		c := gather(t, 6, 0, func() pace.Acquirer { return l })
		time.Sleep(40 * time.Second)
		c.end()
		for _, tr := range c.traces {
			if last := tr.pieces[len(tr.pieces)-2]; last.size != 1000 && last.size != 32<<10%1000 {
				t.Errorf("a turn of %d", last.size)
			}
		}
	})
}

func TestCrowdFollowsALowerLimit(t *testing.T) {
	for _, kind := range []string{"smooth", "burst 1MB"} {
		bubble(t, kind, func(t *testing.T) {
			l := limiter(t, "200MB/s "+kind)
			c := gather(t, 1000, 0, func() pace.Acquirer { return l })
			time.Sleep(time.Second)
			setLimit(t, l, "1MB/s "+kind)
			time.Sleep(5 * time.Second)
			wantTime(t, "longest silence", c.end(), 0, 3*time.Second)
		})
	}
}

// tlsConfig serves both ends of a connection to example.com. The certificate is
// padded to the 3 kB of a usual chain.
func tlsConfig() *tls.Config {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		DNSNames: []string{"example.com"}, NotAfter: time.Now().Add(time.Hour),
		ExtraExtensions: []pkix.Extension{{Id: []int{2, 999, 1}, Value: make([]byte, 2700)}},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		panic(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	config := &tls.Config{
		ServerName: "example.com", RootCAs: x509.NewCertPool(),
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
	}
	config.RootCAs.AddCert(leaf)
	return config
}
