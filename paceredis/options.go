package paceredis

import (
	"fmt"
	"time"

	"github.com/pace/pace"
)

const (
	defaultTimeout    = 750 * time.Millisecond
	defaultMaxWaiters = 1 << 14
)

// An Option adjusts a [Keyed].
type Option func(*settings)

type settings struct {
	timeout    time.Duration
	maxWaiters int
	fallback   *pace.Keyed
}

func settingsOf(opts []Option) settings {
	s := settings{timeout: defaultTimeout, maxWaiters: defaultMaxWaiters}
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
// key; further ones are refused at once. The default is 16,384, and 0 lets
// nobody wait. It panics if n is negative.
func MaxWaiters(n int) Option {
	if n < 0 {
		panic(fmt.Errorf("paceredis: MaxWaiters must be 0 or more, not %d", n))
	}
	return func(s *settings) { s.maxWaiters = n }
}

// Fallback names a limit that decides, in memory, the calls for permits that
// would fail with [ErrUnavailable]. Its grants have [pace.Grant.Fallback] set.
// Each process applies it to each key apart, so give it one process's share. It
// panics with the error of [pace.Limit.Validate].
func Fallback(limit pace.Limit) Option {
	if err := limit.Validate(); err != nil {
		panic(fmt.Errorf("paceredis: Fallback: %w", err))
	}
	return func(s *settings) { s.fallback = pace.NewKeyed(limit) }
}
