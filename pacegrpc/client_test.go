package pacegrpc_test

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/pace/pace"
	"github.com/pace/pace/pacegrpc"
)

func TestWhichAnswersPause(t *testing.T) {
	const defaultCap = 5 * time.Minute
	eachKindOfCall(t, func(t *testing.T, call caller) {
		for name, c := range map[string]struct {
			code     codes.Code
			seconds  int64 // of RetryInfo
			pushback []string
			opts     []pacegrpc.Option
			want     time.Duration
		}{
			"RetryInfo":           {code: codes.ResourceExhausted, seconds: 3, want: 3 * time.Second},
			"pushback":            {code: codes.Unavailable, pushback: []string{"250"}, want: 250 * time.Millisecond},
			"the longer of both":  {code: codes.ResourceExhausted, seconds: 1, pushback: []string{"2000"}, want: 2 * time.Second},
			"no hint":             {code: codes.ResourceExhausted},
			"another code":        {code: codes.Aborted, seconds: 3, pushback: []string{"250"}},
			"negative":            {code: codes.ResourceExhausted, seconds: -3, pushback: []string{"-9223372036854775807"}},
			"no number":           {code: codes.ResourceExhausted, pushback: []string{"1e400"}},
			"repeated":            {code: codes.ResourceExhausted, pushback: []string{"5", "5"}},
			"absurd RetryInfo":    {code: codes.ResourceExhausted, seconds: math.MaxInt64, want: defaultCap},
			"absurd pushback":     {code: codes.ResourceExhausted, pushback: []string{strings.Repeat("9", 30)}, want: defaultCap},
			"a cap of one's own":  {code: codes.ResourceExhausted, seconds: 3, opts: []pacegrpc.Option{pacegrpc.MaxPause(time.Second)}, want: time.Second},
			"pausing turned off":  {code: codes.ResourceExhausted, seconds: 3, opts: []pacegrpc.Option{pacegrpc.MaxPause(0)}},
			"charging by message": {code: codes.ResourceExhausted, seconds: 3, opts: []pacegrpc.Option{pacegrpc.PerMessage(pacegrpc.Responses)}, want: 3 * time.Second},
		} {
			answer, err := status.New(c.code, name).WithDetails(&errdetails.ErrorInfo{}, &errdetails.RetryInfo{RetryDelay: &durationpb.Duration{Seconds: c.seconds}})
			if err != nil {
				t.Fatal(err)
			}
			limiter, s := &scripted{}, &service{fail: answer.Err(), trailer: metadata.MD{pushbackKey: c.pushback}}
			ends(t, call, start(t, s, nil, paced(limiter, c.opts...)...), c.code, c.pushback...)
			if want := slices.DeleteFunc([]time.Duration{c.want}, func(d time.Duration) bool { return d == 0 }); !slices.Equal(limiter.pauses, want) {
				t.Errorf("%s: paused for %v, want %v", name, limiter.pauses, want)
			}
		}
	})
}

func FuzzPushbackPausesWithinTheCap(f *testing.F) {
	for _, seed := range []string{"", "250", "-1", "+7", "inf", "9223372036855", "18446744073709551616"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pushback string) {
		limiter, busy := &scripted{}, status.Error(codes.ResourceExhausted, "")
		intercept := pacegrpc.UnaryClientInterceptor(func(context.Context, string) pace.Pauser { return limiter }, pacegrpc.MaxPause(time.Hour))
		err := intercept(t.Context(), "", nil, nil, nil, func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
			*opts[0].(grpc.TrailerCallOption).TrailerAddr = metadata.Pairs(pushbackKey, pushback)
			return busy
		})
		outside := func(d time.Duration) bool { return d <= 0 || d > time.Hour || pushback[0] == '-' }
		if !errors.Is(err, busy) || slices.ContainsFunc(limiter.pauses, outside) {
			t.Errorf("%v; paused for %v", err, limiter.pauses)
		}
	})
}

func TestThePauseOutlivesItsCaller(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	leaves := grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		defer leave()
		return invoke(ctx, method, request, reply, conn, opts...)
	})
	limiter := &scripted{}
	_, err := callUnary(ctx, start(t, &service{}, guarded(refusesAfter(0, time.Second)), append(paced(limiter), leaves)...))
	if status.Code(err) != codes.ResourceExhausted || !slices.Equal(limiter.pauses, []time.Duration{time.Second}) {
		t.Errorf("%v; paused for %v", err, limiter.pauses)
	}
}

func TestClientFasterThanItsServerIsNeverRefusedTwiceRunning(t *testing.T) {
	s := &service{}
	client := start(t, s, guarded(pace.New(pace.Bucket(pace.PerSecond(50), 1))), paced(pace.New(pace.Unlimited()))...)
	for refused := false; s.handled.Load() < 10; {
		_, err := callUnary(t.Context(), client)
		if err != nil && (refused || status.Code(err) != codes.ResourceExhausted) {
			t.Fatal(err)
		}
		refused = err != nil
	}
}

