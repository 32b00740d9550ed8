package paceredis

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace/internal/shared"
)

// link is the [shared.Store] that carries visits to Redis.
type link struct {
	settings
	client   redis.UniversalClient
	single   bool                 // the client has one address
	cluster  *redis.ClusterClient // the same client, if it is one
	ring     *redis.Ring          // likewise
	prefix   string
	caller   caller
	sequence atomic.Int64
	keyspace keyspace

	// entry takes every visit. For a Cluster or a Ring it only passes them on to a
	// route for each node, so that one that hangs holds up no other.
	entry   route
	located atomic.Bool // the client knows its nodes, so finding one does not block
	nodesMu sync.Mutex
	nodes   map[string]route // by address
}

// A route is the way to one server.
type route struct {
	shared.Store
	batcher *shared.Batcher
}

func newLink(client redis.UniversalClient, name string, s settings) *link {
	l := &link{settings: s, client: client, prefix: "pace:" + escape(name) + ":"}
	l.caller = caller{id: newID(), maxWaiters: s.maxWaiters, maxInFlight: s.maxInFlight}
	l.keyspace.epoch = time.Now()
	_, l.single = client.(*redis.Client)
	l.cluster, _ = client.(*redis.ClusterClient)
	l.ring, _ = client.(*redis.Ring)
	if l.cluster == nil && l.ring == nil {
		l.entry = l.newRoute(l.send, (*shared.Visit).Finish)
	} else {
		l.entry, l.nodes = l.newRoute(l.locate, l.forward), map[string]route{}
	}
	return l
}

func (l *link) Post(v *shared.Visit) {
	if l.located.Load() {
		if node, err := l.nodeOf(context.Background(), v.Key); err == nil {
			l.routeTo(node).Post(v)
			return
		}
	}
	l.entry.Post(v)
}

// nodeOf returns the address of a key's server.
func (l *link) nodeOf(ctx context.Context, key string) (_ string, err error) {
	var node *redis.Client
	if l.ring != nil {
		node, err = l.ring.GetShardClientForKey(l.nameOf(key))
	} else {
		node, err = l.cluster.MasterForKey(ctx, l.nameOf(key))
	}
	if err != nil {
		return "", err
	}
	return node.Options().Addr, nil
}

// newRoute has a breaker only if there is a fallback to break to.
func (l *link) newRoute(send func(context.Context, []*shared.Visit) []error, finish func(*shared.Visit, error)) route {
	batcher := shared.NewBatcher(shared.BatcherConfig{Send: send, Timeout: l.timeout, Outage: outage, Finish: finish})
	if l.fallback == nil {
		return route{batcher, batcher}
	}
	breaker := &shared.Breaker{Store: batcher}
	batcher.Finish = func(v *shared.Visit, err error) {
		breaker.Note(err)
		finish(v, err)
	}
	return route{breaker, batcher}
}

// locate finds each visit's node. It blocks only while the client does not know the
// Cluster's layout.
func (l *link) locate(ctx context.Context, batch []*shared.Visit) []error {
	errs := make([]error, len(batch))
	for i, v := range batch {
		node, err := l.nodeOf(ctx, v.Key)
		if err != nil {
			for ; i < len(errs); i++ {
				errs[i] = outage(err)
			}
			break
		}
		v.Node = node
		l.located.Store(true)
	}
	return errs
}

func (l *link) forward(v *shared.Visit, err error) {
	if err != nil {
		v.Finish(err)
	} else {
		l.routeTo(v.Node).Post(v)
	}
}

// routeTo returns a node's route. A new node may have replaced another, so that is
// when unused routes are dropped.
func (l *link) routeTo(address string) route {
	l.nodesMu.Lock()
	defer l.nodesMu.Unlock()
	node, known := l.nodes[address]
	if !known {
		maps.DeleteFunc(l.nodes, func(_ string, old route) bool { return old.batcher.Unused(time.Minute) })
		node = l.newRoute(l.send, (*shared.Visit).Finish)
		l.nodes[address] = node
	}
	return node
}

func (l *link) nameOf(key string) string { return l.prefix + escape(key) }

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
