//go:build unix

package main

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// inForeground is false while the shell, or another job, has the terminal.
func inForeground(terminal *os.File) bool {
	front, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0) // it fails only for another process
	return err != nil || front == own
}

// notifySuspend sends Ctrl-Z to a new channel, whose reader must call suspend.
func notifySuspend() chan os.Signal {
	signals := make(chan os.Signal, 1)
	if !signal.Ignored(unix.SIGTSTP) {
		signal.Notify(signals, unix.SIGTSTP)
	}
	return signals
}

// suspend stops this process until the shell continues it. SIGTSTP, once caught,
// cannot get its default back, and SIGSTOP would stop it where no shell can.
func suspend() { _ = unix.Kill(os.Getpid(), unix.SIGTTIN) }
