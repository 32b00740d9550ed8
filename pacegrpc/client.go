package pacegrpc

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/pace/pace"
)

// UnaryClientInterceptor makes each unary call wait for its permits. choose is
// given the full method name, as in "/package.Service/Method", and returns the
// call's limiter, or nil to exempt it. A call whose permits cannot come before
// its deadline fails at once with RESOURCE_EXHAUSTED, and is not sent.
//
// If a server answers RESOURCE_EXHAUSTED or UNAVAILABLE and says when to come
// back, the limiter is paused until then, up to [MaxPause], and the error is
// returned. The interceptor does not retry; gRPC's own retries happen beneath it
// and take no further permits. It panics if choose is nil.
func UnaryClientInterceptor(choose func(ctx context.Context, method string) pace.Pauser, opts ...Option) grpc.UnaryClientInterceptor {
	g := clientGate(choose, opts)
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOpts ...grpc.CallOption) error {
		limiter := choose(ctx, method)
		if limiter == nil {
			return invoke(ctx, method, request, reply, conn, callOpts...)
		}
		if d := g.admitCall(ctx, limiter, method, request); d != nil {
			return g.answer(ctx, method, d)
		}
		var call struct { // one allocation for both
			trailer metadata.MD
			opts    [2]grpc.CallOption
		}
		callOpts = append(append(call.opts[:0], callOpts...), grpc.Trailer(&call.trailer))
		err := invoke(ctx, method, request, reply, conn, callOpts...)
		if err != nil {
			g.heed(ctx, limiter, err, func() metadata.MD { return call.trailer })
		}
		return err
	}
}

// StreamClientInterceptor is [UnaryClientInterceptor] for the opening of streams
// or, with [PerMessage], for their messages. It calls choose once for a stream.
// A message that is refused cancels its stream.
func StreamClientInterceptor(choose func(ctx context.Context, method string) pace.Pauser, opts ...Option) grpc.StreamClientInterceptor {
	g := clientGate(choose, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, callOpts ...grpc.CallOption) (grpc.ClientStream, error) {
		limiter := choose(ctx, method)
		if limiter == nil {
			return open(ctx, desc, conn, method, callOpts...)
		}
		s := &clientStream{ctx: ctx, cancel: func() {}, gate: g, limiter: limiter, method: method, oneResponse: !desc.ServerStreams}
		if g.metered != 0 {
			s.ctx, s.cancel = context.WithCancel(ctx)
		} else if d := g.admitCall(ctx, limiter, method, nil); d != nil {
			return nil, g.answer(ctx, method, d)
		}
		var err error
		if s.ClientStream, err = open(s.ctx, desc, conn, method, callOpts...); err != nil {
			s.cancel()
			return nil, err
		}
		return s, nil
	}
}

// clientStream charges for messages, and heeds how the stream ends.
type clientStream struct {
	grpc.ClientStream
	ctx         context.Context
	cancel      context.CancelFunc
	gate        *gate
	limiter     pace.Pauser
	method      string
	oneResponse bool

	refusal  atomic.Pointer[error]
	finished atomic.Bool // RecvMsg has seen the end
}

func (s *clientStream) SendMsg(message any) error {
	if err := s.admit(Requests, message); err != nil {
		if s.finished.Load() {
			return io.EOF // as gRPC does: RecvMsg has the status
		}
		return err
	}
	err := s.ClientStream.SendMsg(message)
	if err != nil && !errors.Is(err, io.EOF) {
		s.cancel()
	}
	return err
}

// RecvMsg charges after receiving, so that a quiet stream and its end are free.
func (s *clientStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if refusal := s.refusal.Load(); refusal != nil {
		return *refusal // rather than the cancellation that it caused
	}
	if err != nil {
		s.finish(err)
		return err
	}
	if err = s.admit(Responses, message); err == nil && s.oneResponse {
		s.finish(io.EOF)
	}
	return err
}

func (s *clientStream) finish(err error) {
	if !s.finished.Swap(true) && !errors.Is(err, io.EOF) {
		s.gate.heed(s.ctx, s.limiter, err, s.Trailer)
	}
	s.cancel()
}

func (s *clientStream) admit(direction Messages, message any) error {
	d := s.gate.admitMessage(s.ctx, s.limiter, s.method, direction, message)
	if d == nil {
		return nil
	}
	if !d.abandoned {
		s.refusal.CompareAndSwap(nil, new(s.gate.answer(s.ctx, s.method, d)))
		s.cancel()
	}
	if refusal := s.refusal.Load(); refusal != nil {
		return *refusal
	}
	return d
}
