package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxItem is the longest argument that Linux passes to a program.
const maxItem = 128<<10 - 1

// An item is the input of one task.
type item struct {
	text string
	position
}

// A position is where an item stands in the input, counted from 1.
type position struct {
	unit   string
	number int
}

func (p position) String() string { return fmt.Sprintf("%s %d", p.unit, p.number) }

// readItems yields the lines of input that are not blank, or if null its
// NUL-separated items, each as soon as it is whole. An error comes last.
func readItems(input io.Reader, null bool) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		at, separator := position{unit: "item"}, byte(0)
		if !null {
			at, separator, input = position{unit: "line"}, '\n', withoutBOM(input)
		}
		// Not a Scanner, which would pass on a line that a read error cut short.
		buffered := bufio.NewReaderSize(input, maxItem+len("\r\n"))
		for more := true; more; {
			at.number++
			raw, err := buffered.ReadSlice(separator)
			more = err == nil
			text := bytes.TrimSuffix(raw, []byte{separator})
			if !null {
				text = bytes.TrimSuffix(text, []byte("\r"))
			}
			switch {
			case bytes.IndexByte(text, 0) >= 0:
				err = fmt.Errorf("%v holds a NUL byte, which no argument can; for NUL-separated items use -0, and save other text as UTF-8", at)
			case !null && !more && at.number == 1 && bytes.IndexByte(text, '\r') >= 0:
				err = errors.New("the input has CRs and no LF; end its lines in LF or CRLF, as with tr '\\r' '\\n'")
			case len(text) > maxItem:
				err = fmt.Errorf("%v is longer than the %d bytes that an argument can hold", at, maxItem)
			case err != nil && !errors.Is(err, io.EOF):
				err = fmt.Errorf("reading %v: %w", at, err)
			case len(raw) == 0, !null && len(bytes.Trim(text, " \t\r")) == 0:
				continue
			default:
				err = nil
			}
			if !yield(item{string(text), at}, err) || err != nil {
				return
			}
		}
	}
}

// withoutBOM drops a byte order mark, and decodes the UTF-16 that one announces.
func withoutBOM(input io.Reader) io.Reader {
	var first [1]byte
	n, err := io.ReadFull(input, first[:])
	if err != nil {
		return failingReader{err}
	}
	input = io.MultiReader(bytes.NewReader(first[:n]), input)
	// The decoder waits for three bytes, which would hold back a first line of two.
	if first[0] < 0xEF {
		return input
	}
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }
