package paceredis_test

import (
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	t.Run("braces choose no slot", func(t *testing.T) {
		keyed := paceredis.New(cluster.Client(), "{name}", parse(t, "1/day"), patient)
		equal(t, "grants", crowd(t, keyed, numbered("{tag}%d", 60)...), 60)
		for _, node := range cluster {
			equal(t, "a node has keys", node.Do("dbsize").(int64) > 0, true)
		}
	})
	t.Run("a frozen node holds up no other", func(t *testing.T) { freezeOneNode(t, cluster) })
	t.Run("a slot moves", func(t *testing.T) { moveASlot(t, cluster) })
}

func freezeOneNode(t *testing.T, cluster redistest.Cluster) {
	keyed := daily(cluster.Client(), 1000)
	var stuck, free []string
	for _, key := range numbered("user-%d", 30) {
		remaining(t, keyed.For(key), 1000)
		if _, master := cluster.Home("pace:test:" + key); master == 0 {
			stuck = append(stuck, key)
		} else {
			free = append(free, key)
		}
	}
	thaw := cluster[0].Freeze()
	var callers sync.WaitGroup
	for _, key := range stuck {
		callers.Go(func() { _, _ = keyed.For(key).Acquire(t.Context(), 1) })
	}
	granted := crowd(t, keyed, free...)
	thaw()
	callers.Wait()
	equal(t, "grants", granted, 64*len(free))
}

// moveASlot uses a key, and others beside it in each batch, at every stage of a migration.
func moveASlot(t *testing.T, cluster redistest.Cluster) {
	slot, home := cluster.Home(storedName)
	from, to := cluster[home], cluster[(home+1)%len(cluster)]
	host, port, _ := net.SplitHostPort(to.Addr)
	fromID, toID := from.Do("cluster", "myid"), to.Do("cluster", "myid")
	clients := []*redis.ClusterClient{cluster.Client(), cluster.Client()}
	alone, together := daily(clients[0], 1000).For("k"), daily(clients[1], 1000)
	left := 1000
	for _, stage := range []func(){
		func() {},
		func() {
			to.Do("cluster", "setslot", slot, "importing", fromID)
			from.Do("cluster", "setslot", slot, "migrating", toID)
		},
		func() {
			from.Do("migrate", host, port, storedName, 0, 20_000)
			to.Do("script", "flush")
		},
		func() {
			for _, node := range slices.Concat(redistest.Cluster{to, from}, cluster) {
				node.Do("cluster", "setslot", slot, "node", toID)
			}
		},
	} {
		stage()
		equal(t, "grants", crowd(t, together, "k", "a", "b", "c"), 4*64)
		left -= 64 + 1
		equal(t, "Remaining", take(t, alone, 1).Remaining, left)
	}
	equal(t, "keys at the new master", to.Do("exists", storedName).(int64), 1)
}
