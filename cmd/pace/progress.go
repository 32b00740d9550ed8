package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/term"
)

const redrawEvery = 250 * time.Millisecond

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress keeps one line of ASCII up to date on stderr, if that is a
// terminal, until stop erases it. Another goroutine calls describe.
func showProgress(stderr io.Writer, describe func(elapsed time.Duration) string) (stop func()) {
	if !isTerminal(stderr) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	line, stopped := footer{terminal: stderr.(*os.File)}, make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		began, redraw, ctrlZ := time.Now(), time.NewTicker(redrawEvery), notifySuspend()
		defer redraw.Stop()
		defer signal.Stop(ctrlZ)
		defer line.erase()
		for {
			select {
			case <-stopped:
				return
			case <-ctrlZ:
				line.erase()
				suspend()
			case <-redraw.C:
				if inForeground(line.terminal) {
					line.draw(describe(time.Since(began)))
				}
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}

// A footer is a line in a terminal's last row. Only the rows above it scroll, so
// others can write there meanwhile.
type footer struct {
	terminal *os.File
	row      int    // 0 while it has none
	undo     string // the codes that erase it
}

const (
	saveCursor, restoreCursor = "\x1b7", "\x1b8"
	clearRow, clearBelow      = "\x1b[K", "\x1b[J"
	scrollAll                 = saveCursor + "\x1b[r" + restoreCursor
	// freeRowBelow scrolls if the cursor is in the last row, and keeps its column.
	freeRowBelow = "\x1bD\x1bM"
)

func (f *footer) draw(text string) {
	width, height, _ := term.GetSize(int(f.terminal.Fd()))
	if width > 0 {
		text = text[:min(len(text), width-1)]
	}
	var codes string
	if f.row != height {
		codes, f.row = f.undo+freeRowBelow, height
	}
	if height < 3 { // or unknown: stay in the cursor's row
		codes, f.undo = codes+"\r"+text+clearRow, "\r"+clearRow
	} else {
		codes += fmt.Sprintf("%s\x1b[1;%dr\x1b[%d;1H%s%s%s", saveCursor, height-1, height, text, clearRow, restoreCursor)
		f.undo = scrollAll + clearBelow
	}
	fmt.Fprint(f.terminal, codes)
}

func (f *footer) erase() {
	if f.undo != "" {
		fmt.Fprint(f.terminal, f.undo)
	}
	f.row, f.undo = 0, ""
}
