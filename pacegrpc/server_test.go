package pacegrpc_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/pacegrpc"
)

func TestRefusalNeverInvitesAnEarlyRetry(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		for _, c := range []struct {
			wait, told time.Duration
			pushback   string
		}{
			{0, time.Millisecond, "1"},
			{time.Millisecond, time.Millisecond, "1"},
			{time.Millisecond + 1, 2 * time.Millisecond, "2"},
			{1026 * time.Millisecond, 1026 * time.Millisecond, "1026"}, // shares a cache slot with the last
			{30 * 24 * time.Hour, 30 * 24 * time.Hour, "-1"},
			{forever, forever, "-1"},
		} {
			s := &service{}
			err := failure(t, call, start(t, s, guarded(refusesAfter(0, c.wait))), codes.ResourceExhausted, c.pushback)
			if retryInfo(err) != c.told || s.handled.Load() != 0 {
				t.Errorf("a wait of %v: told %v, handled %d", c.wait, retryInfo(err), s.handled.Load())
			}
		}
	})
}

// slowRetries would not retry within a test's lifetime, but for the pushback.
var slowRetries = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {
	"maxAttempts": 2, "initialBackoff": "36000s", "maxBackoff": "36000s", "backoffMultiplier": 1,
	"retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`)

// pausesAtFirstCall is a real limiter that is sure to refuse the first call.
type pausesAtFirstCall struct {
	*pace.Limiter
	calls atomic.Int64
}

func (p *pausesAtFirstCall) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	const pause = 200 * time.Millisecond
	if p.calls.Add(1) == 1 {
		return pace.Grant{}, errors.Join(p.Pause(ctx, pause), &pace.RefusedError{RetryAfter: pause})
	}
	return p.Limiter.AcquireWithin(ctx, n, maxWait)
}

func TestRetryPolicyObeysThePushback(t *testing.T) {
	for name, opts := range map[string][]pacegrpc.Option{"by call": nil, "by message": {pacegrpc.PerMessage(pacegrpc.Requests), pacegrpc.MaxWait(0)}} {
		t.Run(name, func(t *testing.T) {
			eachKindOfCall(t, func(t *testing.T, call caller) {
				limiter := &pausesAtFirstCall{Limiter: pace.New(pace.Unlimited())}
				stacked := slices.Concat(guarded(&scripted{}, opts...), guarded(limiter, opts...), guarded(&scripted{}, opts...))
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				// An early retry would be refused, and a late one would time out.
				if _, err := call(ctx, start(t, &service{}, stacked, slowRetries)); err != nil || limiter.calls.Load() != 2 {
					t.Errorf("%v after %d attempts", err, limiter.calls.Load())
				}
			})
		})
	}
}

func TestCallThatCanNeverFitIsNotRetried(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		cost := pacegrpc.Cost(func(context.Context, string, any) int { return 6 })
		client := start(t, &service{}, guarded(pace.New(pace.Window(5, time.Hour)), cost), slowRetries)
		if err := failure(t, call, client, codes.ResourceExhausted, "-1"); retryInfo(err) != 0 {
			t.Errorf("told to retry after %v", retryInfo(err))
		}
	})
}

func TestBrokenLimiterLetsNothingThroughAndTellsNoSecrets(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		s := &service{}
		broken := &scripted{err: errors.Join(errors.New("dial secret-host"), context.DeadlineExceeded)}
		err := failure(t, call, start(t, s, guarded(broken)), codes.Unavailable)
		if strings.Contains(err.Error(), "secret") || s.handled.Load() != 0 {
			t.Errorf("%v; handled %d", err, s.handled.Load())
		}
	})
}

func TestNegativeCostIsNamed(t *testing.T) {
	cost := pacegrpc.Cost(func(context.Context, string, any) int { return -1 })
	err := failure(t, callUnary, start(t, &service{}, guarded(&scripted{}, cost)), codes.Internal)
	if !strings.Contains(err.Error(), "Cost") {
		t.Error(err)
	}
}

func TestARefusalThatGivesNoWaitIsStillARefusal(t *testing.T) {
	ends(t, callUnary, start(t, &service{}, guarded(&scripted{err: pace.ErrRefused})), codes.ResourceExhausted, "1000")
}

func TestNilIsExempt(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		ends(t, call, start(t, &service{}, guarded(nil), paced(nil)...), codes.OK)
	})
}

