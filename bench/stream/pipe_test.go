//go:build unix

package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/pace/pace/bench/cli/binary"
)

// BenchmarkPipe runs each program as a process that writes to a pipe. Its CPU
// includes its start, and neither what feeds it nor what drains it.
func BenchmarkPipe(b *testing.B) {
	ours := binary.Build(b)
	const line = "a line of 20 bytes.\n"
	file := filepath.Join(b.TempDir(), "input")
	if err := os.WriteFile(file, bytes.Repeat([]byte(line), 1<<20), 0o600); err != nil {
		b.Fatal(err)
	}

	for _, work := range []struct {
		unit, from string
		perSecond  int
	}{
		{"bytes", "file", 1e3}, {"bytes", "file", 1e6}, {"bytes", "file", 20e6}, {"bytes", "file", 1e9},
		{"bytes", "pipe", 1e6}, {"bytes", "pipe", 20e6}, {"bytes", "pipe", 1e9},
		{"lines", "file", 100}, {"lines", "file", 1e6},
	} {
		rate := strconv.Itoa(work.perSecond)
		for _, c := range []struct {
			name    string
			command []string
		}{{"pv", []string{"pv", "-q", "-L", rate}}, {"pace", []string{ours, "pipe", "-r", rate + "/s"}}} {
			b.Run(fmt.Sprintf("%s=%s,from=%s/%s", work.unit, rateName(work.perSecond), work.from, c.name), func(b *testing.B) {
				if _, err := exec.LookPath(c.command[0]); err != nil {
					b.Skip(err)
				}
				process, unit := exec.Command(c.command[0], c.command[1:]...), 1
				if work.unit == "lines" {
					process.Args, unit = append(process.Args, "-l"), len(line)
				}
				files := slices.Repeat([]string{file}, b.N*(4+work.perSecond/5e6)) // 4 s or more of input
				if work.from == "pipe" {
					feed := exec.Command("cat", files...)
					process.Stdin = start(b, feed)
					defer end(feed)
				} else {
					process.Args = append(process.Args, files...)
				}
				m := newMeter(b)
				_, err := io.CopyBuffer(m, struct{ io.Reader }{start(b, process)}, make([]byte, 128<<10))
				if end(process); !errors.Is(err, errEnough) {
					b.Fatalf("the output ended early: %v, %v", err, process.ProcessState)
				}
				m.report(b, work.perSecond*unit, process.ProcessState.UserTime()+process.ProcessState.SystemTime())
			})
		}
	}
}

// start starts a process and returns its output.
func start(b *testing.B, process *exec.Cmd) io.Reader {
	stdout, err := process.StdoutPipe()
	if err := errors.Join(err, process.Start()); err != nil {
		b.Fatal(err)
	}
	return stdout
}

func end(process *exec.Cmd) {
	_ = process.Process.Kill()
	_ = process.Wait() // it reports the kill
}
