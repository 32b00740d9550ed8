package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interruption is the error of a command that a signal stopped.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string {
	if i.signal == syscall.SIGINT {
		return "interrupted"
	}
	return i.signal.String()
}

// exitCode is what a shell reports for a process that the signal killed.
func (i interruption) exitCode() int { return 128 + int(i.signal) }

// notifyStop sends the signals that ask a program to stop to a new channel.
// Those that the program was started to ignore, as by nohup, stay ignored.
func notifyStop() chan os.Signal {
	signals := make(chan os.Signal, 2)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// interruptible returns a context that the first Ctrl-C, SIGTERM or SIGHUP
// cancels, with an interruption as its context.Cause. A second one ends the
// program in the usual way.
func interruptible(parent context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := notifyStop()
	go func() {
		defer signal.Stop(signals)
		select {
		case sig := <-signals:
			cancel(interruption{sig.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// raise ends the program by the signal, where the system can do that. A shell
// stops its script only if Ctrl-C killed the command; after any exit code it
// would go on to the next line.
func (i interruption) raise() {
	if os.Getpid() == 1 { // a container's first process cannot be killed so
		return
	}
	signal.Reset(i.signal)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(i.signal) == nil {
		time.Sleep(time.Second) // another thread may be the one to receive it
	}
}
