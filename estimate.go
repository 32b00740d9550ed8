package pace

import (
	"context"
	"errors"

	"github.com/pace/pace/internal/core/bridge"
)

// An Estimate is the cost of a call whose grant is out of reach, as it is taken by
// a Transport or an interceptor beneath an SDK. It is safe for concurrent use.
// Make one for each call with [WithEstimate].
type Estimate struct{ attempts bridge.Estimate }

// WithEstimate returns a context under which pacehttp's Transport and pacegrpc's
// client interceptors charge n permits for each attempt at a call, in place of
// their Cost. If n is negative, the call fails.
func WithEstimate(ctx context.Context, n int) (context.Context, *Estimate) {
	e := &Estimate{bridge.Estimate{Permits: n}}
	return context.WithValue(ctx, bridge.EstimateKey{}, &e.attempts), e
}

// Settle corrects the last attempt to its true cost, as [Grant.Settle] does.
// Earlier attempts, which were retried or redirected, stay spent. If the last got
// no permits, there is nothing to correct.
func (e *Estimate) Settle(ctx context.Context, actual int) error {
	if actual < 0 {
		return errNegative(actual)
	}
	var failures []error
	for _, grant := range e.attempts.Grants() {
		failures = append(failures, grant.Settle(ctx, actual))
	}
	return errors.Join(failures...)
}

// GrantFrom returns the grant that let a request in, for its handler to settle.
// There is one only under the option PassGrant of pacehttp or pacegrpc, and not
// for a request that was exempt or that only DryRun let through. Of several, it
// is the innermost.
func GrantFrom(ctx context.Context) (*Grant, bool) {
	grant, ok := ctx.Value(bridge.GrantKey{}).(*Grant)
	return grant, ok
}
