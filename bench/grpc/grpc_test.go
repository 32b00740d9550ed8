// Package grpc times pacegrpc beside go-grpc-middleware's ratelimit with x/time.
package grpc

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/ratelimit"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
	"github.com/pace/pace/pacegrpc"
)

const (
	peer   = "middleware-xtime"
	method = "/bench.Service/Method"
	plenty = 1_000_000_000
)

// A scenario is a bucket, shared or for each key, that grants or refuses.
type scenario struct {
	name             string
	grants           bool
	keys, goroutines int
}

var (
	granting = []scenario{{"grant", true, 1, 1}, {"grant-8-goroutines", true, 1, 8}, {"grant-100k-keys", true, 100_000, 1}}
	refusing = []scenario{{"refuse", false, 1, 1}, {"refuse-100k-keys", false, 100_000, 1}}
)

type userKey struct{}

func user(ctx context.Context) string { return ctx.Value(userKey{}).(string) }

func (s scenario) ours() func(context.Context, string) pace.Pauser {
	limit := pace.Bucket(pace.Per(1, time.Hour), 1)
	if s.grants {
		// The slow refill keeps keys from being dropped, as the peer's map does.
		limit = limit.WithRate(pace.PerSecond(1)).WithBurst(plenty)
	}
	if s.keys == 1 {
		limiter := pace.New(limit)
		return func(context.Context, string) pace.Pauser { return limiter }
	}
	keyed := pace.NewKeyed(limit)
	return func(ctx context.Context, _ string) pace.Pauser { return keyed.For(user(ctx)) }
}

func (s scenario) oursToServe() func(context.Context, string) pace.Acquirer {
	choose := s.ours()
	return func(ctx context.Context, method string) pace.Acquirer { return choose(ctx, method) }
}

type limitFunc func(context.Context) error

func (f limitFunc) Limit(ctx context.Context) error { return f(ctx) }

var errOver = errors.New("over the limit")

func allow(l *rate.Limiter, _ context.Context) error { //nolint:revive // the shape of (*rate.Limiter).Wait
	if l.Allow() {
		return nil
	}
	return errOver
}

func (s scenario) theirs(take func(*rate.Limiter, context.Context) error) limitFunc {
	newLimiter := func() *rate.Limiter {
		if s.grants {
			return rate.NewLimiter(1, plenty)
		}
		return rate.NewLimiter(rate.Every(time.Hour), 1)
	}
	if s.keys == 1 {
		limiter := newLimiter()
		return func(ctx context.Context) error { return take(limiter, ctx) }
	}
	var mu sync.Mutex
	limiters := map[string]*rate.Limiter{}
	return func(ctx context.Context) error {
		key := user(ctx)
		mu.Lock()
		limiter := limiters[key]
		if limiter == nil {
			limiter = newLimiter()
			limiters[key] = limiter
		}
		mu.Unlock()
		return take(limiter, ctx)
	}
}

// run times call, and the reading of its status that gRPC would do next.
func (s scenario) run(b *testing.B, contender string, call func(context.Context) error) {
	b.Run(s.name+"/"+contender, func(b *testing.B) {
		contexts := make([]context.Context, s.keys)
		for i := range contexts {
			contexts[i] = context.WithValue(grpc.NewContextWithServerTransportStream(b.Context(), transport{}), userKey{}, "user"+strconv.Itoa(i))
			_ = call(contexts[i]) // uses up a scarce limit
		}
		drive.Calls(b, s.goroutines, s.grants, func(i int) bool { return status.Convert(call(contexts[i%s.keys])) == nil })
	})
}

// transport copies a trailer as gRPC's own stream does.
type transport struct{ grpc.ServerTransportStream }

var lastTrailer metadata.MD

func (transport) SetTrailer(md metadata.MD) error {
	lastTrailer = metadata.Join(md)
	return nil
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *serverStream) Context() context.Context { return s.ctx }
func (s *serverStream) RecvMsg(any) error        { return nil }

func BenchmarkGRPCUnaryServer(b *testing.B) {
	info := &grpc.UnaryServerInfo{FullMethod: method}
	call := func(intercept grpc.UnaryServerInterceptor) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := intercept(ctx, nil, info, func(context.Context, any) (any, error) { return nil, nil })
			return err
		}
	}
	for _, s := range append(granting, refusing...) {
		s.run(b, "pace", call(pacegrpc.UnaryServerInterceptor(s.oursToServe())))
		s.run(b, peer, call(ratelimit.UnaryServerInterceptor(s.theirs(allow))))
	}
}

