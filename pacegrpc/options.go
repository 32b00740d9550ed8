package pacegrpc

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// An Option changes an interceptor. It applies to all four unless it says otherwise,
// and an interceptor panics on one that does not apply to it.
type Option func(*gate)

// only returns an option for some kinds of interceptor.
func only(kinds kind, complaint string, set Option) Option {
	return func(g *gate) {
		if g.kind&kinds == 0 {
			panic(errors.New("pacegrpc: " + complaint))
		}
		set(g)
	}
}

// Cost sets how many permits a call takes; the default is 1. message is the
// request of a unary call, nil for the opening of a stream, and under
// [PerMessage] each message in turn. A negative cost ends the call with INTERNAL.
// On a client, [pace.WithEstimate] takes its place for a call, but not for a message.
func Cost(permits func(ctx context.Context, method string, message any) int) Option {
	return func(g *gate) { g.cost = permits }
}

// MaxWait sets how long a call or message may wait for its permits; one that
// needs longer is refused at once. By default a server lets no call wait, while
// a client's calls, and messages on either side, wait as long as the call's
// deadline allows.
func MaxWait(d time.Duration) Option {
	return func(g *gate) { g.maxWait, g.maxMessageWait = d, d }
}

// OnRefused passes each error that the interceptor is about to end a call with
// through answer, to log it or to return another. If answer returns nil, err
// stands. A server sends its pushback trailer either way.
func OnRefused(answer func(ctx context.Context, method string, err error) error) Option {
	return func(g *gate) { g.onRefused = answer }
}

// DryRun lets everything through at once, and calls report with the error of
// each call or message that could not have passed without waiting. It panics if
// report is nil.
func DryRun(report func(ctx context.Context, method string, err error)) Option {
	if report == nil {
		panic(errors.New("pacegrpc: DryRun needs a function to report to"))
	}
	return func(g *gate) { g.dryRun = report }
}

// MaxPause bounds the pause that one answer from a server can impose on a
// client, and is for clients only. The default is 5 minutes, and 0 never pauses.
// It panics if d is negative.
func MaxPause(d time.Duration) Option {
	if d < 0 {
		panic(fmt.Errorf("pacegrpc: MaxPause must be 0 or more, not %v", d))
	}
	return only(clients, "MaxPause applies only to client interceptors", func(g *gate) { g.maxPause = d })
}

// PassGrant lets a handler find its call's grant with [pace.GrantFrom], to settle a
// cost that is known only afterwards. It is for servers only, and not with [PerMessage].
func PassGrant() Option {
	return only(servers, "PassGrant applies only to server interceptors", func(g *gate) { g.passGrant = true })
}

// Messages is a set of the directions of a stream.
type Messages uint8

// The directions of a stream, which mean the same on a server and on a client.
const (
	Requests  Messages = 1 << iota // from the client to the server
	Responses                      // from the server to the client
)

// PerMessage makes a stream interceptor charge for each of the given messages
// rather than for opening the stream. A message that is refused ends its stream.
// Under [pace.MaxInFlight] a message needs a free place and holds none. It is for
// stream interceptors only, and panics unless which is Requests, Responses or both.
func PerMessage(which Messages) Option {
	if which == 0 || which > Requests|Responses {
		panic(fmt.Errorf("pacegrpc: PerMessage needs Requests, Responses or both, not %d", which))
	}
	return only(streams, "PerMessage applies only to stream interceptors", func(g *gate) { g.metered = which })
}
