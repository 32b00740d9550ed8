// Package pacegrpc limits gRPC calls, or the messages of streams, on servers and
// on clients.
//
// Each interceptor takes a function that chooses the limiter for a call, or
// returns nil to exempt it. A server refuses a call that is over the limit with
// RESOURCE_EXHAUSTED and says when to come back, both in a RetryInfo detail and
// in the pushback trailer that gRPC's retry policies obey. A client waits for its
// permits, and pauses its limiter when a server says so.
//
// The errors that the interceptors make are status errors that also wrap the
// limiter's error, so errors.Is(err, pace.ErrRefused) works on the side that
// refused.
package pacegrpc