func BenchmarkGRPCUnaryClient(b *testing.B) {
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	call := func(intercept grpc.UnaryClientInterceptor) func(context.Context) error {
		// Generated clients pass this option.
		opts := []grpc.CallOption{grpc.StaticMethod()}
		return func(ctx context.Context) error { return intercept(ctx, method, nil, nil, nil, invoke, opts...) }
	}
	for _, s := range granting {
		s.run(b, "pace", call(pacegrpc.UnaryClientInterceptor(s.ours())))
		s.run(b, peer, call(ratelimit.UnaryClientInterceptor(s.theirs((*rate.Limiter).Wait))))
	}
}

func BenchmarkGRPCStreamServer(b *testing.B) {
	s, info, stream := granting[0], &grpc.StreamServerInfo{FullMethod: method}, &serverStream{ctx: b.Context()}
	call := func(intercept grpc.StreamServerInterceptor) func(context.Context) error {
		return func(context.Context) error {
			return intercept(nil, stream, info, func(any, grpc.ServerStream) error { return nil })
		}
	}
	s.run(b, "pace", call(pacegrpc.StreamServerInterceptor(s.oursToServe())))
	s.run(b, peer, call(ratelimit.StreamServerInterceptor(s.theirs(allow))))
}

func BenchmarkGRPCStreamClient(b *testing.B) {
	s, desc := granting[0], &grpc.StreamDesc{}
	open := func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
		return nil, nil
	}
	call := func(intercept grpc.StreamClientInterceptor) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := intercept(ctx, desc, nil, method, open)
			return err
		}
	}
	s.run(b, "pace", call(pacegrpc.StreamClientInterceptor(s.ours())))
	s.run(b, peer, call(ratelimit.StreamClientInterceptor(s.theirs((*rate.Limiter).Wait))))
}

// The middleware cannot charge for messages, so its users call x/time in the handler.
func BenchmarkGRPCMessage(b *testing.B) {
	s, plain := granting[0], &serverStream{ctx: b.Context()}
	intercept := pacegrpc.StreamServerInterceptor(s.oursToServe(), pacegrpc.PerMessage(pacegrpc.Requests))
	if err := intercept(nil, plain, &grpc.StreamServerInfo{}, func(_ any, stream grpc.ServerStream) error {
		s.run(b, "pace", func(context.Context) error { return stream.RecvMsg(nil) })
		return nil
	}); err != nil {
		b.Fatal(err)
	}
	s.run(b, "xtime", s.theirs((*rate.Limiter).Wait))
}

// BenchmarkGRPCOptions shows what each addition costs a unary call.
func BenchmarkGRPCOptions(b *testing.B) {
	limit, info := pace.Bucket(pace.PerSecond(1), plenty), &grpc.UnaryServerInfo{FullMethod: method}
	server := func(limiter pace.Acquirer, opts ...pacegrpc.Option) func(context.Context) error {
		intercept := pacegrpc.UnaryServerInterceptor(func(context.Context, string) pace.Acquirer { return limiter }, opts...)
		return func(ctx context.Context) error {
			_, err := intercept(ctx, nil, info, func(context.Context, any) (any, error) { return nil, nil })
			return err
		}
	}
	tokens := pace.New(limit)
	client := pacegrpc.UnaryClientInterceptor(func(context.Context, string) pace.Pauser { return tokens })
	invoke := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }

	scenario{"in-flight", true, 1, 1}.run(b, "pace", server(pace.New(limit, pace.MaxInFlight(100))))
	scenario{"pass-grant", true, 1, 1}.run(b, "pace", server(pace.New(limit), pacegrpc.PassGrant()))
	scenario{"estimate", true, 1, 1}.run(b, "pace", func(ctx context.Context) error {
		ctx, estimate := pace.WithEstimate(ctx, 3)
		if err := client(ctx, method, nil, nil, nil, invoke); err != nil {
			return err
		}
		return estimate.Settle(ctx, 1)
	})
}

// BenchmarkGRPCLoopback times whole calls. The floor has no interceptor.
func BenchmarkGRPCLoopback(b *testing.B) {
	for _, s := range []scenario{granting[0], refusing[0]} {
		s.goroutines = 8
		s.run(b, "pace", serve(b, grpc.UnaryInterceptor(pacegrpc.UnaryServerInterceptor(s.oursToServe()))))
		s.run(b, peer, serve(b, grpc.UnaryInterceptor(ratelimit.UnaryServerInterceptor(s.theirs(allow)))))
		if s.grants {
			s.run(b, "floor", serve(b))
		}
	}
}

func serve(b *testing.B, opts ...grpc.ServerOption) (call func(context.Context) error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	server := grpc.NewServer(opts...)
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // a failure shows in the calls
	b.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { conn.Close() })
	client := healthpb.NewHealthClient(conn)
	return func(ctx context.Context) error {
		_, err := client.Check(ctx, &healthpb.HealthCheckRequest{})
		return err
	}
}
