package pacegrpc_test

import (
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/pacegrpc"
	"github.com/pace/pace/paceredis"
)

func sharedKey(server *redistest.Server, name string, limit pace.Limit, timeout time.Duration) paceredis.Key {
	return paceredis.New(server.Client(), name, limit, paceredis.Timeout(timeout)).For("user")
}

func TestServersShareAChainThroughRedisAndFailClosedWithoutIt(t *testing.T) {
	eachKindOfCall(t, func(t *testing.T, call caller) {
		server, s, local := redistest.Start(t), &service{}, pace.New(pace.Window(10, time.Hour))
		replica := func(timeout time.Duration) pace.Acquirer {
			return pace.Chain(local, sharedKey(server, "api", pace.Window(1, time.Hour), timeout))
		}
		ends(t, call, start(t, s, guarded(replica(time.Minute))), codes.OK)
		_, err := call(t.Context(), start(t, s, guarded(replica(time.Minute))))
		if status.Code(err) != codes.ResourceExhausted || retryInfo(err) < 50*time.Minute {
			t.Error(err)
		}
		server.Freeze()
		ends(t, call, start(t, s, guarded(replica(50*time.Millisecond))), codes.Unavailable)
		if left := local.Status().Remaining; s.handled.Load() != 1 || left != 9 {
			t.Errorf("handled %d, with %d left in the first link", s.handled.Load(), left)
		}
	})
}

func TestARefusalPausesOtherProcessesThroughRedis(t *testing.T) {
	server := redistest.Start(t)
	process := func() error {
		client := paced(sharedKey(server, "client", pace.Window(100, time.Second), time.Minute), pacegrpc.MaxWait(time.Second))
		_, err := callUnary(t.Context(), start(t, &service{}, guarded(refusesAfter(0, 4*time.Minute)), client...))
		return err
	}
	// Only an error made on this side wraps ErrRefused.
	if sent, held := process(), process(); errors.Is(sent, pace.ErrRefused) || !errors.Is(held, pace.ErrRefused) || retryInfo(held) < 2*time.Minute {
		t.Errorf("first %v; then %v", sent, held)
	}
}
