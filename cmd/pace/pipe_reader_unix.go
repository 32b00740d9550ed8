//go:build unix

package main

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// watchReader calls gone if the reader of output closes it. Otherwise only a
// write would tell, and the next may be a long way off. Call stop when done.
func watchReader(output io.Writer, gone func()) (stop func()) {
	file, isFile := output.(*os.File)
	if !isFile || !hasType(file, fs.ModeNamedPipe|fs.ModeSocket) {
		return func() {}
	}
	stopped, stopper, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	// A hang-up is reported unasked, but macOS watches only if something is asked.
	watched := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLHUP}, {Fd: int32(stopped.Fd()), Events: unix.POLLIN}}
	go func() {
		defer stopped.Close()
		for {
			if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			gone()
		}
	}()
	return func() { stopper.Close() }
}

func hasType(f *os.File, types fs.FileMode) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&types != 0
}
