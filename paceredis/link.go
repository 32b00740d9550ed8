package paceredis

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// link carries calls to Redis in batches, and their answers back.
type link struct {
	settings
	client     redis.UniversalClient
	single     *redis.Client        // the same client, if it is one
	cluster    *redis.ClusterClient // likewise
	id         float64
	errTimeout error
	lease      atomic.Pointer[lease]

	// entry takes every call. For a Cluster it only sorts them into nodes, a lane
	// for each, so that one that hangs holds up no other.
	entry   *lane
	nodesMu sync.Mutex
	nodes   map[string]*lane // by address
	// sharded says that one run of the script can take only one key.
	sharded atomic.Bool
}

func newLink(client redis.UniversalClient, s settings) *link {
	l := &link{settings: s, client: client, id: newID(), errTimeout: unavailable(fmt.Errorf("no answer within %v", s.timeout))}
	l.single, _ = client.(*redis.Client)
	l.sharded.Store(l.single == nil)
	l.entry = l.newLane(l.send)
	if l.cluster, _ = client.(*redis.ClusterClient); l.cluster != nil {
		l.entry.carry, l.nodes = l.route, map[string]*lane{}
	}
	return l
}

// route passes calls on to their nodes' lanes. It blocks only while the client
// does not know the Cluster's layout.
func (l *link) route(ctx context.Context, batch []*call) error {
	for i, c := range batch {
		master, err := l.cluster.MasterForKey(ctx, c.key)
		if err != nil {
			return l.fail(batch[i:], err)
		}
		l.laneTo(master.Options().Addr).submit(c)
	}
	return nil
}

// laneTo returns a node's lane. A new node may have replaced another, so that is
// when unused lanes are dropped.
func (l *link) laneTo(address string) *lane {
	l.nodesMu.Lock()
	defer l.nodesMu.Unlock()
	node := l.nodes[address]
	if node == nil {
		maps.DeleteFunc(l.nodes, func(_ string, old *lane) bool { return old.unused() })
		node = l.newLane(l.send)
		l.nodes[address] = node
	}
	return node
}

// send finishes a batch of calls that have the same terms, in one round trip.
func (l *link) send(ctx context.Context, batch []*call) error {
	return l.sendThrough(ctx, l.client, batch)
}

func (l *link) sendThrough(ctx context.Context, client redis.UniversalClient, batch []*call) (failure error) {
	caller := encodeCaller(l.id, batch[0].terms, l.maxWaiters)
	runs := l.divide(batch)
	execute(ctx, client, runs, caller, false)

	// After these two errors nothing has run, so another try cannot charge twice.
	var unknown []*run
	for _, r := range runs {
		switch err := r.cmd.Err(); {
		case err == nil:
		case redis.HasErrorPrefix(err, "NOSCRIPT"):
			unknown = append(unknown, r)
		case redis.HasErrorPrefix(err, "CROSSSLOT") && len(r.keys) > 1:
			l.sharded.Store(true) // one address with a Cluster behind it
			return l.send(ctx, batch)
		}
	}
	if len(unknown) > 0 {
		execute(ctx, client, unknown, caller, true)
	}

	for _, r := range runs {
		err := r.read()
		for _, calls := range r.keys {
			if err != nil {
				failure = l.fail(calls, err)
				continue
			}
			for _, c := range calls {
				l.deliver(c)
			}
		}
	}
	if failure != nil && l.cluster != nil {
		l.cluster.ReloadState(ctx) // the client would learn of a failover only in a minute
	}
	return failure
}

// divide groups calls by key, and keys into as few runs as the server allows.
func (l *link) divide(batch []*call) []*run {
	if len(batch) == 1 {
		return []*run{{keys: [][]*call{batch}}}
	}
	keys, places := make([][]*call, 0, len(batch)), make(map[string]int, len(batch))
	for i, c := range batch {
		if place, seen := places[c.key]; seen {
			keys[place] = append(keys[place], c)
		} else {
			places[c.key], keys = len(keys), append(keys, batch[i:i+1:i+1])
		}
	}
	if !l.sharded.Load() {
		return []*run{{keys: keys}}
	}
	runs := make([]*run, len(keys))
	for i := range keys {
		runs[i] = &run{keys: keys[i : i+1]}
	}
	return runs
}

// execute leaves each run's reply or error in its command.
func execute(ctx context.Context, client redis.UniversalClient, runs []*run, caller []byte, withSource bool) {
	if r := runs[0]; len(runs) == 1 {
		r.prepare(ctx, caller, withSource)
		r.cmd.SetErr(client.Process(ctx, r.cmd))
		return
	}
	pipe := client.Pipeline()
	for _, r := range runs {
		r.prepare(ctx, caller, withSource)
		_ = pipe.Process(ctx, r.cmd) // only queues it
	}
	_, _ = pipe.Exec(ctx)
}

func (l *link) deliver(c *call) {
	if c.answer.verdict == foreign {
		c.finish(errForeign(c.key))
	} else if !c.finish(nil) && c.verb == acquire && c.answer.verdict == passed {
		// Its caller has left, and will not use what it was granted.
		l.entry.submit(l.newCall(c.key, c.terms, request{verb: cancel, permits: c.permits, receipt: c.answer.receipt}))
	}
}

func (l *link) fail(calls []*call, cause error) error {
	err := unavailable(cause)
	for _, c := range calls {
		c.finish(err)
	}
	return err
}
