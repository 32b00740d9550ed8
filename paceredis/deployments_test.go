package paceredis_test

import (
	"context"
	"errors"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

// documentedUser is a line of configuration with the rights that the manual lists.
func documentedUser(t *testing.T) string {
	page, err := os.ReadFile("../docs/redis.md")
	must(t, err)
	rights := regexp.MustCompile(`~pace:\*( \+[a-z|]+)+`).Find(page)
	equal(t, "the manual lists them", rights != nil, true)
	return "user limiter on >secret " + string(rights)
}

func commandOf(line string) (words []any) {
	for word := range strings.FieldsSeq(line) {
		words = append(words, word)
	}
	return words
}

func TestAProxyThatRoutesByKey(t *testing.T) {
	t.Parallel()
	keyed, keys := daily(redistest.StartTwemproxy(t), 10), numbered("user-%d", 20)
	var granted sync.Map
	var callers sync.WaitGroup
	for i := range 8 { // each starts elsewhere, so that batches begin with any key
		callers.Go(func() { granted.Store(i, crowd(t, keyed, append(keys[i:len(keys):len(keys)], keys[:i]...)...)) })
	}
	callers.Wait()
	total := 0
	for _, count := range granted.Range {
		total += count.(int)
	}
	equal(t, "grants", total, 200)
}

func TestOneServerTakesManyKeysInARun(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	keyed := daily(server.Client(), 10)
	var callers sync.WaitGroup
	for _, text := range numbered("user-%d", 64) {
		callers.Go(func() {
			for _, key := range numbered(text+"-%d", 50) {
				try(t, keyed.For(key), 1)
			}
		})
	}
	callers.Wait()
	var runs int
	scans(server.Client().InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha"), "calls=%d", &runs)
	equal(t, "fewer runs than calls", runs > 0 && runs < 64*50, true)
	equal(t, "keys, with no marker left", server.Do("dbsize").(int64), 64*50)
}

// fillPool leaves twenty connections idle in the client's pool.
func fillPool(t *testing.T, client *redis.Client) {
	var held []*redis.Conn
	for range 20 {
		conn := client.Conn()
		must(t, conn.Ping(t.Context()).Err())
		held = append(held, conn)
	}
	for _, conn := range held {
		must(t, conn.Close())
	}
}

func TestConnectionsThatTheServerHasClosedFailNoCall(t *testing.T) {
	t.Parallel()
	server, addr, trust := redistest.StartTLS(t)
	client := closing(t, redis.NewClient(&redis.Options{Addr: addr, TLSConfig: trust, PoolSize: 20}))
	keyed := daily(client, 1000)

	fillPool(t, client)
	server.Restart()
	for left := 999; left >= 980; left-- {
		equal(t, "Remaining", take(t, keyed.For("k"), 1).Remaining, left)
	}
	fillPool(t, client)
	server.Do("client", "kill", "type", "normal") // as its idle timeout does
	equal(t, "grants", crowd(t, keyed, "a", "b", "k"), 3*64)
	remaining(t, keyed.For("k"), 980-64)
}

func TestAnEndpointMovesToANewMaster(t *testing.T) {
	t.Parallel()
	old, promoted := redistest.Start(t), redistest.Start(t)
	endpoint := redistest.StartRelay(t, old, 0)
	client := closing(t, redis.NewClient(&redis.Options{Addr: endpoint.Addr, PoolSize: 20}))
	key := daily(client, 100).For("k")
	fillPool(t, client)

	host, port, _ := net.SplitHostPort(promoted.Addr)
	old.Do("replicaof", host, port)
	endpoint.Redirect(promoted)
	for left := 99; left >= 80; left-- {
		equal(t, "Remaining", take(t, key, 1).Remaining, left)
	}
}

// timeless is a connection that has no deadlines, as through an SSH tunnel.
type timeless struct{ net.Conn }

func (timeless) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (timeless) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (timeless) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

func TestAConnectionWithoutDeadlines(t *testing.T) {
	t.Parallel()
	client := closing(t, redis.NewClient(&redis.Options{Addr: redistest.Start(t).Addr, ReadTimeout: -2, WriteTimeout: -2}))
	client.AddHook(wrapping(func(conn net.Conn) net.Conn { return timeless{conn} }))
	key := daily(client, 100).For("k")
	for i := range 20 {
		_, err := key.Acquire(contexts(t)[i%2], 1)
		must(t, err)
	}
}

func TestAFrozenShardOfARingHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	frozen := redistest.Start(t)
	ring := closing(t, redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": frozen.Addr, "b": redistest.Start(t).Addr}, ReadTimeout: time.Minute}))
	keyed := daily(ring, 1000)
	ctx, leave := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	var free []string
	thaw := frozen.Freeze()
	for _, key := range numbered("user-%d", 30) {
		if shard, _ := ring.GetShardClientForKey("pace:test:" + key); shard.Options().Addr == frozen.Addr {
			callers.Go(func() { _, _ = keyed.For(key).Acquire(ctx, 1) })
		} else {
			free = append(free, key)
		}
	}
	granted := crowd(t, keyed, free...)
	leave()
	thaw()
	callers.Wait()
	equal(t, "grants", granted, 64*len(free))
}

func TestAServerThatCanNeverRunTheScriptIsNoOutage(t *testing.T) {
	t.Parallel()
	user := func(rights string) *redis.Client {
		server := redistest.Start(t, "user limiter on >secret ~* +@all "+rights)
		return closing(t, redis.NewClient(&redis.Options{Addr: server.Addr, Username: "limiter", Password: "secret"}))
	}
	withoutStruct := redistest.Start(t).Client()
	withoutStruct.AddHook(hook{process: func(next redis.ProcessHook) redis.ProcessHook {
		return func(ctx context.Context, cmd redis.Cmder) error {
			if args := cmd.Args(); cmd.Name() == "eval" {
				args[1] = "local _G = {}\n" + args[1].(string)
			}
			return next(ctx, cmd)
		}
	}})
	cluster := redistest.StartCluster(t)
	_, home := cluster.Home(storedName)
	for cause, client := range map[string]*redis.Client{
		"call TIME":       user("-time"),
		"evalsha":         user("-evalsha"),
		"ACL":             user("-set"),
		"unknown command": redistest.Start(t, `rename-command EVALSHA ""`).Client(),
		"no struct":       withoutStruct,
		"ClusterClient":   cluster[(home+1)%len(cluster)].Client(),
	} {
		key := daily(client, 10, paceredis.Fallback(pace.Unlimited())).For("k")
		for range 2 {
			if _, err := key.Acquire(t.Context(), 1); err == nil || errors.Is(err, paceredis.ErrUnavailable) || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want an error with %q", err, cause)
			}
		}
	}
}
