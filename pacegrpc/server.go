package pacegrpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/pace/pace"
)

// UnaryServerInterceptor limits unary calls. choose is given the full method
// name, as in "/package.Service/Method", and returns the call's limiter, or nil
// to exempt it.
//
// A call over the limit ends with RESOURCE_EXHAUSTED. If the limiter fails, the
// call ends with UNAVAILABLE; it is never let through. It panics if choose is nil.
func UnaryServerInterceptor(choose func(ctx context.Context, method string) pace.Acquirer, opts ...Option) grpc.UnaryServerInterceptor {
	g := serverGate(choose, opts)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if limiter := choose(ctx, info.FullMethod); limiter != nil {
			if d := g.admitCall(ctx, limiter, info.FullMethod, request); d != nil {
				// This fails only if there is no longer anybody to tell.
				_ = grpc.SetTrailer(ctx, d.trailer)
				return nil, g.answer(ctx, info.FullMethod, d)
			}
		}
		return handler(ctx, request)
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for the opening of streams
// or, with [PerMessage], for their messages. It calls choose once for a stream.
//
// After a message is refused, the handler's sends and receives fail, and the
// stream ends with the refusal whatever the handler returns.
func StreamServerInterceptor(choose func(ctx context.Context, method string) pace.Acquirer, opts ...Option) grpc.StreamServerInterceptor {
	g := serverGate(choose, opts)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		ctx := stream.Context()
		limiter := choose(ctx, info.FullMethod)
		if limiter == nil {
			return handler(server, stream)
		}
		if g.metered == 0 {
			if d := g.admitCall(ctx, limiter, info.FullMethod, nil); d != nil {
				end, _ := endingOf(ctx)
				return end.set(stream, d, g.answer(ctx, info.FullMethod, d))
			}
			return handler(server, stream)
		}
		end, shared := endingOf(ctx)
		if !shared {
			ctx = context.WithValue(ctx, endingKey{}, end)
		}
		err := handler(server, &serverStream{stream, ctx, g, limiter, info.FullMethod, end})
		if refusal := end.err(); refusal != nil {
			return refusal
		}
		return err
	}
}

// ending holds a stream's first refusal. Stacked interceptors share one through
// the context, because a second pushback trailer would mean "do not retry".
type ending struct{ first atomic.Pointer[error] }

type endingKey struct{}

func endingOf(ctx context.Context) (_ *ending, shared bool) {
	if end, ok := ctx.Value(endingKey{}).(*ending); ok {
		return end, true
	}
	return &ending{}, false
}

// set ends the stream with answer, unless it has ended, and returns its error.
func (e *ending) set(stream grpc.ServerStream, d *denial, answer error) error {
	if e.first.CompareAndSwap(nil, &answer) {
		stream.SetTrailer(d.trailer)
	}
	return e.err()
}

func (e *ending) err() error {
	if first := e.first.Load(); first != nil {
		return *first
	}
	return nil
}

// serverStream charges for messages.
type serverStream struct {
	grpc.ServerStream
	ctx     context.Context
	gate    *gate
	limiter pace.Acquirer
	method  string
	end     *ending
}

func (s *serverStream) Context() context.Context { return s.ctx }

// RecvMsg charges after receiving, so that a quiet stream and its end are free.
func (s *serverStream) RecvMsg(message any) error {
	if err := s.end.err(); err != nil {
		return err
	}
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.admit(Requests, message)
}

func (s *serverStream) SendMsg(message any) error {
	if err := s.end.err(); err != nil {
		return err
	}
	if err := s.admit(Responses, message); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

func (s *serverStream) admit(direction Messages, message any) error {
	if d := s.gate.admitMessage(s.ctx, s.limiter, s.method, direction, message); d != nil {
		return s.end.set(s.ServerStream, d, s.gate.answer(s.ctx, s.method, d))
	}
	return nil
}
