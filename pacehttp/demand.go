package pacehttp

import (
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/pace/pace"
)

const forever = time.Duration(math.MaxInt64)

var errNegativeCost = errors.New("pacehttp: the request's Cost is negative")

// demand is what a request asks of its limiter.
type demand struct {
	cost    func(*http.Request) int
	maxWait time.Duration
}

func (d *demand) acquire(r *http.Request, limiter pace.Acquirer) (pace.Grant, error) {
	permits := 1
	if d.cost != nil {
		if permits = d.cost(r); permits < 0 {
			return pace.Grant{}, errNegativeCost
		}
	}
	return limiter.AcquireWithin(r.Context(), permits, d.maxWait)
}