func TestWhatTheLimiterIsAsked(t *testing.T) {
	cost := pacegrpc.Cost(func(_ context.Context, method string, message any) int {
		switch message.(type) {
		case nil:
			return len(method)
		case *request, *pb.SimpleRequest:
			return 2
		}
		return 3
	})
	opening := len(pb.TestService_FullDuplexCall_FullMethodName)
	both := pacegrpc.PerMessage(pacegrpc.Requests | pacegrpc.Responses)
	for name, c := range map[string]struct {
		call           caller
		opts           []pacegrpc.Option
		permits        []int
		server, client time.Duration
	}{
		"unary":            {callUnary, nil, []int{1}, 0, forever},
		"unary with cost":  {callUnary, []pacegrpc.Option{cost, both}, []int{2}, 0, forever},
		"unary with wait":  {callUnary, []pacegrpc.Option{pacegrpc.MaxWait(7)}, []int{1}, 7, 7},
		"stream":           {converse(2), []pacegrpc.Option{cost}, []int{opening}, 0, forever},
		"requests":         {converse(2), []pacegrpc.Option{cost, pacegrpc.PerMessage(pacegrpc.Requests)}, []int{2, 2}, forever, forever},
		"responses":        {converse(2), []pacegrpc.Option{cost, pacegrpc.PerMessage(pacegrpc.Responses)}, []int{3, 3}, forever, forever},
		"both with a wait": {converse(2), []pacegrpc.Option{pacegrpc.MaxWait(7), cost, both}, []int{2, 3, 2, 3}, 7, 7},
		"no messages":      {converse(0), []pacegrpc.Option{both}, nil, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			server, client := &scripted{}, &scripted{}
			ends(t, c.call, start(t, &service{}, guarded(server, c.opts...), paced(client, c.opts...)...), codes.OK)
			for limiter, maxWait := range map[*scripted]time.Duration{server: c.server, client: c.client} {
				var want []ask
				for _, permits := range c.permits {
					want = append(want, ask{permits, maxWait})
				}
				limiter.wasAsked(t, want...)
			}
		})
	}
}

func TestOnRefusedReplacesTheErrorButCannotLetThrough(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		for answer, code := range map[error]codes.Code{nil: codes.ResourceExhausted, status.Error(codes.Unavailable, "busy"): codes.Unavailable} {
			own := pacegrpc.OnRefused(func(_ context.Context, method string, err error) error {
				if !errors.Is(err, pace.ErrRefused) || !strings.HasPrefix(method, "/grpc.testing.") {
					t.Errorf("given %q, %v", method, err)
				}
				return answer
			})
			ends(t, call, start(t, &service{}, guarded(refusesAfter(0, time.Second), own)), code, "1000")
			ends(t, call, start(t, &service{}, nil, paced(refusesAfter(0, time.Second), own)...), code)
		}
	})
}

func TestDryRunNeitherRefusesNorWaitsNorPushesBack(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		var reports atomic.Int64
		opts := []pacegrpc.Option{pacegrpc.DryRun(func(_ context.Context, _ string, err error) {
			if errors.Is(err, pace.ErrRefused) {
				reports.Add(1)
			}
		}), pacegrpc.MaxWait(forever), pacegrpc.PerMessage(pacegrpc.Requests)}
		client := start(t, &service{}, guarded(pausedLimiter(t), opts...), paced(pausedLimiter(t), opts...)...)
		if ends(t, call, client, codes.OK); reports.Load() != 2 {
			t.Errorf("%d reports, want one from each side", reports.Load())
		}
	})
}

func TestCallerWhoGivesUpLeavesTheLineAndIsNoRefusal(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		opts := []pacegrpc.Option{pacegrpc.MaxWait(forever), pacegrpc.PerMessage(pacegrpc.Requests), pacegrpc.OnRefused(func(_ context.Context, _ string, err error) error {
			t.Errorf("refused: %v", err)
			return nil
		})}
		limiter := pausedLimiter(t)
		for _, client := range []pb.TestServiceClient{start(t, &service{}, guarded(limiter, opts...)), start(t, &service{}, nil, paced(limiter, opts...)...)} {
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				awaitWaiters(t, limiter, 1)
				cancel()
			}()
			if _, err := call(ctx, client); status.Code(err) != codes.Canceled {
				t.Error(err)
			}
			awaitWaiters(t, limiter, 0)
		}
	})
}

func TestMessagesAreSlowedNotLost(t *testing.T) {
	s, began := &service{}, time.Now()
	client := start(t, s, guarded(pace.New(pace.Bucket(pace.PerSecond(100), 1)), pacegrpc.PerMessage(pacegrpc.Requests)))
	ends(t, converse(21), client, codes.OK)
	if took := time.Since(began); took < 200*time.Millisecond || s.handled.Load() != 21 {
		t.Errorf("%d messages in %v", s.handled.Load(), took)
	}
}

