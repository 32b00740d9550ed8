package redistest

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

const slots = 16384

// A Cluster is masters that share the slots evenly, in order.
type Cluster []*Server

// StartCluster returns a Cluster of three that is ready.
func StartCluster(t testing.TB) Cluster {
	t.Helper()
	return StartClusterOf(t, 3)
}

// StartClusterOf is StartCluster for any number of masters.
func StartClusterOf(t testing.TB, masters int) Cluster {
	t.Helper()
	c := make(Cluster, masters)
	for i := range c {
		var bus string
		c[i] = start(t, func() []string {
			bus = freePort(t)
			return []string{"cluster-enabled yes", "cluster-port " + bus}
		})
		c[i].Do("cluster", "set-config-epoch", i+1)
		c[i].Do("cluster", "addslotsrange", i*slots/len(c), (i+1)*slots/len(c)-1)
		host, port, _ := net.SplitHostPort(c[i].Addr)
		for _, earlier := range c[:i] {
			earlier.Do("cluster", "meet", host, port, bus)
		}
	}
	for _, node := range c {
		Eventually(t, "the cluster forms", func() bool { return node.says("cluster_state:ok", "cluster", "info") })
	}
	return c
}

// Client returns a new client with default options. It is closed when the test ends.
func (c Cluster) Client() *redis.ClusterClient {
	var addrs []string
	for _, node := range c {
		addrs = append(addrs, node.Addr)
	}
	return closing(c[0].t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs}))
}

// Home returns the slot of a key, and the index of the master that first had it.
func (c Cluster) Home(key string) (slot, master int) {
	slot = int(c[0].Do("cluster", "keyslot", key).(int64))
	return slot, ((slot+1)*len(c) - 1) / slots
}

// A Watched is a master and its replica under one Sentinel.
type Watched struct{ Master, Replica, Sentinel *Server }

const masterName = "watched"

// StartWatched returns servers that are ready to fail over if the master is killed.
func StartWatched(t testing.TB) Watched {
	t.Helper()
	w := Watched{Master: Start(t, "repl-diskless-sync-delay 0")}
	master := strings.Replace(w.Master.Addr, ":", " ", 1)
	w.Replica = Start(t, "replicaof "+master)
	Eventually(t, "the replica is in step", func() bool { return w.Replica.says("master_link_status:up", "info", "replication") })
	w.Sentinel = start(t, func() []string {
		return []string{
			"sentinel monitor " + masterName + " " + master + " 1",
			"sentinel down-after-milliseconds " + masterName + " 1000",
			"sentinel failover-timeout " + masterName + " 3000",
		}
	}, "--sentinel")
	Eventually(t, "the Sentinel knows the replica", func() bool { return w.Sentinel.says("master-link-status:ok", "sentinel", "replicas", masterName) })
	return w
}

// Client returns a new client with default options. It is closed when the test ends.
func (w Watched) Client() *redis.Client {
	return closing(w.Master.t, redis.NewFailoverClient(&redis.FailoverOptions{MasterName: masterName, SentinelAddrs: []string{w.Sentinel.Addr}}))
}

func (s *Server) says(text string, command ...any) bool {
	return strings.Contains(fmt.Sprint(s.Do(command...)), text)
}
