package paceredis

import (
	"fmt"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/shared"
)

const defaultTimeout = 750 * time.Millisecond

// An Option adjusts a [Keyed].
type Option func(*settings)

type settings struct {
	timeout     time.Duration
	maxWaiters  int
	maxInFlight int
	fallback    *pace.Limit
}

// newFallback returns the limiter for outages, if there is to be one.
func (s settings) newFallback() *pace.Keyed {
	if s.fallback == nil {
		return nil
	}
	opts := []pace.Option{pace.MaxWaiters(s.maxWaiters)}
	if s.maxInFlight > 0 {
		opts = append(opts, pace.MaxInFlight(s.maxInFlight))
	}
	return pace.NewKeyed(*s.fallback, opts...)
}

func settingsOf(opts []Option) settings {
	s := settings{timeout: defaultTimeout, maxWaiters: shared.DefaultMaxWaiters}
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

// Timeout bounds how long a call waits for Redis to answer; the wait for its
// permits does not count. The default is 750 ms. It panics unless d is positive.
func Timeout(d time.Duration) Option {
	if d <= 0 {
		panic(fmt.Errorf("paceredis: Timeout must be above zero, not %v", d))
	}
	return func(s *settings) { s.timeout = d }
}

// MaxWaiters bounds how many callers, of all processes together, may wait on one
// key; further ones are refused at once. The default is 1,048,576, and 0 lets
// nobody wait. It panics if n is negative.
func MaxWaiters(n int) Option {
	if n < 0 {
		panic(fmt.Errorf("paceredis: MaxWaiters must be 0 or more, not %d", n))
	}
	return func(s *settings) { s.maxWaiters = n }
}

// MaxInFlight bounds how many grants of one key may be in use at once, in all
// processes together, as [pace.MaxInFlight] does in one. A process that dies gives
// its places back within 15 s. Under a [Fallback] each process has n. It panics if
// n is less than 1.
func MaxInFlight(n int) Option {
	if n < 1 {
		panic(fmt.Errorf("paceredis: MaxInFlight must be 1 or more, not %d", n))
	}
	return func(s *settings) { s.maxInFlight = n }
}

// Fallback names a limit that decides, in memory, the calls for permits that
// would fail with [ErrUnavailable]. Its grants have [pace.Grant.Fallback] set.
// Each process applies it to each key apart, so give it one process's share. It
// panics with the error of [pace.Limit.Validate].
func Fallback(limit pace.Limit) Option {
	if err := limit.Validate(); err != nil {
		panic(fmt.Errorf("paceredis: Fallback: %w", err))
	}
	return func(s *settings) { s.fallback = &limit }
}
