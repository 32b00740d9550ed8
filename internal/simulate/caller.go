package simulate

import "github.com/pace/pace/internal/core/model"

// Caller asks again as soon as it has been granted.
type Caller struct{ limiter *limiter }

// NewCaller returns a caller at time 0.
func (s Subject) NewCaller() Caller { return Caller{s.newLimiter()} }

// Call returns when the next call is granted, and how long it waited.
func (c Caller) Call() (granted, waited Seconds, err error) {
	asked := c.limiter.now
	_, err = c.limiter.acquire(asked, model.Never)
	return Seconds(c.limiter.now), Seconds(c.limiter.now - asked), err
}
