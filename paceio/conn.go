package paceio

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/pace/pace"
)

var errDatagrams = errors.New("paceio: cannot cut datagrams into pieces; acquire the length of each instead")

// NewConn returns c with its reads paced by read and its writes by write, as by
// a [Reader] and a [Writer], until ctx is done. It is safe for concurrent use,
// and concurrent writes do not interleave.
//
// Close and the deadlines end a wait for permits with [net.ErrClosed] and
// [os.ErrDeadlineExceeded], so use those of the result, not of c. A timeout loses
// no bytes. The result has CloseWrite, and with it CloseRead, where c has them.
//
// c must be a stream: on a datagram socket, Read and Write fail.
func NewConn(ctx context.Context, c net.Conn, read, write pace.Acquirer, opts ...Option) net.Conn {
	open, end := context.WithCancelCause(untilDone(ctx))
	paced := &conn{
		Conn: c, end: end,
		reader: NewReader(ctx, c, read, opts...), reading: newDirection(open, "read"),
		writer: NewWriter(ctx, c, write, opts...), writing: newDirection(open, "write"),
	}
	if carriesDatagrams(c.LocalAddr()) {
		end(errDatagrams)
	}
	// Proxies look for these methods to decide how to end a stream.
	switch c := c.(type) {
	case halfCloser:
		return struct {
			*conn
			halfCloser
		}{paced, c}
	case writeCloser:
		return struct {
			*conn
			writeCloser
		}{paced, c}
	}
	return paced
}

type writeCloser interface{ CloseWrite() error }

type halfCloser interface {
	writeCloser
	CloseRead() error
}

func carriesDatagrams(local net.Addr) bool {
	switch local := local.(type) {
	case *net.UDPAddr, *net.IPAddr:
		return true
	case *net.UnixAddr:
		return local != nil && (local.Net == "unixgram" || local.Net == "unixpacket")
	}
	return false
}

// conn embeds the interface, so no ReadFrom or WriteTo can bypass the limit.
type conn struct {
	net.Conn
	end              context.CancelCauseFunc
	reader           *Reader
	writer           *Writer
	reading, writing direction
}

type direction struct {
	op       string
	deadline *deadline
	// busy lets one call in at a time. What ends its wait ends those behind it.
	// A mutex would stop the clock of testing/synctest.
	busy chan struct{}
}

func newDirection(open context.Context, op string) direction {
	return direction{op: op, deadline: newDeadline(open), busy: make(chan struct{}, 1)}
}

func (c *conn) Read(p []byte) (int, error)  { return c.transfer(&c.reading, c.reader.read, p) }
func (c *conn) Write(p []byte) (int, error) { return c.transfer(&c.writing, c.writer.write, p) }

func (c *conn) transfer(d *direction, move func(context.Context, []byte) (int, error), p []byte) (int, error) {
	d.busy <- struct{}{}
	defer func() { <-d.busy }()
	for n := 0; ; {
		ctx := d.deadline.context()
		moved, err := move(ctx, p[n:])
		if n += moved; !errors.Is(err, context.Canceled) {
			return n, err
		}
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, os.ErrDeadlineExceeded) && d.deadline.context().Err() == nil:
			// The deadline was lifted before this call noticed it.
		case errors.Is(cause, os.ErrDeadlineExceeded), errors.Is(cause, net.ErrClosed), errors.Is(cause, errDatagrams):
			return n, c.failure(d.op, cause)
		default:
			return n, err
		}
	}
}

func (c *conn) failure(op string, cause error) error {
	err := &net.OpError{Op: op, Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
	if err.Source != nil {
		err.Net = err.Source.Network()
	}
	return err
}

func (c *conn) Close() error {
	c.end(net.ErrClosed)
	c.reading.deadline.set(time.Time{})
	c.writing.deadline.set(time.Time{})
	return c.Conn.Close()
}

func (c *conn) SetDeadline(t time.Time) error {
	c.reading.deadline.set(t)
	c.writing.deadline.set(t)
	return c.Conn.SetDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.reading.deadline.set(t)
	return c.Conn.SetReadDeadline(t)
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.writing.deadline.set(t)
	return c.Conn.SetWriteDeadline(t)
}
