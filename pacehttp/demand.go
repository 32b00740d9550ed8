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

// acquire fills in grant, which is too large to return cheaply.
func (d *demand) acquire(r *http.Request, limiter pace.Acquirer, grant *pace.Grant) (err error) {
	permits := 1
	if d.cost != nil {
		if permits = d.cost(r); permits < 0 {
			return fmt.Errorf("%w, not %d", errNegativeCost, permits)
		}
	}
	*grant, err = limiter.AcquireWithin(r.Context(), permits, d.maxWait)
	return err
}
