package paceredis

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"net/url"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
)

// A Keyed applies one limit to each key apart, together with every other Keyed
// of the same name on the same server. A new key is like one that has long been
// idle, and its state expires as soon as it is so again.
//
// A Keyed is safe for concurrent use, runs goroutines only while calls are under
// way, and needs no closing. Make one with [New] and keep it: only calls through
// the same Keyed share a round trip.
type Keyed struct {
	*link
	prefix string
	seed   maphash.Seed
	terms  atomic.Pointer[terms]
	memos  memos
}

// New returns a limiter that keeps its state in Redis under name, which may be
// any text. It sends nothing until it is used, and leaves client as it is. It
// panics with the error of [pace.Limit.Validate].
func New(client redis.UniversalClient, name string, limit pace.Limit, opts ...Option) *Keyed {
	// A nil pointer would otherwise panic later, in a goroutine that nobody can recover.
	if client == nil || client == (*redis.Client)(nil) || client == (*redis.ClusterClient)(nil) || client == (*redis.Ring)(nil) {
		panic("paceredis: New needs a client, not nil")
	}
	t, err := newTerms(limit)
	if err != nil {
		panic(err)
	}
	k := &Keyed{link: newLink(client, settingsOf(opts)), prefix: "pace:" + escape(name) + ":", seed: maphash.MakeSeed()}
	k.terms.Store(t)
	return k
}

// For returns the limiter of one key, which may be any text.
func (k *Keyed) For(key string) Key { return Key{k, key} }

// Limit returns the limit that this Keyed applies.
func (k *Keyed) Limit() pace.Limit { return k.terms.Load().limit }

// SetLimit changes the limit of this Keyed, and of no other process. Each key
// keeps its usage, as for [pace.Limiter.SetLimit], and is converted when it is
// next used; callers who already wait keep their times. An invalid limit is an
// error and changes nothing.
func (k *Keyed) SetLimit(limit pace.Limit) error {
	t, err := newTerms(limit)
	if err == nil && limit != k.Limit() {
		k.terms.Store(t)
	}
	return err
}

// longestText bounds what a name or a key adds to the name of a Redis key.
const longestText = 128

// escape leaves no colon, which would blur where a name ends, and no brace,
// which would choose a Cluster slot.
func escape(text string) string {
	if len(text) > longestText {
		return fmt.Sprintf("#%x", sha256.Sum256([]byte(text)))
	}
	return url.QueryEscape(text)
}
