package pace

import (
	"fmt"
	"slices"
)

const (
	defaultMaxWaiters = 1 << 20
	defaultMaxKeys    = 1 << 22
)

// An Option sets a bound. Each says what it applies to; anything else panics on it.
type Option func(*bounds)

type bounds struct {
	waiters, keys int
	inFlight      int // 0 is no bound

	owner   string // the constructor
	accepts []string
}

// boundsOf applies the options of a constructor, which accepts only those named.
func boundsOf(owner string, opts []Option, accepts ...string) bounds {
	defaults := bounds{waiters: defaultMaxWaiters, keys: defaultMaxKeys}
	if len(opts) == 0 {
		return defaults // an option needs them on the heap
	}
	b := defaults
	b.owner, b.accepts = owner, slices.Clone(accepts)
	for _, opt := range opts {
		opt(&b)
	}
	return b
}

func option(name string, n, least int, set Option) Option {
	if n < least {
		panic(fmt.Errorf("pace: %s must be %d or more, not %d", name, least, n))
	}
	return func(b *bounds) {
		if !slices.Contains(b.accepts, name) {
			panic(fmt.Errorf("pace: %s does not apply to %s", name, b.owner))
		}
		set(b)
	}
}

// MaxWaiters bounds how many callers may wait on a Limiter, on a [Fair], or on
// one key; further ones are refused at once. The default is 1,048,576, and 0 lets
// nobody wait. It panics if n is negative.
func MaxWaiters(n int) Option {
	return option("MaxWaiters", n, 0, func(b *bounds) { b.waiters = n })
}

// MaxKeys bounds how many keys a [Keyed] or an [Adaptive] remembers; at the bound,
// others make way for newcomers. The default is 4,194,304, or 262,144 for an
// Adaptive, whose keys are larger. It panics if n is less than 1.
func MaxKeys(n int) Option {
	return option("MaxKeys", n, 1, func(b *bounds) { b.keys = n })
}

// MaxInFlight bounds how many grants of a Limiter, or of one key, may be in use
// at once. A call then needs a free place as well as its permits, and holds the
// place until [Grant.Done], Settle or Cancel. TryAcquire and Wait need a free
// place and hold none. It panics if n is less than 1.
func MaxInFlight(n int) Option {
	return option("MaxInFlight", n, 1, func(b *bounds) { b.inFlight = n })
}
