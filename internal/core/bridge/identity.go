package bridge

// Identity returns a value that is equal for two limiters that draw on the same
// usage. The limiters themselves may not be, since each call of Keyed.Under makes a
// new value. One whose type was not given to Identify is its own identity.
func Identity(limiter any) any {
	for _, identify := range identifiers {
		if identity, known := identify(limiter); known {
			return identity
		}
	}
	return limiter
}

// Identify gives the Identity of the limiters of one type. Call it from init, for a
// key or for a wrapper that may hold one.
func Identify[L any](identity func(L) any) {
	identifiers = append(identifiers, func(limiter any) (any, bool) {
		if l, ok := limiter.(L); ok {
			return identity(l), true
		}
		return nil, false
	})
}

var identifiers []func(limiter any) (identity any, known bool)
