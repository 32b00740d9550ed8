package pacegrpc

import (
	"context"
	"errors"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/pace/pace"
)

// pushbackKey is the trailer that retry policies obey. It holds the milliseconds
// to wait; a negative number, or more than one, means "do not retry".
const pushbackKey = "grpc-retry-pushback-ms"

// unknownWait stands in when a limiter refuses without saying for how long.
const unknownWait = time.Second

var doNotRetry = metadata.Pairs(pushbackKey, "-1")

// denial is a limiter's error as a status error.
type denial struct {
	cause error
	*verdict
}

func (d *denial) Error() string              { return d.status.String() }
func (d *denial) GRPCStatus() *status.Status { return d.status }
func (d *denial) Unwrap() error              { return d.cause }

// verdict is what the caller is told. It is immutable.
type verdict struct {
	status    *status.Status
	trailer   metadata.MD
	millis    int64 // until a retry will pass
	abandoned bool  // the caller had gone, so nothing was refused
}

var (
	tooLarge = &verdict{
		status:  status.New(codes.ResourceExhausted, "pacegrpc: the request costs more than the rate limit can ever grant"),
		trailer: doNotRetry,
	}
	// The cause may name hosts that are no business of a server's callers.
	limiterFailed = &verdict{status: status.New(codes.Unavailable, "pacegrpc: the rate limiter is unavailable")}
)

func (g *gate) judge(ctx context.Context, err error) *verdict {
	if refused, ok := errors.AsType[*pace.RefusedError](err); ok {
		return comeBackAfter(refused.RetryAfter)
	}
	switch {
	case errors.Is(err, pace.ErrRefused):
		return comeBackAfter(unknownWait)
	case errors.Is(err, pace.ErrTooLarge):
		return tooLarge
	case errors.Is(err, errNegativeCost):
		return &verdict{status: status.New(codes.Internal, err.Error())}
	case ctx.Err() != nil:
		return &verdict{status: status.FromContextError(ctx.Err()), abandoned: true}
	case g.kind&clients != 0:
		return &verdict{status: status.Newf(codes.Unavailable, "%s: %v", limiterFailed.status.Message(), err)}
	}
	return limiterFailed
}

// recentRefusals keeps verdicts by their milliseconds. Encoding a status with
// details costs many times what deciding does, and refusals come in floods.
var recentRefusals [1024]atomic.Pointer[verdict]

func comeBackAfter(wait time.Duration) *verdict {
	// Rounded up, so that the retry is not early.
	millis := int64((max(wait, 1)-1)/time.Millisecond) + 1
	cached := &recentRefusals[millis%int64(len(recentRefusals))]
	v := cached.Load()
	if v == nil || v.millis != millis {
		v = newRefusal(millis)
		cached.Store(v)
	}
	return v
}

func newRefusal(millis int64) *verdict {
	digits := strconv.FormatInt(millis, 10)
	delay := &durationpb.Duration{Seconds: millis / 1000, Nanos: int32(millis%1000) * 1e6}
	v := &verdict{millis: millis, trailer: doNotRetry}
	// WithDetails fails only for the code OK or a message that cannot be encoded.
	v.status, _ = status.New(codes.ResourceExhausted, "pacegrpc: over the rate limit; retry after "+digits+" ms").
		WithDetails(&errdetails.RetryInfo{RetryDelay: delay})
	// A larger number overflows in some clients.
	if millis <= math.MaxInt32 {
		v.trailer = metadata.MD{pushbackKey: {digits}}
	}
	return v
}
