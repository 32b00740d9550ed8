package pacegrpc

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
)

// heed acts on the error that ended a call. If it is a request to slow down, a
// limiter that learns hears of it through grant, and any other is paused.
func (g *gate) heed(ctx context.Context, limiter pace.Pauser, grant *pace.Grant, err error, trailer metadata.MD) {
	if _, local := errors.AsType[*denial](err); local {
		return // another interceptor's limit says nothing about this one's
	}
	s := status.Convert(err)
	switch wait, throttled := readThrottle(s, trailer); {
	case throttled && adapter.Learns(grant):
		grant.Throttled(min(wait, g.maxPause))
	case throttled:
		adapter.Pause(ctx, limiter, min(wait, g.maxPause))
	case wasServed(s.Code()):
		grant.Accepted()
	}
}

// readThrottle reports whether a call was refused as too fast, with the wait if
// the server gave one.
func readThrottle(s *status.Status, trailer metadata.MD) (wait time.Duration, throttled bool) {
	wait = pushback(trailer)
	switch s.Code() {
	case codes.ResourceExhausted:
		// gRPC gives this code to an oversized message too, and we to a call that can
		// never fit. Going slower helps neither.
		hopeless := wait < 0 || strings.Contains(s.Message(), "larger than max") || strings.Contains(s.Message(), "message too large")
		wait = max(wait, retryDelay(s))
		return wait, wait > 0 || !hopeless
	case codes.Unavailable:
		wait = max(wait, retryDelay(s))
		return wait, wait > 0 || strings.Contains(s.Message(), "HTTP status code received from server: 429")
	case codes.DeadlineExceeded, codes.Canceled:
		// A retry policy sleeps out the pushback even past the deadline. The refusal's
		// status is then lost, but its trailer is not.
		return wait, wait > 0
	default:
		return 0, false
	}
}

// wasServed is true of the errors that only a handler gives, so that the call has
// passed the server's limit.
func wasServed(code codes.Code) bool {
	switch code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition, codes.OutOfRange:
		return true
	default:
		return false
	}
}

func retryDelay(s *status.Status) (longest time.Duration) {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			longest = max(longest, info.GetRetryDelay().AsDuration())
		}
	}
	return longest
}

// pushback is negative for "do not retry", and 0 if the trailer says nothing.
func pushback(trailer metadata.MD) time.Duration {
	values := trailer[pushbackKey]
	if len(values) != 1 {
		return 0
	}
	// ParseInt gives 0 for what is no number, and the nearest for one too large.
	millis, _ := strconv.ParseInt(values[0], 10, 64)
	return time.Duration(min(max(millis, -1), pace.Forever.Milliseconds())) * time.Millisecond
}
