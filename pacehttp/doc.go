// Package pacehttp applies rate limits to HTTP servers and clients.
//
// [Middleware] guards a handler and tells callers when to come back, and
// [ClientIP] says who is calling. A [Transport] paces a client and holds it back
// when a server asks. Both take a function that chooses the limiter for each
// request, which may be local, shared through Redis, or one of your own.
package pacehttp
