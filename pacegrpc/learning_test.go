package pacegrpc_test

import (
	"cmp"
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/pacegrpc"
)

const startRate = 100

// canned is a server's answer: some messages, and then an end. It needs no socket,
// and so works on a fake clock.
type canned struct {
	grpc.ClientStream
	messages int
	err      error
	sendErr  error
	pushback []string
}

func (c *canned) SendMsg(any) error    { return c.sendErr }
func (c *canned) Trailer() metadata.MD { return metadata.MD{pushbackKey: c.pushback} }

func (c *canned) RecvMsg(any) error {
	if c.messages--; c.messages >= 0 {
		return nil
	}
	return cmp.Or(c.err, io.EOF)
}

type cannedCall func(choose func(context.Context, string) pace.Pauser, answer canned, opts ...pacegrpc.Option)

func cannedUnary(choose func(context.Context, string) pace.Pauser, answer canned, opts ...pacegrpc.Option) {
	_ = pacegrpc.UnaryClientInterceptor(choose, opts...)(context.Background(), "", nil, nil, nil,
		func(_ context.Context, _ string, _, _ any, _ *grpc.ClientConn, opts ...grpc.CallOption) error {
			*opts[0].(grpc.TrailerCallOption).TrailerAddr = answer.Trailer()
			return answer.err
		})
}

func cannedStream(choose func(context.Context, string) pace.Pauser, answer canned, opts ...pacegrpc.Option) {
	stream, _ := pacegrpc.StreamClientInterceptor(choose, opts...)(context.Background(), &grpc.StreamDesc{ServerStreams: true}, nil, "",
		func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
			return &answer, nil
		})
	for err := stream.SendMsg(nil); err == nil; {
		err = stream.RecvMsg(nil)
	}
}

var cannedCalls = map[string]cannedCall{
	"unary": cannedUnary, "stream": cannedStream,
	"by message": func(choose func(context.Context, string) pace.Pauser, answer canned, opts ...pacegrpc.Option) {
		cannedStream(choose, answer, append(opts, pacegrpc.PerMessage(pacegrpc.Requests))...)
	},
}

func learning() (pace.Learned, func(context.Context, string) pace.Pauser) {
	key := pace.NewAdaptive(pace.PerSecond(startRate), pace.PerSecond(10*startRate)).For("server")
	return key, func(context.Context, string) pace.Pauser { return key }
}

func TestWhatEachAnswerTeaches(t *testing.T) {
	const faster, nothing, slower = 1, 0, -1
	for name, c := range map[string]struct {
		answer canned
		want   int
	}{
		"OK":               {canned{}, faster},
		"not found":        {canned{err: status.Error(codes.NotFound, "")}, faster},
		"the code alone":   {canned{err: status.Error(codes.ResourceExhausted, "")}, slower},
		"a pushback":       {canned{err: status.Error(codes.Unavailable, ""), pushback: []string{"2000"}}, slower},
		"a proxy's 429":    {canned{err: status.Error(codes.Unavailable, "unexpected HTTP status code received from server: 429 (Too Many Requests)")}, slower},
		"an outage":        {canned{err: status.Error(codes.Unavailable, "connection refused")}, nothing},
		"a bug":            {canned{err: status.Error(codes.Internal, "")}, nothing},
		"a timeout":        {canned{err: status.Error(codes.DeadlineExceeded, "")}, nothing},
		"a huge message":   {canned{err: status.Error(codes.ResourceExhausted, "grpc: received message larger than max (9 vs. 4)")}, nothing},
		"it can never fit": {canned{err: status.Error(codes.ResourceExhausted, ""), pushback: []string{"-1"}}, nothing},
	} {
		for kind, call := range cannedCalls {
			synctest.Test(t, func(t *testing.T) {
				key, choose := learning()
				for range 300 {
					call(choose, c.answer)
				}
				if rate := key.Rate(); cmp.Compare(rate.Permits()/rate.Period().Seconds(), startRate) != c.want {
					t.Errorf("%s, %s: the rate is %v", name, kind, rate)
				}
			})
		}
	}
}

func TestALimiterThatLearnsObeysAPushbackUpToTheCap(t *testing.T) {
	for kind, call := range cannedCalls {
		for messages := range 2 { // after one, the stream's grant has already been accepted
			synctest.Test(t, func(t *testing.T) {
				key, choose := learning()
				call(choose, canned{messages: messages, err: status.Error(codes.ResourceExhausted, ""), pushback: []string{"60000"}}, pacegrpc.MaxPause(10*time.Second))
				if grant, err := key.Acquire(t.Context(), 1); err != nil || grant.Waited.Truncate(time.Second) != 10*time.Second {
					t.Errorf("%s, after %d messages: waited %v: %v", kind, messages, grant.Waited, err)
				}
			})
		}
	}
}

func TestAStreamIsAcceptedByItsFirstMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, choose := learning()
		for range 300 {
			cannedStream(choose, canned{messages: 1, err: status.Error(codes.Canceled, "")})
		}
		if rate := key.Rate(); rate.Permits()/rate.Period().Seconds() <= startRate {
			t.Errorf("the rate is %v", rate)
		}
	})
}

func TestOneLongStreamTeachesByItsMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, choose := learning()
		stream, _ := pacegrpc.StreamClientInterceptor(choose, pacegrpc.PerMessage(pacegrpc.Requests))(t.Context(), &grpc.StreamDesc{}, nil, "",
			func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
				return &canned{}, nil
			})
		for range 300 {
			_ = stream.SendMsg(nil)
		}
		if rate := key.Rate(); rate.Permits()/rate.Period().Seconds() <= startRate {
			t.Errorf("the rate is %v", rate)
		}
	})
}

func TestAPushbackThatASendSleptThroughStillPauses(t *testing.T) {
	limiter := &scripted{}
	cannedStream(func(context.Context, string) pace.Pauser { return limiter },
		canned{sendErr: status.Error(codes.DeadlineExceeded, ""), pushback: []string{"60000"}})
	if len(limiter.pauses) != 1 || limiter.pauses[0] != time.Minute {
		t.Errorf("paused for %v", limiter.pauses)
	}
}
