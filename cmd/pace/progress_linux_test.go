package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns a new terminal of 24 rows, and what is shown on it.
func openTerminal(t *testing.T) (terminal *os.File, screen *bufio.Reader) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { master.Close() })
	fd := int(master.Fd())
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	err = errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	if err != nil {
		t.Fatal(err)
	}
	if terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		t.Fatal(err)
	}
	return terminal, bufio.NewReader(master)
}

func TestProgressShowsOnATerminalAndIsErased(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for line, want := range map[string]string{"run -r1/h true": " running, 0 failed", "pipe -r1/h": " B/s"} {
		terminal, screen := openTerminal(t)
		process := paceProcess(t, strings.Fields(line)...)
		process.Stdin, process.Stderr = strings.NewReader("a\nb\n"), terminal
		if err := errors.Join(process.Start(), terminal.Close()); err != nil {
			t.Fatal(err)
		}
		drawn, _ := screen.ReadString('K') // the end of clearRow
		_ = process.Process.Signal(unix.SIGTERM)
		rest, _ := screen.ReadString(0)
		_ = process.Wait() // it reports the signal
		if !strings.Contains(drawn, "\x1b[24;1H") || !strings.Contains(drawn, want) || !strings.Contains(rest, scrollAll+clearBelow) {
			t.Errorf("%s: drew %q, then %q", line, drawn, rest)
		}
	}
}
