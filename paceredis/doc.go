// Package paceredis shares a [pace.Limit] among processes and machines through
// Redis or Valkey: one node, Sentinel or Cluster.
//
// A script on the server decides every call, on the server's clock. Calls that
// arrive together share a round trip. Whatever options the go-redis client has,
// a call is charged at most once and returns by its context's deadline or the
// [Timeout]. An outage is [ErrUnavailable], never a refusal or a grant, unless
// a [Fallback] is named.
package paceredis
