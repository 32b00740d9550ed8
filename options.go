package pace

import "fmt"

const (
	defaultMaxWaiters = 1 << 20
	defaultMaxKeys    = 1 << 22
)

// An Option sets a bound of a [Limiter] or a [Keyed].
type Option func(*bounds)

type bounds struct{ waiters, keys int }

func boundsOf(opts []Option) bounds {
	b := bounds{defaultMaxWaiters, defaultMaxKeys}
	for _, opt := range opts {
		opt(&b)
	}
	return b
}

// MaxWaiters bounds how many callers may wait on a Limiter, or on one key;
// further ones are refused at once. The default is 1,048,576, and 0 lets nobody
// wait. It panics if n is negative.
func MaxWaiters(n int) Option {
	if n < 0 {
		panic(fmt.Errorf("pace: MaxWaiters must be 0 or more, not %d", n))
	}
	return func(b *bounds) { b.waiters = n }
}

// MaxKeys bounds how many keys a [Keyed] remembers; at the bound, those nearest
// to idle make room for newcomers. The default is 4,194,304. A Limiter ignores
// it. It panics if n is less than 1.
func MaxKeys(n int) Option {
	if n < 1 {
		panic(fmt.Errorf("pace: MaxKeys must be 1 or more, not %d", n))
	}
	return func(b *bounds) { b.keys = n }
}
