package pacehttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/pace/pace"
)

var errNegativeCost = errors.New("pacehttp: Cost must be 0 or more")

// demand is what a request asks of its limiter.
type demand struct {
	cost    func(*http.Request) int
	maxWait time.Duration
}

func (d *demand) costOf(r *http.Request) int {
	if d.cost == nil {
		return 1
	}
	return d.cost(r)
}

// acquire fills in grant, which is too large to return cheaply.
func (d *demand) acquire(ctx context.Context, limiter pace.Acquirer, permits int, grant *pace.Grant) (err error) {
	if permits < 0 {
		return fmt.Errorf("%w, not %d", errNegativeCost, permits)
	}
	*grant, err = limiter.AcquireWithin(ctx, permits, d.maxWait)
	return err
}
