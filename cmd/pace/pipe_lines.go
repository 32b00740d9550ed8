package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"slices"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/paceio"
)

// copyLines passes each line on when it has a permit.
//
// A line is charged as it ends, which is when its reader has it. The start of
// one that outgrows the buffer goes ahead.
func copyLines(ctx context.Context, dst io.Writer, src io.Reader, limiter pace.Acquirer, limit pace.Limit) error {
	var ended bool // the block's last line is whole
	blocks := bufio.NewScanner(src)
	blocks.Buffer(make([]byte, pipeBuffer), pipeBuffer)
	blocks.Split(func(data []byte, atEOF bool) (size int, block []byte, _ error) {
		if size = bytes.LastIndexByte(data, '\n') + 1; atEOF {
			size = len(data)
		}
		if ended = size > 0; !ended && len(data) == pipeBuffer {
			size = len(data) - 1 // keep a byte to charge for, if the input ends here
		}
		if size == 0 {
			return 0, nil, nil
		}
		return size, data[:size], nil
	})
	lines := &lineWriter{dst: dst}
	paced := paceio.NewWriter(ctx, lines, limiter, paceio.MaxPiece(clumpOf(limit)))
	for blocks.Scan() {
		var err error
		if block := blocks.Bytes(); ended {
			// The last byte ends a line, with a newline or with the input.
			lines.block = block
			_, err = paced.Write(block[:countLines(block[:len(block)-1])+1])
		} else {
			_, err = dst.Write(block)
		}
		if err != nil {
			return err
		}
	}
	return blocks.Err()
}

// lineWriter lets paceio count lines: for each byte written to it, it passes on a
// line of its block.
type lineWriter struct {
	dst   io.Writer
	block []byte
}

func (w *lineWriter) Write(permits []byte) (lines int, err error) {
	n, err := w.dst.Write(w.block[:firstLines(w.block, len(permits))])
	if err != nil {
		return countLines(w.block[:n]), err
	}
	w.block = w.block[n:]
	return len(permits), nil
}

// clumpOf returns how many lines may leave together: a millisecond's worth if they
// are due about as fast as they can be written, which would keep a core busy.
func clumpOf(limit pace.Limit) int {
	const least = 50                // 20 µs a line; a write and a wake-up take a few
	parts, _ := bridge.Parts(limit) // the limit is valid
	var spacing []float64
	for i, part := range limit.Parts() {
		switch {
		case parts[i].PerCall:
			return 1 // it would take a clump for one line
		case parts[i].Kind != spec.Window && parts[i].Kind != spec.Calendar:
			spacing = append(spacing, permitsIn(time.Millisecond, part.Rate()))
		}
	}
	// A quota does not space lines, so it decides only where nothing else does.
	lines := permitsIn(time.Millisecond, limit.Rate())
	if spacing != nil {
		lines = slices.Min(spacing)
	}
	if lines < least {
		return 1
	}
	return int(min(lines, pipeBuffer))
}

// firstLines returns the size of up to most lines at the start of block.
func firstLines(block []byte, most int) int {
	size, count := 0, 0
	// Counting is much quicker than finding, so take whole strides while they fit.
	const stride = 512
	for most-count > 1 && len(block)-size > stride {
		more := countLines(block[size : size+stride])
		if count+more >= most {
			break
		}
		size, count = size+stride, count+more
	}
	for line := range bytes.Lines(block[size:]) {
		if size, count = size+len(line), count+1; count == most {
			break
		}
	}
	return size
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
