package main

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace/internal/test/redistest"
)

const secret = "s3cr/t#@x?%y"

func TestPasswordComesFromTheURLOrTheEnvironment(t *testing.T) {
	server := redistest.Start(t)
	server.Do("CONFIG", "SET", "requirepass", secret)
	withPassword := "redis://" + url.UserPassword("", secret).String() + "@" + server.Addr
	for _, c := range []struct {
		flags, address, password string
		code                     int
	}{
		{"--redis " + withPassword, "", "outranked", 0},
		{"--redis " + server.URL(), "outranked", secret, 0},
		{"", withPassword + "/1\r\n", "", 0},
		{"", server.URL(), "", 1},
	} {
		t.Setenv(redisURLVariable, c.address)
		t.Setenv(redisPasswordVariable, c.password)
		if got := runPace(t, "", strings.Fields("wait --limit 9/s --key k "+c.flags)...); got.code != c.code {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestURLsReachClusterAndSentinel(t *testing.T) {
	cluster, watched := redistest.StartCluster(t), redistest.StartWatched(t)
	for _, address := range []string{
		cluster[0].URL() + "?addr=" + cluster[1].Addr,
		cluster[2].URL(),
		watched.Sentinel.URL() + "?master_name=watched",
	} {
		for key := range strings.FieldsSeq("a b c d e f") {
			key += address
			for _, code := range []int{0, exitNotYet} {
				if got := runPace(t, "", "wait", "--limit=1/h", "-t0", "--redis", address, "--key", key); got.code != code {
					t.Errorf("%s: got %+v; want exit code %d", address, got, code)
				}
			}
		}
	}
}

func TestAFrozenSeedHoldsUpNoOtherNodesKey(t *testing.T) {
	cluster := redistest.StartCluster(t)
	_, home := cluster.Home("pace:k:")
	defer cluster[(home+1)%len(cluster)].Freeze()()
	address := cluster[0].URL() + "?read_timeout=1m&addr=" + cluster[1].Addr + "&addr=" + cluster[2].Addr
	for range 10 {
		if got := runPace(t, "", "wait", "--limit=99/h", "--redis", address, "--key", "k"); got.code != 0 {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestAFarServerWorksAndASilentOneFailsSoon(t *testing.T) {
	server := redistest.Start(t)
	far := redistest.StartRelay(t, server, 400*time.Millisecond)
	if got := runPace(t, "", "wait", "--limit=9/h", "--redis", "redis://"+far.Addr+"/1?read_timeout=2s", "--key", "k"); got.code != 0 {
		t.Errorf("got %+v", got)
	}
	defer server.Freeze()()
	began := time.Now()
	if got := runPace(t, "", "wait", "--limit=9/h", "--redis", server.URL(), "--key", "k"); got.code != 1 || time.Since(began) > redisTimeout/3 {
		t.Errorf("got %+v after %v", got, time.Since(began))
	}
}

func TestNoErrorShowsAPassword(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(redisPasswordVariable, "hush-from-the-environment")
	guarded := redistest.Start(t)
	guarded.Do("CONFIG", "SET", "requirepass", secret)
	echoing := redistest.Start(t, `rename-command AUTH ""`, `rename-command HELLO ""`)
	for _, server := range []*redistest.Server{guarded, echoing} {
		for _, form := range []string{
			"redis://ADDR", "redis://:hush@ADDR", "redis://hush@ADDR", "redis://me:hush@ADDR/x", "redis://:hush@ADDR?what=1",
			"redis://:hush/hush@ADDR", "redis://:hush%zz@ADDR", "redis://:hush hush@ADDR", "redis://:hush@hush\"@ADDR",
			"redis://ADDR?password=hush&hush", "redis://ADDR?master_name=m&password=hush", "gopher://:hush@ADDR",
			"redis://:" + strings.Repeat("hush", 100) + "@ADDR",
		} {
			address := strings.ReplaceAll(form, "ADDR", server.Addr)
			for _, line := range []string{
				"wait -r1/s --key k --redis URL", "run -r1/s --key k --redis URL go",
				"wait -r1/s --key k -redis=URL", "wait -r1/s --key k URL", "wait -r1/s --state URL",
				"wait --limit URL", "wait -t URL", "run -j URL go", "run -r1/s URL", "URL", "help URL", "pipe -r1/s URL",
			} {
				words := strings.Fields(line)
				for i := range words {
					words[i] = strings.ReplaceAll(words[i], "URL", address)
				}
				if got := runPace(t, "version", words...); got.code == 0 || strings.Contains(got.stdout+got.stderr, "hush") {
					t.Errorf("%q: got %+v", words, got)
				}
			}
		}
	}
}

func TestURLsThatWouldReachTheWrongServerAreRejected(t *testing.T) {
	for _, address := range []string{
		"redis://", "redis://:1", "redis://me:12/34@host", "redis://me:12#34@host", "redis://me:12?34@host", "host:1", "unix://me:12/34@/path",
	} {
		if u, err := url.Parse(address); err != nil || namesServer(u) {
			t.Errorf("%s was accepted (%v)", address, err)
		}
	}
}
