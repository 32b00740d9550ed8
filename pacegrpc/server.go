package pacegrpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
)

// UnaryServerInterceptor limits unary calls. choose is given the full method
// name, as in "/package.Service/Method", and returns the call's limiter, or nil
// to exempt it.
//
// A call over the limit ends with RESOURCE_EXHAUSTED. If the limiter fails, the
// call ends with UNAVAILABLE; it is never let through. Under [pace.MaxInFlight] a
// call holds its place until its handler returns or panics. It panics if choose is
// nil or an option does not apply.
func UnaryServerInterceptor(choose func(ctx context.Context, method string) pace.Acquirer, opts ...Option) grpc.UnaryServerInterceptor {
	g := newGate(unaryServer, choose, opts)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		limiter := choose(ctx, info.FullMethod)
		if limiter == nil {
			return handler(ctx, request)
		}
		grant := &pace.Grant{}
		granted, d := g.admit(ctx, limiter, info.FullMethod, g.costOf(ctx, info.FullMethod, request), g.maxWait, grant)
		if d != nil {
			// This fails only if there is no longer anybody to tell.
			_ = grpc.SetTrailer(ctx, d.trailer)
			return nil, g.answer(ctx, info.FullMethod, d)
		}
		if granted && g.passGrant {
			ctx, grant = adapter.Pass(ctx, grant)
		}
		defer grant.Done()
		return handler(ctx, request)
	}
}

// StreamServerInterceptor is [UnaryServerInterceptor] for the opening of streams
// or, with [PerMessage], for their messages. It calls choose once for a stream.
//
// After a message is refused, the handler's sends and receives fail, and the
// stream ends with the refusal whatever the handler returns.
func StreamServerInterceptor(choose func(ctx context.Context, method string) pace.Acquirer, opts ...Option) grpc.StreamServerInterceptor {
	g := newGate(streamServer, choose, opts)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		ctx := stream.Context()
		limiter := choose(ctx, info.FullMethod)
		if limiter == nil {
			return handler(server, stream)
		}
		if g.metered == 0 {
			grant := &pace.Grant{}
			granted, d := g.admit(ctx, limiter, info.FullMethod, g.costOf(ctx, info.FullMethod, nil), g.maxWait, grant)
			if d != nil {
				end, _ := endingOf(ctx)
				return end.set(stream, d, g.answer(ctx, info.FullMethod, d))
			}
			if granted && g.passGrant {
				ctx, grant = adapter.Pass(ctx, grant)
				stream = withContext{stream, ctx}
			}
			defer grant.Done()
			return handler(server, stream)
		}
		end, shared := endingOf(ctx)
		if !shared {
			ctx = context.WithValue(ctx, endingKey{}, end)
		}
		err := handler(server, &serverStream{withContext{stream, ctx}, g, limiter, info.FullMethod, end})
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

// withContext is a stream with another context.
type withContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s withContext) Context() context.Context { return s.ctx }

// serverStream charges for messages.
type serverStream struct {
	withContext
	gate    *gate
	limiter pace.Acquirer
	method  string
	end     *ending
}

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
	if s.gate.metered&direction == 0 {
		return nil
	}
	if d := s.gate.admitMessage(s.ctx, s.limiter, s.method, message, &pace.Grant{}); d != nil {
		return s.end.set(s.ServerStream, d, s.gate.answer(s.ctx, s.method, d))
	}
	return nil
}
