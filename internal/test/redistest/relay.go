package redistest

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Relay is an address that passes each new connection on to a server, as a load
// balancer or a long cable would.
type Relay struct {
	// Addr is its host and port.
	Addr   string
	target atomic.Pointer[Server]
}

// StartRelay returns a Relay that adds roundTrip to every exchange, and to connecting.
func StartRelay(t testing.TB, target *Server, roundTrip time.Duration) *Relay {
	t.Helper()
	r := &Relay{}
	r.target.Store(target)
	r.Addr = serve(t, func(client net.Conn) {
		time.Sleep(roundTrip)
		server, err := net.Dial("tcp", r.target.Load().Addr)
		if err != nil {
			return
		}
		defer server.Close()
		go func() {
			defer client.Close()
			_, _ = io.Copy(delayed{client, roundTrip}, server) // either end may hang up
		}()
		_, _ = io.Copy(server, client)
	})
	return r
}

// Redirect sends new connections to another server. Open ones stay as they are.
func (r *Relay) Redirect(target *Server) { r.target.Store(target) }

type delayed struct {
	io.Writer
	by time.Duration
}

func (d delayed) Write(p []byte) (int, error) {
	time.Sleep(d.by)
	return d.Writer.Write(p)
}

// serve handles the connections to a new address until the test ends.
func serve(t testing.TB, handle func(net.Conn)) (addr string) {
	listener := listen(t)
	var open sync.Map
	t.Cleanup(func() {
		listener.Close()
		for conn := range open.Range {
			conn.(net.Conn).Close()
		}
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			open.Store(conn, nil)
			go func() {
				defer open.Delete(conn)
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}
