package storetest

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/pacefile"
	"github.com/pace/pace/paceredis"
)

// patient is a Timeout that a busy machine does not reach. Outages are tested in paceredis.
const patient = time.Minute

// An Address says where shared state lives, in a form that can go to another process.
type Address struct {
	Servers []string // one Redis node, or those of a Cluster; none for a file
	Name    string   // the limiter's name in Redis, or the file's path
}

// Open returns a new limiter on the state, which shares nothing else with other
// limiters, as if it were in a process of its own. In Redis it has the empty key.
func (a Address) Open(limit pace.Limit, b Bounds) (Limiter, error) {
	if len(a.Servers) == 0 {
		return pacefile.New(a.Name, limit, optionsOf(b, pacefile.MaxWaiters, pacefile.MaxInFlight)...)
	}
	return a.OpenKeys(limit, b).For(""), nil
}

// OpenKeys is Open for all the keys of a name in Redis.
func (a Address) OpenKeys(limit pace.Limit, b Bounds) Keys {
	opts := append(optionsOf(b, paceredis.MaxWaiters, paceredis.MaxInFlight), paceredis.Timeout(patient))
	return redisKeys{paceredis.New(a.Client(), a.Name, limit, opts...)}
}

// clients has one client for each set of servers.
var clients = struct {
	sync.Mutex
	byServer map[string]redis.UniversalClient
}{byServer: map[string]redis.UniversalClient{}}

// Client returns the process's client for the address's servers.
func (a Address) Client() redis.UniversalClient {
	clients.Lock()
	defer clients.Unlock()
	servers := strings.Join(a.Servers, " ")
	if clients.byServer[servers] == nil {
		clients.byServer[servers] = redis.NewUniversalClient(&redis.UniversalOptions{Addrs: a.Servers, ReadTimeout: patient, PoolSize: 64})
	}
	return clients.byServer[servers]
}

// Disconnect closes the process's client, before its servers end. A limiter that
// still holds a place would otherwise go on dialling a port that others may take.
func (a Address) Disconnect() {
	_ = a.Client().Close() // nothing is left to do with it
	clients.Lock()
	defer clients.Unlock()
	delete(clients.byServer, strings.Join(a.Servers, " "))
}

// ServerTime returns how much of a processor's time one Redis server has used.
func ServerTime(ctx context.Context, client redis.UniversalClient) (used time.Duration, _ error) {
	info, err := client.Info(ctx, "cpu").Result()
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(info) {
		if name, seconds, _ := strings.Cut(strings.TrimSpace(line), ":"); name == "used_cpu_user" || name == "used_cpu_sys" {
			part, err := time.ParseDuration(seconds + "s")
			if err != nil {
				return 0, err
			}
			used += part
		}
	}
	return used, nil
}
