package pacegrpc

import (
	"context"
	"errors"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pace/pace"
)

// pauseTimeout bounds how long a shared limiter can hold up a server's answer.
const pauseTimeout = time.Second

// heed pauses limiter if err is a server's request to come back later.
func (g *gate) heed(ctx context.Context, limiter pace.Pauser, err error, trailer func() metadata.MD) {
	if _, local := errors.AsType[*denial](err); local {
		return // another interceptor's limit says nothing about this one's
	}
	s := status.Convert(err)
	if s.Code() != codes.ResourceExhausted && s.Code() != codes.Unavailable {
		return
	}
	if d := min(max(retryDelay(s), pushback(trailer())), g.maxPause); d > 0 {
		// The others are owed the pause even if this caller has gone.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
		defer cancel()
		// The caller is owed the server's error, whether or not this works.
		_ = limiter.Pause(ctx, d)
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

func pushback(trailer metadata.MD) time.Duration {
	values := trailer[pushbackKey]
	if len(values) != 1 {
		return 0
	}
	// ParseInt gives 0 for what is no number, and the nearest for one too large.
	millis, _ := strconv.ParseInt(values[0], 10, 64)
	return time.Duration(min(max(millis, 0), forever.Milliseconds())) * time.Millisecond
}
