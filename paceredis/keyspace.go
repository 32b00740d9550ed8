package paceredis

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A proxy with two equal shards passes this many routes once in 2^64 times, and
	// one with a shard of a tenth once in a thousand.
	trialRoutes = 64
	// trialEvery is how long a verdict stands. A proxy may be given more shards.
	trialEvery = 10 * time.Second
)

// keyspace knows whether one run of the script may take several keys.
//
// One address may hide many servers. A proxy sends a script to the server of its first
// key, and says nothing if the others belong elsewhere; each would then get a second
// state, and so twice its limit. So keys travel apart until a trial has shown that a
// marker written under one key is seen by scripts that are routed by any other.
type keyspace struct {
	epoch time.Time
	// These are times since the epoch.
	oneUntil, nextTrial atomic.Int64
}

func (k *keyspace) now() int64 { return int64(time.Since(k.epoch)) }

func (k *keyspace) isOne() bool { return k.now() < k.oneUntil.Load() }

// dueForTrial reports whether the caller should hold one.
func (k *keyspace) dueForTrial() bool {
	now, next := k.now(), k.nextTrial.Load()
	return now >= next && k.nextTrial.CompareAndSwap(next, now+int64(trialEvery))
}

// disprove follows a sign of several servers.
func (k *keyspace) disprove() { k.oneUntil.Store(0) }

// try adds a trial to a pipeline. Call conclude once that has run.
func (k *keyspace) try(ctx context.Context, pipe redis.Pipeliner, prefix string) (conclude func()) {
	marker := prefix + "#" + rand.Text()
	pipe.Eval(ctx, "return redis.call('SET', KEYS[1], 1, 'PX', 10000)", []string{marker})
	sightings := make([]*redis.Cmd, trialRoutes)
	for i := range sightings {
		sightings[i] = pipe.Eval(ctx, "return redis.call('GET', KEYS[2]) or 0", []string{prefix + "#" + rand.Text(), marker})
	}
	pipe.Eval(ctx, "return redis.call('DEL', KEYS[1])", []string{marker})
	return func() {
		for _, sighting := range sightings {
			if sighting.Val() != "1" {
				k.disprove()
				return
			}
		}
		k.oneUntil.Store(k.now() + 2*int64(trialEvery)) // the next trial comes first, if it is in use
	}
}
