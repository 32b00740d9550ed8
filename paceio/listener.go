package paceio

import (
	"context"
	"net"

	"github.com/pace/pace"
)

// NewListener returns l with every connection paced as by [NewConn], with the
// limiters that choose returns for it. Connections that are given the same
// limiter share it; [pace.Chain] puts a connection's own under a total.
//
// Accept calls choose, so it should be quick. Closing the listener leaves its
// connections open.
func NewListener(ctx context.Context, l net.Listener, choose func(net.Conn) (read, write pace.Acquirer), opts ...Option) net.Listener {
	return &listener{l, func(c net.Conn) net.Conn {
		read, write := choose(c)
		return NewConn(ctx, c, read, write, opts...)
	}}
}

type listener struct {
	net.Listener
	wrap func(net.Conn) net.Conn
}

func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.wrap(c), nil
}
