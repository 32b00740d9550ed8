package pacehttp

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/pace/pace"
)

const forever = time.Duration(math.MaxInt64)

var errNegativeCost = errors.New("pacehttp: Cost must be 0 or more")

// demand is what a request asks of its limiter.
type demand struct {
	cost    func(*http.Request) int
	maxWait time.Duration
}

func (d *demand) acquire(r *http.Request, limiter pace.Acquirer) (pace.Grant, error) {
	permits := 1
	if d.cost != nil {
		if permits = d.cost(r); permits < 0 {
			return pace.Grant{}, fmt.Errorf("%w, not %d", errNegativeCost, permits)
		}
	}
	return limiter.AcquireWithin(r.Context(), permits, d.maxWait)
}