func TestHandlerCannotHideARefusedMessage(t *testing.T) {
	careless := &service{duplex: func(stream pb.TestService_FullDuplexCallServer) error {
		_, refusal := stream.Recv()
		if _, err := stream.Recv(); refusal == nil || !errors.Is(err, refusal) || !errors.Is(stream.Send(&response{}), refusal) {
			t.Errorf("the stream went on after %v", refusal)
		}
		return nil
	}}
	client := start(t, careless, guarded(refusesAfter(0, time.Second), pacegrpc.PerMessage(pacegrpc.Requests)))
	ends(t, converse(1), client, codes.ResourceExhausted, "1000")
}

// meets refuses once as many calls have come as the group counts.
type meets struct{ *sync.WaitGroup }

func (m meets) AcquireWithin(context.Context, int, time.Duration) (pace.Grant, error) {
	m.Done()
	m.Wait()
	return pace.Grant{}, &pace.RefusedError{RetryAfter: time.Second}
}

func TestStackedRefusalsSendOnePushback(t *testing.T) {
	both := meets{&sync.WaitGroup{}}
	both.Add(2)
	s := &service{duplex: func(stream pb.TestService_FullDuplexCallServer) error {
		sent := make(chan error)
		go func() { sent <- stream.Send(&response{}) }()
		_, err := stream.Recv()
		return errors.Join(err, <-sent)
	}}
	stacked := slices.Concat(guarded(both, pacegrpc.PerMessage(pacegrpc.Requests)), guarded(both, pacegrpc.PerMessage(pacegrpc.Responses)))
	ends(t, converse(1), start(t, s, stacked), codes.ResourceExhausted, "1000")

	eachKindOfCall(t, func(t *testing.T, call caller) {
		stacked := slices.Concat(guarded(refusesAfter(1, time.Second)), guarded(refusesAfter(0, time.Minute)))
		client := start(t, &service{}, stacked)
		ends(t, call, client, codes.ResourceExhausted, "60000")
		ends(t, call, client, codes.ResourceExhausted, "1000")
	})
}

func TestMisusePanicsAtSetUp(t *testing.T) {
	for name, option := range map[string]func(){
		"unary server":  func() { pacegrpc.UnaryServerInterceptor(nil) },
		"stream server": func() { pacegrpc.StreamServerInterceptor(nil) },
		"unary client":  func() { pacegrpc.UnaryClientInterceptor(nil) },
		"stream client": func() { pacegrpc.StreamClientInterceptor(nil) },
		"DryRun":        func() { pacegrpc.DryRun(nil) },
		"MaxPause":      func() { pacegrpc.MaxPause(-1) },
		"PerMessage":    func() { pacegrpc.PerMessage(pacegrpc.Requests & pacegrpc.Responses) },
	} {
		func() {
			defer func() {
				if err, _ := recover().(error); err == nil || !strings.HasPrefix(err.Error(), "pacegrpc: ") {
					t.Errorf("%s panicked with %v", name, err)
				}
			}()
			option()
		}()
	}
}

func TestAnOptionThatDoesNotApplyPanics(t *testing.T) {
	server, client := exempt[pace.Acquirer], exempt[pace.Pauser]
	pause, pass, perMessage := pacegrpc.MaxPause(0), pacegrpc.PassGrant(), pacegrpc.PerMessage(pacegrpc.Requests)
	for option, misuses := range map[string][]func(){
		"MaxPause": {
			func() { pacegrpc.UnaryServerInterceptor(server, pause) },
			func() { pacegrpc.StreamServerInterceptor(server, pause) },
		},
		"PerMessage": {
			func() { pacegrpc.UnaryServerInterceptor(server, perMessage) },
			func() { pacegrpc.UnaryClientInterceptor(client, perMessage) },
		},
		"PassGrant": {
			func() { pacegrpc.UnaryClientInterceptor(client, pass) },
			func() { pacegrpc.StreamClientInterceptor(client, pass) },
			func() { pacegrpc.StreamServerInterceptor(server, pass, perMessage) },
		},
	} {
		for i, misuse := range misuses {
			if got := panicOf(misuse); !strings.HasPrefix(got, "pacegrpc: "+option) {
				t.Errorf("misuse %d of %s panicked with %s", i, option, got)
			}
		}
	}
}
