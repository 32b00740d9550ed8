package paceredis_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

// serverVariable makes the test a child that uses the server at that address.
const serverVariable = "PACE_TEST_SHARED_SERVER"

var sharedQuotas = []string{"1000/day", "1/day burst 1000", "1000 calls/day, 1/day burst 5000"}

func TestEightProcessesGetExactlyTheQuota(t *testing.T) {
	if addr := os.Getenv(serverVariable); addr != "" {
		compete(t, addr)
		return
	}
	t.Parallel()
	server := redistest.Start(t)
	var starters []io.Closer
	var outputs []*bufio.Reader
	for range 8 {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), serverVariable+"="+server.Addr)
		starter, err := child.StdinPipe()
		must(t, err)
		output, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		t.Cleanup(func() { _ = child.Wait() }) // by then it has been killed, or has ended
		starters, outputs = append(starters, starter), append(outputs, bufio.NewReader(output))
	}
	sum := func() (total int) {
		for _, output := range outputs {
			var count int
			line, _ := output.ReadString('\n')
			if !scans(line, "%d", &count) {
				t.Fatalf("a child said %q", line)
			}
			total += count
		}
		return total
	}
	equal(t, "children that are ready", sum(), 8)
	for _, starter := range starters {
		must(t, starter.Close())
	}
	for _, quota := range sharedQuotas {
		equal(t, "grants under "+quota, sum(), 1000)
	}
}

// compete says that it is ready, waits for its input to end, and then prints how
// many of 320 tries each quota granted.
func compete(t *testing.T, addr string) {
	client := closing(t, redis.NewClient(&redis.Options{Addr: addr}))
	fmt.Println(1)
	_, _ = io.Copy(io.Discard, os.Stdin)
	for _, quota := range sharedQuotas {
		fmt.Println(crowd(t, paceredis.New(client, quota, parse(t, quota), patient), "k", "k", "k", "k", "k"))
	}
}
