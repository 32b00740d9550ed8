package pacegrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
)

// UnaryClientInterceptor makes each unary call wait for its permits. choose is
// given the full method name, as in "/package.Service/Method", and returns the
// call's limiter, or nil to exempt it. A call whose permits cannot come before
// its deadline fails at once with RESOURCE_EXHAUSTED, and is not sent.
//
// If a server answers RESOURCE_EXHAUSTED or UNAVAILABLE and says when to come
// back, the limiter is paused until then, up to [MaxPause], and the error is
// returned. A key of a [pace.Adaptive] is instead told whether each call was served
// or refused. The interceptor does not retry; gRPC's own retries happen beneath it
// and take no further permits.
//
// Under [pace.MaxInFlight] a call holds its place until it returns. Under
// [pace.WithEstimate] it costs the estimate. It panics if choose is nil or an
// option does not apply.
func UnaryClientInterceptor(choose func(ctx context.Context, method string) pace.Pauser, opts ...Option) grpc.UnaryClientInterceptor {
	g := newGate(unaryClient, choose, opts)
	return func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, callOpts ...grpc.CallOption) error {
		limiter := choose(ctx, method)
		if limiter == nil {
			return invoke(ctx, method, request, reply, conn, callOpts...)
		}
		var permits int
		estimate := adapter.EstimateIn(ctx)
		if estimate == nil {
			permits = g.costOf(ctx, method, request)
		} else {
			permits = estimate.Begin()
			defer estimate.End()
		}
		grant := &pace.Grant{}
		if _, d := g.admit(ctx, limiter, method, permits, g.maxWait, grant); d != nil {
			return g.answer(ctx, method, d)
		}
		if estimate != nil {
			kept := new(*grant) // only now does it move to the heap
			defer estimate.Keep(&g.self, kept)
			grant = kept
		}
		defer grant.Done()

		var call struct { // one allocation for both
			trailer metadata.MD
			opts    [2]grpc.CallOption
		}
		callOpts = append(append(call.opts[:0], callOpts...), grpc.Trailer(&call.trailer))
		if err := invoke(ctx, method, request, reply, conn, callOpts...); err != nil {
			g.heed(ctx, limiter, grant, err, call.trailer)
			return err
		}
		grant.Accepted()
		return nil
	}
}

// StreamClientInterceptor is [UnaryClientInterceptor] for the opening of streams
// or, with [PerMessage], for their messages. It calls choose once for a stream.
// A message that is refused cancels its stream.
//
// A stream holds its place until it has been received to its end, a send fails, its
// context ends or its connection is closed.
func StreamClientInterceptor(choose func(ctx context.Context, method string) pace.Pauser, opts ...Option) grpc.StreamClientInterceptor {
	g := newGate(streamClient, choose, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, streamer grpc.Streamer, callOpts ...grpc.CallOption) (grpc.ClientStream, error) {
		limiter := choose(ctx, method)
		if limiter == nil {
			return streamer(ctx, desc, conn, method, callOpts...)
		}
		s := &clientStream{ctx: ctx, cancel: func() {}, gate: g, limiter: limiter, method: method, oneResponse: !desc.ServerStreams}
		if g.metered == 0 {
			var permits int
			if estimate := adapter.EstimateIn(ctx); estimate == nil {
				permits = g.costOf(ctx, method, nil)
			} else {
				permits = estimate.Begin()
				defer estimate.End()
				defer estimate.Keep(&g.self, &s.opening)
			}
			if _, d := g.admit(ctx, limiter, method, permits, g.maxWait, &s.opening); d != nil {
				return nil, g.answer(ctx, method, d)
			}
		}
		if err := s.open(streamer, desc, conn, callOpts); err != nil {
			return nil, err
		}
		return s, nil
	}
}