func TestCallThatWouldMissItsDeadlineFailsAtOnceAndIsNotSent(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		s, outer := &service{}, &scripted{}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
		defer cancel()
		_, err := call(ctx, start(t, s, nil, slices.Concat(paced(outer), paced(pausedLimiter(t)))...))
		if status.Code(err) != codes.ResourceExhausted || !errors.Is(err, pace.ErrRefused) || !errors.Is(err, context.DeadlineExceeded) || retryInfo(err) < 50*time.Minute {
			t.Error(err)
		}
		if s.handled.Load() != 0 || len(outer.pauses) != 0 {
			t.Errorf("handled %d; the other interceptor paused for %v", s.handled.Load(), outer.pauses)
		}
	})
}

func TestClientIsToldWhyItsLimiterFailed(t *testing.T) {
	cause := errors.New("no store")
	err := failure(t, callUnary, start(t, &service{}, nil, paced(&scripted{err: cause})...), codes.Unavailable)
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), "no store") {
		t.Error(err)
	}
}

func TestRefusedMessageCancelsTheClientsStream(t *testing.T) {
	for _, direction := range []pacegrpc.Messages{pacegrpc.Requests, pacegrpc.Responses} {
		ended := make(chan struct{})
		s := &service{duplex: func(stream pb.TestService_FullDuplexCallServer) error {
			defer close(ended)
			err := errors.Join(stream.Send(&response{}), stream.Send(&response{}))
			<-stream.Context().Done()
			return err
		}}
		outer, perMessage := &scripted{}, pacegrpc.PerMessage(direction)
		client := start(t, s, nil, slices.Concat(paced(outer), paced(refusesAfter(1, time.Second), perMessage))...)
		stream, err := client.FullDuplexCall(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := stream.Recv(); err != nil {
			t.Fatal(err)
		}
		_ = errors.Join(stream.Send(&request{}), stream.Send(&request{})) // Recv has the verdict
		if _, err := stream.Recv(); !errors.Is(err, pace.ErrRefused) || len(outer.pauses) != 0 {
			t.Errorf("direction %d: %v; paused for %v", direction, err, outer.pauses)
		}
		<-ended
	}
}

func TestWaitingSendEndsWithItsStream(t *testing.T) {
	limiter := pausedLimiter(t)
	s := &service{fail: status.Error(codes.NotFound, "")}
	stream, err := start(t, s, nil, paced(limiter, pacegrpc.PerMessage(pacegrpc.Requests))...).FullDuplexCall(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	sent := make(chan error)
	go func() { sent <- stream.Send(&request{}) }()
	awaitWaiters(t, limiter, 1)
	if _, err := stream.Recv(); status.Code(err) != codes.NotFound || !errors.Is(<-sent, io.EOF) {
		t.Error(err)
	}
}

func TestFinishedStreamReleasesItsContext(t *testing.T) {
	var inner context.Context
	spy := grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		inner = ctx
		return open(ctx, desc, conn, method, opts...)
	})
	client := start(t, &service{}, nil, append(paced(pace.New(pace.Unlimited()), pacegrpc.PerMessage(pacegrpc.Responses)), spy)...)
	upload := func(ctx context.Context, client pb.TestServiceClient) (metadata.MD, error) {
		stream, err := client.StreamingInputCall(ctx)
		if err == nil {
			_, err = stream.CloseAndRecv()
		}
		return nil, err
	}
	for _, call := range []caller{converse(1), upload} {
		if ends(t, call, client, codes.OK); inner.Err() == nil {
			t.Error("the context outlives the stream")
		}
	}
}

func TestCallersOptionsAreNotOverwritten(t *testing.T) {
	shared := []grpc.CallOption{grpc.WaitForReady(true), grpc.EmptyCallOption{}}
	client := start(t, &service{}, nil, paced(&scripted{})...)
	if _, err := client.UnaryCall(t.Context(), &pb.SimpleRequest{}, shared[:1]...); err != nil || shared[1] != (grpc.EmptyCallOption{}) {
		t.Errorf("%v, %v", err, shared)
	}
}

func TestAPushbackThatOutlastsTheDeadlineStillPauses(t *testing.T) {
	download := func(ctx context.Context, client pb.TestServiceClient) (metadata.MD, error) {
		stream, err := client.StreamingOutputCall(ctx, &request{})
		if err == nil {
			_, err = stream.Recv()
		}
		return nil, err
	}
	for name, call := range map[string]caller{"unary": callUnary, "duplex": converse(1), "download": download} {
		limiter := &scripted{}
		client := start(t, &service{}, guarded(refusesAfter(0, time.Minute)), append(paced(limiter), slowRetries)...)
		// On a busy machine the deadline may come before the refusal.
		for timeout := 100 * time.Millisecond; len(limiter.pauses) == 0 && timeout < 10*time.Second; timeout *= 4 {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			if _, err := call(ctx, client); status.Code(err) != codes.DeadlineExceeded {
				t.Errorf("%s: %v", name, err)
			}
			cancel()
		}
		if !slices.Equal(limiter.pauses, []time.Duration{time.Minute}) {
			t.Errorf("%s: paused for %v", name, limiter.pauses)
		}
	}
}
