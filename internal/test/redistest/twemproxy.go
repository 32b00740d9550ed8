package redistest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"
)

// StartTwemproxy returns a client of a real twemproxy, which sends each command to
// the one of three new servers that its first key belongs to.
func StartTwemproxy(t testing.TB) *redis.Client {
	t.Helper()
	program := find(t, "nutcracker", os.Getenv("CI") != "")
	addr := net.JoinHostPort("127.0.0.1", freePort(t))
	config := fmt.Sprintf("pool:\n  listen: %s\n  redis: true\n  hash: md5\n  distribution: ketama\n  servers:\n   - %s:1\n   - %s:1\n   - %s:1\n",
		addr, Start(t).Addr, Start(t).Addr, Start(t).Addr)
	path := filepath.Join(t.TempDir(), "conf.yml")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	proxy := exec.CommandContext(t.Context(), program, "-c", path, "-a", "127.0.0.1", "-s", freePort(t))
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Wait() }) // it ends by being killed

	client := closing(t, redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, DisableIdentity: true}))
	client.AddHook(noHello{})
	Eventually(t, "twemproxy starts", func() bool { return client.Ping(t.Context()).Err() == nil })
	return client
}

// noHello answers as an old server would, since twemproxy hangs up on HELLO.
type noHello struct{}

type unknownCommand struct{}

func (unknownCommand) Error() string { return "ERR unknown command" }
func (unknownCommand) RedisError()   {}

func (noHello) DialHook(next redis.DialHook) redis.DialHook { return next }

func (noHello) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "hello" {
			return unknownCommand{}
		}
		return next(ctx, cmd)
	}
}

func (noHello) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
