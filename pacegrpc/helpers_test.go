package pacegrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/pacegrpc"
)

const (
	pushbackKey = "grpc-retry-pushback-ms"
	forever     = pace.Forever
)

type (
	request  = pb.StreamingOutputCallRequest
	response = pb.StreamingOutputCallResponse
)

// service counts what reaches it. Its streams answer each request once.
type service struct {
	pb.UnimplementedTestServiceServer
	handled atomic.Int64
	fail    error
	trailer metadata.MD
	duplex  func(pb.TestService_FullDuplexCallServer) error // in place of the echo
}

func (s *service) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	s.handled.Add(1)
	if err := grpc.SetTrailer(ctx, s.trailer); err != nil {
		return nil, err
	}
	return &pb.SimpleResponse{}, s.fail
}

func (s *service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	if s.duplex != nil {
		return s.duplex(stream)
	}
	stream.SetTrailer(s.trailer)
	for s.fail == nil {
		_, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			s.handled.Add(1)
			err = stream.Send(&response{})
		}
		if err != nil {
			return err
		}
	}
	return s.fail
}

func (s *service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	for {
		if _, err := stream.Recv(); err != nil {
			return stream.SendAndClose(&pb.StreamingInputCallResponse{})
		}
	}
}

// start serves s on a loopback port until the test ends, and returns a client.
func start(t *testing.T, s *service, serverOpts []grpc.ServerOption, dialOpts ...grpc.DialOption) pb.TestServiceClient {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(serverOpts...)
	pb.RegisterTestServiceServer(server, s)
	go server.Serve(listener) //nolint:errcheck // a failure shows in the calls
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), append(dialOpts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return pb.NewTestServiceClient(conn)
}

// unaryOf leaves out PerMessage, which a unary interceptor does not take.
func unaryOf(opts []pacegrpc.Option) []pacegrpc.Option {
	return slices.DeleteFunc(slices.Clone(opts), func(opt pacegrpc.Option) bool {
		return strings.Contains(panicOf(func() { pacegrpc.UnaryClientInterceptor(exempt[pace.Pauser], opt) }), "PerMessage")
	})
}

func exempt[L pace.Acquirer](context.Context, string) (none L) { return none }

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func guarded(l pace.Acquirer, opts ...pacegrpc.Option) []grpc.ServerOption {
	choose := func(context.Context, string) pace.Acquirer { return l }
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(pacegrpc.UnaryServerInterceptor(choose, unaryOf(opts)...)),
		grpc.ChainStreamInterceptor(pacegrpc.StreamServerInterceptor(choose, opts...)),
	}
}

func paced(l pace.Pauser, opts ...pacegrpc.Option) []grpc.DialOption {
	choose := func(context.Context, string) pace.Pauser { return l }
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(pacegrpc.UnaryClientInterceptor(choose, unaryOf(opts)...)),
		grpc.WithChainStreamInterceptor(pacegrpc.StreamClientInterceptor(choose, opts...)),
	}
}

// A caller makes one whole call, and returns its trailer and its error.
type caller func(context.Context, pb.TestServiceClient) (metadata.MD, error)

func callUnary(ctx context.Context, client pb.TestServiceClient) (trailer metadata.MD, err error) {
	_, err = client.UnaryCall(ctx, &pb.SimpleRequest{}, grpc.Trailer(&trailer))
	return trailer, err
}

// converse returns a caller that sends requests on a stream and reads each answer.
func converse(requests int) caller {
	return func(ctx context.Context, client pb.TestServiceClient) (metadata.MD, error) {
		stream, err := client.FullDuplexCall(ctx)
		if err != nil {
			return nil, err
		}
		for range requests {
			if err := stream.Send(&request{}); err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
			if _, err := stream.Recv(); err != nil {
				return stream.Trailer(), err
			}
		}
		_ = stream.CloseSend() // it never fails
		if _, err = stream.Recv(); errors.Is(err, io.EOF) {
			err = nil
		}
		return stream.Trailer(), err
	}
}

func eachKindOfCall(t *testing.T, test func(*testing.T, caller)) {
	t.Run("unary", func(t *testing.T) { test(t, callUnary) })
	t.Run("stream", func(t *testing.T) { test(t, converse(1)) })
}

// ends makes a call, and checks its code and its pushback trailers.
func ends(t *testing.T, call caller, client pb.TestServiceClient, code codes.Code, pushback ...string) {
	t.Helper()
	_ = failure(t, call, client, code, pushback...)
}

// failure is ends for those who look further into the error.
func failure(t *testing.T, call caller, client pb.TestServiceClient, code codes.Code, pushback ...string) error {
	t.Helper()
	trailer, err := call(t.Context(), client)
	if status.Code(err) != code || !slices.Equal(trailer[pushbackKey], pushback) {
		t.Fatalf("got %v with pushback %q; want %v with %q", err, trailer[pushbackKey], code, pushback)
	}
	return err
}

func retryInfo(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		return detail.(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
	}
	return 0
}

// scripted is a limiter that grants so many calls and then fails with err. It
// records what it is asked.
type scripted struct {
	grants int
	err    error

	mu     sync.Mutex
	asked  []ask
	pauses []time.Duration
}

type ask struct {
	permits int
	maxWait time.Duration
}

func refusesAfter(grants int, retryAfter time.Duration) *scripted {
	return &scripted{grants: grants, err: &pace.RefusedError{RetryAfter: retryAfter}}
}

func (s *scripted) AcquireWithin(_ context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked = append(s.asked, ask{n, maxWait}); len(s.asked) <= s.grants {
		return pace.Grant{}, nil
	}
	return pace.Grant{}, s.err
}

func (s *scripted) Pause(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pauses = append(s.pauses, d)
	return nil
}

func (s *scripted) wasAsked(t *testing.T, want ...ask) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.asked, want) {
		t.Errorf("the limiter was asked %v, want %v", s.asked, want)
	}
}

func pausedLimiter(t *testing.T) *pace.Limiter {
	t.Helper()
	limiter := pace.New(pace.Unlimited())
	if err := limiter.Pause(t.Context(), time.Hour); err != nil {
		t.Fatal(err)
	}
	return limiter
}

func awaitWaiters(t *testing.T, limiter *pace.Limiter, waiters int) {
	for began := time.Now(); limiter.Status().Waiters != waiters; time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Errorf("there were never %d waiters", waiters)
			return
		}
	}
}
