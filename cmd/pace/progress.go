package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const redrawEvery = 250 * time.Millisecond

// showProgress keeps one line of ASCII up to date on stderr, if that is a
// terminal, until stop erases it. Another goroutine calls describe.
func showProgress(stderr io.Writer, describe func(elapsed time.Duration) string) (stop func()) {
	terminal, ok := stderr.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		began, redraw := time.Now(), time.NewTicker(redrawEvery)
		defer redraw.Stop()
		for {
			select {
			case <-stopped:
				fmt.Fprint(terminal, "\r\x1b[K")
				return
			case <-redraw.C:
			}
			text := describe(time.Since(began))
			if width, _, _ := term.GetSize(int(terminal.Fd())); width > 0 {
				text = text[:min(len(text), width-1)]
			}
			fmt.Fprint(terminal, "\r", text, "\x1b[K")
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
}
