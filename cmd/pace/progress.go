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
	return keepDrawn(stderr, describe, inline{})
}

// showFooter is showProgress for a terminal that others write to meanwhile.
func showFooter(stderr io.Writer, describe func(elapsed time.Duration) string) (stop func()) {
	return keepDrawn(stderr, describe, &footer{})
}

// A layout gives the terminal codes that place a line of progress.
type layout interface {
	draw(text string, height int) string
	erase() string
}

// inline puts the line where the cursor is.
type inline struct{}

func (inline) draw(text string, _ int) string { return "\r" + text + "\x1b[K" }
func (inline) erase() string                  { return "\r\x1b[K" }

// footer puts the line in the last row, and lets only the rows above it scroll.
type footer struct{ row int } // 0 until it has one

const (
	saveCursor, restoreCursor = "\x1b7", "\x1b8"
	// freeRowBelow scrolls if the cursor is in the last row, and keeps its column.
	freeRowBelow = "\x1bD\x1bM"
)

func (f *footer) draw(text string, height int) (codes string) {
	if height < 3 {
		return f.erase() + inline{}.draw(text, height)
	}
	if f.row != height {
		codes, f.row = f.release()+freeRowBelow, height
	}
	return codes + fmt.Sprintf("%s\x1b[1;%dr\x1b[%d;1H%s\x1b[K%s", saveCursor, height-1, height, text, restoreCursor)
}

func (f *footer) erase() string {
	if f.row == 0 {
		return inline{}.erase()
	}
	return f.release()
}

// release lets the whole screen scroll again and clears what is below the cursor.
func (f *footer) release() string {
	f.row = 0
	return saveCursor + "\x1b[r" + restoreCursor + "\x1b[J"
}

func keepDrawn(stderr io.Writer, describe func(time.Duration) string, place layout) (stop func()) {
	terminal, ok := stderr.(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	stopped := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		began, redraw := time.Now(), time.NewTicker(redrawEvery)
		defer redraw.Stop()
		for drawn := false; ; drawn = true {
			select {
			case <-stopped:
				if drawn {
					fmt.Fprint(terminal, place.erase())
				}
				return
			case <-redraw.C:
			}
			text := describe(time.Since(began))
			width, height, _ := term.GetSize(int(terminal.Fd()))
			if width > 0 {
				text = text[:min(len(text), width-1)]
			}
			fmt.Fprint(terminal, place.draw(text, height))
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
}
