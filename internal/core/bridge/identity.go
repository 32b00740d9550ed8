package bridge

// Identity returns a value that is equal for two limiters that are the same key
// under the same limit, which those from two calls of Keyed.Under are not.
// Any other limiter is its own identity.
var Identity func(limiter any) any
