package paceio_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/nettest"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

// tcpPair returns the two ends of a connection; a paced listener accepts the second.
func tcpPair(ctx context.Context, read, write pace.Acquirer) (client, server net.Conn, err error) {
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	l := paceio.NewListener(ctx, plain, func(net.Conn) (_, _ pace.Acquirer) { return read, write })
	defer l.Close()
	if client, err = net.Dial("tcp", l.Addr().String()); err != nil {
		return nil, nil, err
	}
	server, err = l.Accept()
	return client, server, err
}

func TestConnConformance(t *testing.T) {
	for _, text := range []string{"8MB/s smooth", "8MB/s burst 20kB"} {
		t.Run("TCP/"+text, func(t *testing.T) {
			t.Parallel()
			nettest.TestConn(t, func() (_, _ net.Conn, stop func(), _ error) {
				client, server, err := tcpPair(t.Context(), limiter(t, text), limiter(t, text))
				return server, client, func() { client.Close(); server.Close() }, err
			})
		})
		t.Run("Pipe/"+text, func(t *testing.T) {
			t.Parallel()
			nettest.TestConn(t, func() (a, b net.Conn, stop func(), _ error) {
				a, b = net.Pipe()
				a, b = paceio.NewConn(t.Context(), a, limiter(t, text), limiter(t, text)), paceio.NewConn(t.Context(), b, limiter(t, text), nil)
				return a, b, func() { a.Close(); b.Close() }, nil
			})
		})
	}
}

// pipe returns a paced connection and its plain peer.
func pipe(t *testing.T, read, write pace.Acquirer) (paced, peer net.Conn) {
	paced, peer = net.Pipe()
	paced = paceio.NewConn(t.Context(), paced, read, write)
	t.Cleanup(func() { paced.Close(); peer.Close() })
	return paced, peer
}

func TestWaitEndsWithTheUsualError(t *testing.T) {
	deadlineIn := func(d time.Duration) func(net.Conn) error {
		return func(c net.Conn) error { return c.SetDeadline(time.Now().Add(d)) }
	}
	for _, c := range []struct {
		name        string
		afterSecond func(net.Conn) error
		want        error
		at          time.Duration
	}{
		{"first deadline", func(net.Conn) error { return nil }, os.ErrDeadlineExceeded, time.Minute},
		{"nearer deadline", deadlineIn(time.Second), os.ErrDeadlineExceeded, 2 * time.Second},
		{"later deadline", deadlineIn(time.Minute), os.ErrDeadlineExceeded, 61 * time.Second},
		{"past deadline", deadlineIn(-time.Hour), os.ErrDeadlineExceeded, time.Second},
		{"no deadline", func(c net.Conn) error { return c.SetDeadline(time.Time{}) }, nil, time.Hour},
		{"Close", net.Conn.Close, net.ErrClosed, time.Second},
	} {
		for op, call := range map[string]func(net.Conn, []byte) (int, error){"read": net.Conn.Read, "write": net.Conn.Write} {
			bubble(t, c.name+"/"+op, func(t *testing.T) {
				l := &ledger{Acquirer: limiter(t, "1/h burst 1")}
				conn, peer := pipe(t, l, l)
				go func() { _, _ = io.Copy(io.Discard, peer) }()
				go func() { _, _ = io.Copy(peer, endless{}) }()
				moved, _ := call(conn, make([]byte, 1))
				start := time.Now()
				_ = conn.SetDeadline(start.Add(time.Minute))
				time.AfterFunc(time.Second, func() { _ = c.afterSecond(conn) })
				n, err := call(conn, make([]byte, 1))
				if !errors.Is(err, c.want) || time.Since(start) != c.at {
					t.Errorf("%v after %v", err, time.Since(start))
				}
				if failure, ok := err.(*net.OpError); c.want != nil && (n != 0 || !ok || failure.Op != op || failure.Timeout() != os.IsTimeout(c.want)) { //nolint:errorlint // as callers do
					t.Errorf("got %d, %#v", n, err)
				}
				l.wantCharged(t, moved+n)
			})
		}
	}
}

