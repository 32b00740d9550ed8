package pacegrpc_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/pacegrpc"
)

func withPlaces(places int) *pace.Limiter {
	return pace.New(pace.Window(1000, time.Hour), pace.MaxInFlight(places))
}

func awaitInFlight(t *testing.T, when string, limiter *pace.Limiter, want int) {
	t.Helper()
	for began := time.Now(); limiter.Status().InFlight != want; time.Sleep(time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatalf("%s: %d in flight, want %d", when, limiter.Status().InFlight, want)
		}
	}
}

// inHandler runs f where a handler would be.
func inHandler(f func(context.Context)) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			f(ctx)
			return next(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			f(stream.Context())
			return next(server, stream)
		}),
	}
}

func TestACallHoldsAPlaceOnEachSideUntilItEnds(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		dry := pacegrpc.DryRun(func(context.Context, string, error) {})
		for _, opts := range [][]pacegrpc.Option{nil, {dry}} {
			for _, code := range []codes.Code{codes.OK, codes.Internal} {
				server, client := withPlaces(2), withPlaces(2)
				holding := func(want int) {
					if s, c := server.Status().InFlight, client.Status().InFlight; s != want || c != want {
						t.Errorf("the server holds %d and the client %d, want %d", s, c, want)
					}
				}
				serverOpts := slices.Concat(guarded(server, opts...), inHandler(func(context.Context) { holding(1) }))
				ends(t, call, start(t, &service{fail: status.Error(code, "")}, serverOpts, paced(client, opts...)...), code)
				holding(0)
			}
		}
	})
}

type bareStream struct{ grpc.ServerStream }

func (bareStream) Context() context.Context { return context.Background() }

func TestAPanicFreesThePlace(t *testing.T) {
	ctx, limiter := t.Context(), withPlaces(1)
	server := func(context.Context, string) pace.Acquirer { return limiter }
	client := func(context.Context, string) pace.Pauser { return limiter }
	for name, call := range map[string]func(){
		"unary server": func() {
			_, _ = pacegrpc.UnaryServerInterceptor(server, pacegrpc.PassGrant())(ctx, nil, &grpc.UnaryServerInfo{}, nil)
		},
		"stream server": func() { _ = pacegrpc.StreamServerInterceptor(server)(nil, bareStream{}, &grpc.StreamServerInfo{}, nil) },
		"unary client":  func() { _ = pacegrpc.UnaryClientInterceptor(client)(ctx, "", nil, nil, nil, nil) },
		"stream client": func() { _, _ = pacegrpc.StreamClientInterceptor(client)(ctx, &grpc.StreamDesc{}, nil, "", nil) },
	} {
		before := limiter.Status().Remaining
		if got, now := panicOf(call), limiter.Status(); got == "<nil>" || now.InFlight != 0 || now.Remaining != before-1 {
			t.Fatalf("%s: after the panic %s: %+v", name, got, now)
		}
	}
}

func TestAnAbandonedStreamFreesItsPlace(t *testing.T) {
	var conn *grpc.ClientConn
	spy := grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, c *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		conn = c
		return open(ctx, desc, c, method, opts...)
	})
	for name, abandon := range map[string]func(pb.TestService_FullDuplexCallClient, context.CancelFunc){
		"cancelled":         func(_ pb.TestService_FullDuplexCallClient, cancel context.CancelFunc) { cancel() },
		"connection closed": func(pb.TestService_FullDuplexCallClient, context.CancelFunc) { conn.Close() },
		"a send fails":      func(s pb.TestService_FullDuplexCallClient, _ context.CancelFunc) { _ = s.SendMsg("no message") },
	} {
		server, client := withPlaces(1), withPlaces(1)
		ctx, cancel := context.WithCancel(t.Context())
		stream, err := start(t, &service{}, guarded(server), append(paced(client), spy)...).FullDuplexCall(ctx)
		if err != nil {
			t.Fatal(err)
		}
		awaitInFlight(t, "open at the server", server, 1)
		awaitInFlight(t, "open", client, 1)
		abandon(stream, cancel)
		awaitInFlight(t, name, client, 0)
		awaitInFlight(t, name+", at the server", server, 0)
		cancel()
	}
}

func TestAStreamThatNeverReachesGRPCStillFreesItsPlace(t *testing.T) {
	limiter := withPlaces(1)
	intercept := pacegrpc.StreamClientInterceptor(func(context.Context, string) pace.Pauser { return limiter })
	ctx, cancel := context.WithCancel(t.Context())
	_, _ = intercept(ctx, &grpc.StreamDesc{}, nil, "", func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
		return struct{ grpc.ClientStream }{}, nil
	})
	awaitInFlight(t, "open", limiter, 1)
	cancel()
	awaitInFlight(t, "cancelled", limiter, 0)
}

func TestMessagesKeepNoPlace(t *testing.T) {
	limiter, opts := withPlaces(1), []pacegrpc.Option{pacegrpc.PerMessage(pacegrpc.Requests | pacegrpc.Responses), pacegrpc.MaxWait(0)}
	ends(t, converse(3), start(t, &service{}, guarded(limiter, opts...), paced(limiter, opts...)...), codes.OK)
	if now := limiter.Status(); now.InFlight != 0 || now.Remaining != 1000-3*4 {
		t.Errorf("%+v", now)
	}
}

func TestARefusalForWantOfAPlaceInvitesAQuickRetry(t *testing.T) {
	limiter := withPlaces(1)
	_, _ = limiter.Acquire(t.Context(), 1)
	ends(t, callUnary, start(t, &service{}, guarded(limiter)), codes.ResourceExhausted, "100")
}

func TestBothSidesSettleACostKnownAfterwards(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		server, client := withPlaces(1), withPlaces(1)
		cost := pacegrpc.Cost(func(context.Context, string, any) int { return 500 })
		settle := inHandler(func(ctx context.Context) {
			if grant, ok := pace.GrantFrom(ctx); !ok || grant.Settle(ctx, 7) != nil {
				t.Error("no grant to settle")
			}
		})
		conn := start(t, &service{}, slices.Concat(guarded(server, cost, pacegrpc.PassGrant()), settle), paced(client, cost)...)
		ctx, estimate := pace.WithEstimate(t.Context(), 100)
		for range 2 {
			if _, err := call(ctx, conn); err != nil {
				t.Fatal(err)
			}
		}
		err := estimate.Settle(ctx, 30)
		if s, c := server.Status(), client.Status(); err != nil || s != (pace.Status{Remaining: 986}) || c != (pace.Status{Remaining: 870}) {
			t.Errorf("%v; the server has %+v and the client %+v", err, s, c)
		}
	})
}
