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
	cluster  *redis.ClusterClient // the same client, if it is one
	prefix   string
	caller   caller
	sequence atomic.Int64
	// sharded says that one run of the script can take only one key.
	sharded atomic.Bool

	// entry takes every visit. For a Cluster it only passes them on to a route for
	// each node, so that one that hangs holds up no other.
	entry   route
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
	_, single := client.(*redis.Client)
	l.sharded.Store(!single)
	if l.cluster, _ = client.(*redis.ClusterClient); l.cluster == nil {
		l.entry = l.newRoute(l.send, (*shared.Visit).Finish)
	} else {
		l.entry, l.nodes = l.newRoute(l.locate, l.forward), map[string]route{}
	}
	return l
}

func (l *link) Post(v *shared.Visit) { l.entry.Post(v) }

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
		master, err := l.cluster.MasterForKey(ctx, l.nameOf(v.Key))
		if err != nil {
			for ; i < len(errs); i++ {
				errs[i] = outage(err)
			}
			break
		}
		v.Node = master.Options().Addr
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