func TestTimeoutsNeitherLoseBytesNorBeatTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, start := noise(5000), time.Now()
		conn, peer := pipe(t, limiter(t, "1kB/s burst 100"), nil)
		go func() { _, _ = peer.Write(data); peer.Close() }()
		var got bytes.Buffer
		for err := os.ErrDeadlineExceeded; os.IsTimeout(err); {
			_ = conn.SetReadDeadline(time.Now().Add(7 * time.Millisecond))
			_, err = got.ReadFrom(conn)
		}
		if !bytes.Equal(got.Bytes(), data) {
			t.Errorf("got %d bytes of %d", got.Len(), len(data))
		}
		wantTime(t, "time", time.Since(start), 4900*time.Millisecond, 4900*time.Millisecond)
	})
}

func TestContextEndsTheWaitOfAConn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		conn, peer := net.Pipe()
		conn = paceio.NewConn(ctx, conn, nil, limiter(t, "1/h"))
		defer conn.Close()
		go func() { _, _ = io.Copy(io.Discard, peer) }()
		if n, err := conn.Write([]byte("ab")); n != 1 || !errors.Is(err, context.Canceled) {
			t.Errorf("got %d, %v", n, err)
		}
	})
}

func TestDirectionsAreLimitedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := pipe(t, limiter(t, "1kB/s smooth"), limiter(t, "5kB/s smooth"))
		go func() { _, _ = io.Copy(io.Discard, peer) }()
		go func() { _, _ = io.Copy(peer, endless{}) }()
		_ = conn.SetDeadline(time.Now().Add(9950 * time.Millisecond))
		wrote := make(chan int)
		go func() { n, _ := conn.Write(make([]byte, 1<<20)); wrote <- n }()
		read, _ := io.Copy(io.Discard, conn)
		if wrote := <-wrote; read < 9900 || read > 10_100 || wrote != 50_000 {
			t.Errorf("read %d, wrote %d", read, wrote)
		}
	})
}

func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := pipe(t, nil, limiter(t, "1kB/s smooth"))
		var writers sync.WaitGroup
		for i := range byte(4) {
			writers.Go(func() { _, _ = conn.Write(bytes.Repeat([]byte{i}, 500)) })
		}
		for range 4 {
			got := make([]byte, 500)
			if _, err := io.ReadFull(peer, got); err != nil || bytes.Count(got, got[:1]) != 500 {
				t.Errorf("got %v, %v", got, err)
			}
		}
		writers.Wait()
	})
}

func TestTCPKeepsHalfCloseButNoWayAroundTheLimit(t *testing.T) {
	in, out := &ledger{Acquirer: pace.Chain()}, &ledger{Acquirer: pace.Chain()}
	client, server, err := tcpPair(t.Context(), in, out)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	defer server.Close()
	if _, err := io.Copy(server, io.LimitReader(endless{}, 5)); err != nil {
		t.Fatal(err)
	}
	if err := server.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if n, err := io.Copy(client, client); n != 5 || err != nil {
		t.Fatalf("echoed %d, %v", n, err)
	}
	client.Close()
	if n, err := io.Copy(io.Discard, server); n != 5 || err != nil {
		t.Errorf("read %d, %v", n, err)
	}
	if in.charged.Load() < 5 || out.charged.Load() < 5 {
		t.Errorf("charged %d in and %d out", in.charged.Load(), out.charged.Load())
	}
}

type writeClosable struct{ net.Conn }

func (writeClosable) CloseWrite() error { return errBroken }

func TestHalfCloseIsOfferedOnlyWhereItWorks(t *testing.T) {
	plain, peer := pipe(t, nil, nil)
	if _, has := plain.(interface{ CloseWrite() error }); has {
		t.Error("a pipe has CloseWrite")
	}
	likeTLS := paceio.NewConn(t.Context(), writeClosable{peer}, nil, nil)
	if _, has := likeTLS.(interface{ CloseRead() error }); has {
		t.Error("it has CloseRead")
	}
	if err := likeTLS.(interface{ CloseWrite() error }).CloseWrite(); !errors.Is(err, errBroken) {
		t.Errorf("CloseWrite: %v", err)
	}
}

func TestDatagramsAreRefusedRatherThanCut(t *testing.T) {
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	conn := paceio.NewConn(t.Context(), socket, nil, nil)
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "datagrams") {
		t.Errorf("got %v", err)
	}
}
