// Package redistest starts real Redis servers for tests, on free loopback ports.
//
// It runs the program named by PACE_REDIS_SERVER, or else redis-server. Without
// one a test is skipped, unless that variable or CI is set: then it fails.
package redistest

import (
	"cmp"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// A Server is one server process. It is killed when its test ends.
type Server struct {
	// Addr is its host and port.
	Addr string

	t       testing.TB
	program string
	dir     string
	process *os.Process
	exited  chan struct{}
}

// Start returns a server that is ready, empty and saves nothing. Each setting
// is a line of its configuration, such as "requirepass secret".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return start(t, func() []string { return settings })
}

func start(t testing.TB, settings func() []string, flags ...string) *Server {
	t.Helper()
	s := &Server{t: t, program: program(t), dir: t.TempDir()}
	t.Cleanup(s.Kill)
	// Somebody else may take a free port before the server does.
	for range 5 {
		port := freePort(t)
		s.Addr = net.JoinHostPort("127.0.0.1", port)
		lines := append([]string{"bind 127.0.0.1", "port " + port, `save ""`, "logfile log"}, settings()...)
		if err := os.WriteFile(filepath.Join(s.dir, "conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if s.launch(flags...) {
			return s
		}
	}
	t.Fatalf("%s did not start:\n%s", s.program, s.log())
	return nil
}

func program(t testing.TB) string {
	t.Helper()
	chosen := os.Getenv("PACE_REDIS_SERVER")
	return find(t, cmp.Or(chosen, "redis-server"), chosen != "" || os.Getenv("CI") != "")
}

func find(t testing.TB, program string, required bool) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil { // Debian keeps some servers off a user's PATH
		path, err = exec.LookPath(filepath.Join("/usr/sbin", program))
	}
	if err != nil && required {
		t.Fatalf("this test needs %s: %v", program, err)
	} else if err != nil {
		t.Skipf("install %s to run this test: %v", program, err)
	}
	return path
}

func freePort(t testing.TB) string {
	t.Helper()
	listener := listen(t)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// launch reports whether the server came up. It goes by the server's own log,
// as whatever answers on the port may be somebody else's.
func (s *Server) launch(flags ...string) (ready bool) {
	s.t.Helper()
	_ = os.Remove(filepath.Join(s.dir, "log"))
	cmd := exec.Command(s.program, append([]string{filepath.Join(s.dir, "conf")}, flags...)...)
	cmd.Dir = s.dir
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	Eventually(s.t, "the server starts", func() bool {
		select {
		case <-exited:
			return true
		default:
			log := s.log()
			ready = strings.Contains(log, "Ready to accept connections") || strings.Contains(log, "+monitor")
			return ready
		}
	})
	return ready
}

func (s *Server) log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // absent until the server writes it
	return string(log)
}

// Kill ends the server at once, as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // it may have ended already
		<-s.exited
	}
}

// Restart kills the server, if it still runs, and starts it empty at the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	Eventually(s.t, "the server restarts", func() bool { return s.launch() })
}

// URL returns the server's address as a redis:// URL.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Client returns a new client with default options. It is closed when the test ends.
func (s *Server) Client() *redis.Client {
	return closing(s.t, redis.NewClient(&redis.Options{Addr: s.Addr}))
}

// Do runs one command and returns its reply. The test fails if it does.
func (s *Server) Do(args ...any) any {
	s.t.Helper()
	client := redis.NewClient(&redis.Options{Addr: s.Addr})
	defer client.Close()
	reply, err := client.Do(context.Background(), args...).Result()
	if err != nil {
		s.t.Fatalf("%v: %v", args, err)
	}
	return reply
}

func closing[C redis.UniversalClient](t testing.TB, client C) C {
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Eventually waits until holds is true, and fails the test after half a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
