//go:build unix

// Package cli times whole runs of the pace command beside the tools that a
// script would use without it.
package cli

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pace/pace/bench/cli/binary"
	"github.com/pace/pace/internal/test/redistest"
)

// timeCommand runs a command once an iteration, with the given input.
func timeCommand(b *testing.B, name, stdin string, words ...string) {
	b.Run(name, func(b *testing.B) {
		path, err := exec.LookPath(words[0])
		if err != nil {
			b.Skip(err)
		}
		for b.Loop() {
			cmd := exec.Command(path, words[1:]...)
			if stdin != "" {
				cmd.Stdin = strings.NewReader(stdin)
			}
			if err := cmd.Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkCommandStart gives each program nothing to do. The floor is true(1).
func BenchmarkCommandStart(b *testing.B) {
	ours := binary.Build(b)
	timeCommand(b, "version/floor", "", "true")
	timeCommand(b, "version/pace", "", ours, "--version")
	timeCommand(b, "run/xargs", "", "xargs", "-I{}", "true", "{}")
	timeCommand(b, "run/pace", "", ours, "run", "--rate", "2/s", "true")
	timeCommand(b, "pipe/pv", "", "pv", "-q", "-L", "5000")
	timeCommand(b, "pipe/pace", "", ours, "pipe", "--rate", "5kB/s")
}

// BenchmarkCommandRun starts true(1) 1,000 times, under a rate that never holds it back.
func BenchmarkCommandRun(b *testing.B) {
	ours, lines := binary.Build(b), strings.Repeat("item\n", 1000)
	for _, jobs := range []int{1, 8} {
		name := fmt.Sprintf("tasks=1000,jobs=%d/", jobs)
		timeCommand(b, name+"xargs", lines, "xargs", "-P", strconv.Itoa(jobs), "-I{}", "true", "{}")
		timeCommand(b, name+"pace", lines, ours, "run", "--rate", "1M/s", "--jobs", strconv.Itoa(jobs), "true", "{}")
	}
}

// BenchmarkCommandSmallBurst copies 100 MB at 100 MB/s, which should take a
// second however small the burst is.
func BenchmarkCommandSmallBurst(b *testing.B) {
	ours := binary.Build(b)
	const feed = "head -c 100000000 /dev/zero | "
	for _, burst := range []string{"16KiB", "1MiB"} {
		timeCommand(b, "burst="+burst+"/pace", "", "sh", "-c", feed+`"$0" pipe --rate 100MB/s --burst $1`, ours, burst)
	}
}

// BenchmarkCommandWait takes a permit that is free. The floor is flock(1), which
// locks a file and starts true(1), and limits nothing.
func BenchmarkCommandWait(b *testing.B) {
	ours, dir := binary.Build(b), b.TempDir()
	timeCommand(b, "state=smooth/floor", "", "flock", filepath.Join(dir, "lock"), "true")
	timeCommand(b, "state=smooth/pace", "", ours, "wait", "--rate", "1M/s", "--state", filepath.Join(dir, "smooth"))
	timeCommand(b, "state=window/pace", "", ours, "wait", "--limit", "10M/h", "--state", filepath.Join(dir, "window"))
	if _, err := exec.LookPath("redis-server"); err == nil {
		timeCommand(b, "redis=smooth/pace", "", ours, "wait", "--rate", "1M/s", "--redis", redistest.Start(b).URL(), "--key", "bench")
	}
}
