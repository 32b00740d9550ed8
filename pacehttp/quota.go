package pacehttp

import (
	"math"
	"strconv"
	"sync/atomic"

	"github.com/pace/pace"
)

// maxQuotas is more than the plans of most servers. Past it, texts are made again.
const maxQuotas = 16

// quota is a rate as headers spell it. Its texts are empty if the rate is unknown.
type quota struct {
	rate    pace.Rate
	permits string // for X-RateLimit-Limit
	policy  string // for RateLimit-Policy
}

// quotas remembers the rates last announced, which seldom change.
type quotas struct {
	recent [maxQuotas]atomic.Pointer[quota]
	added  atomic.Uint32
}

func (c *quotas) of(rate pace.Rate, quotedName string) *quota {
	for i := range c.recent {
		if q := c.recent[i].Load(); q != nil && q.rate == rate {
			return q
		}
	}
	q := &quota{rate: rate}
	if permits, seconds, known := wholeRate(rate); known {
		q.permits = strconv.FormatInt(permits, 10)
		q.policy = quotedName + ";q=" + q.permits + ";w=" + strconv.FormatInt(seconds, 10)
	}
	c.recent[(c.added.Add(1)-1)%maxQuotas].Store(q)
	return q
}

// wholeRate gives a rate as whole permits in whole seconds, since the headers
// have no fractions. It stretches the period until that is exact, and failing
// that understates the rate.
func wholeRate(rate pace.Rate) (permits, seconds int64, known bool) {
	period := rate.Period().Seconds()
	if !(rate.Permits() > 0 && period > 0) {
		return 0, 0, false
	}
	const noise = 1e-15 // of float64 arithmetic
	shortest := min(math.Ceil(period/min(rate.Permits(), 1)*(1-noise)), maxInteger)
	var quota, window float64
	for _, stretch := range [...]float64{1, 2, 3, 4, 5, 10, 60, 100, 1000} {
		window = shortest * stretch
		quota = min(rate.Permits()*(window/period), maxInteger)
		if whole := math.Floor(quota + 0.5); math.Abs(quota-whole) <= whole*noise {
			quota = whole
			break
		}
	}
	return int64(max(quota, 1)), int64(min(window, maxInteger)), true
}
