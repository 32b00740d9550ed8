package paceredis

import (
	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/shared"
)

// A Keyed applies one limit to each key apart, together with every other Keyed
// of the same name on the same server. A new key is like one that has long been
// idle, and its state expires as soon as it is so again.
//
// A Keyed is safe for concurrent use, runs goroutines only while calls are under
// way, and needs no closing. Make one with [New] and keep it: only calls through
// the same Keyed share a round trip, a line and a lease.
type Keyed struct {
	view     *shared.View
	fallback *pace.Keyed
}

// New returns a limiter that keeps its state in Redis under name, which may be
// any text. It sends nothing until it is used, and leaves client as it is. It
// panics with the error of [pace.Limit.Validate].
func New(client redis.UniversalClient, name string, limit pace.Limit, opts ...Option) *Keyed {
	// A nil pointer would otherwise panic later, far from the mistake.
	if client == nil || client == (*redis.Client)(nil) || client == (*redis.ClusterClient)(nil) || client == (*redis.Ring)(nil) {
		panic("paceredis: New needs a client, not nil")
	}
	s := settingsOf(opts)
	view, err := shared.New(shared.Config{
		Store: newLink(client, name, s), Encode: encodeLimit, MaxWaiters: int64(s.maxWaiters),
		CountsPlaces: s.maxInFlight > 0, Timeout: s.timeout, Unanswered: unavailable,
	}, limit)
	if err != nil {
		panic(err)
	}
	return &Keyed{view, s.newFallback()}
}

// For returns the limiter of one key, which may be any text.
func (k *Keyed) For(key string) Key { return Key{shared.Key{View: k.view, Name: key}, k.fallback} }

// Under returns the same keys and their usage, judged by another limit, as
// [pace.Keyed.Under] does. It is cheap enough to call for each request. It panics
// with the error of [pace.Limit.Validate].
func (k *Keyed) Under(limit pace.Limit) *Keyed {
	view, err := k.view.Under(limit)
	if err != nil {
		panic(err)
	}
	return &Keyed{view, k.fallback}
}

// Limit returns the limit that this Keyed applies.
func (k *Keyed) Limit() pace.Limit { return k.view.Limit() }

// SetLimit changes the limit of this Keyed, for those who wait too, and of no other
// process. Each key keeps its usage, as for [pace.Limiter.SetLimit], and is converted
// when it is next used. An invalid limit is an error and changes nothing.
func (k *Keyed) SetLimit(limit pace.Limit) error { return k.view.SetLimit(limit) }
