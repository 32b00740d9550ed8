package pace

import (
	"time"

	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/queue"
)

func init() {
	bridge.OnDone = func(g bridge.Grant, done func()) {
		grant := g.(*Grant)
		grant.issuer = watchedPlace{relay{grant.issuer}, done}
	}
	bridge.Identify(func(k Key) any { return keyIdentity{k.keyed.first.keyspace, k.hash} })
	bridge.Identify(func(c costed) any { return bridge.Identity(c.link) })
	bridge.Identify(func(c chain) any {
		identity := chainIdentity{more: bridge.Identity(c.more)}
		for i, link := range c.links {
			identity.links[i] = bridge.Identity(link)
		}
		return identity
	})
}

type keyIdentity struct {
	keys *keyspace
	hash uint64
}

type chainIdentity struct {
	links [len(chain{}.links)]any
	more  any
}

// relay passes everything on to another issuer. Embed it to change one thing.
type relay struct{ issuer }

func (r relay) release(key uint64) { r.issuer.(releaser).release(key) }

func (r relay) learn(key uint64, receipt queue.Receipt, throttled bool, retryAfter time.Duration) {
	r.issuer.(learner).learn(key, receipt, throttled, retryAfter)
}

// watchedPlace is an issuer that says when it frees its place.
type watchedPlace struct {
	relay
	done func()
}

func (w watchedPlace) release(key uint64) {
	w.done() // first, so that the place is never counted twice
	w.relay.release(key)
}
