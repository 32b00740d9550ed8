package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/spec"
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
	lines := linePacer{limiter: limiter, clump: clumpOf(limit), singly: countsCalls(limit)}
	for blocks.Scan() {
		var err error
		if ended {
			err = lines.write(ctx, dst, blocks.Bytes())
		} else {
			_, err = dst.Write(blocks.Bytes())
		}
		if err != nil {
			return err
		}
	}
	return blocks.Err()
}

// linePacer gives lines that are due together one call and one write, unless singly.
type linePacer struct {
	limiter pace.Acquirer
	clump   int
	singly  bool
	last    pace.Grant
}

func (p *linePacer) write(ctx context.Context, dst io.Writer, block []byte) error {
	for len(block) > 0 {
		most, maxWait := max(min(p.clump, p.last.Piece), 1), pace.Forever
		if p.singly {
			most = 1
		} else if p.last.Remaining > most {
			most, maxWait = p.last.Remaining, 0 // another process may have taken some
		}
		size, count := firstLines(block, most)
		var err error
		if p.last, err = p.limiter.AcquireWithin(ctx, count, maxWait); err != nil {
			if maxWait == 0 && errors.Is(err, pace.ErrRefused) || count > 1 && errors.Is(err, pace.ErrTooLarge) {
				continue // with one line, as last is now empty
			}
			return err
		}
		p.last.Done()
		if n, err := dst.Write(block[:size]); err != nil {
			// The write's error is the one to report.
			_ = p.last.Settle(context.WithoutCancel(ctx), countLines(block[:n]))
			return err
		}
		block = block[size:]
	}
	return nil
}

// countsCalls reports whether some part of limit would take lines that share a call for one.
func countsCalls(limit pace.Limit) bool {
	parts, _ := bridge.Parts(limit) // the limit is valid
	return slices.ContainsFunc(parts, func(part spec.Part) bool { return part.PerCall })
}

// clumpOf returns how many lines may leave together: a millisecond's worth if they
// are due about as fast as they can be written, which would keep a core busy.
func clumpOf(limit pace.Limit) int {
	const least = 50                // 20 µs a line; a write and a wake-up take a few
	parts, _ := bridge.Parts(limit) // the limit is valid
	var spacing []float64
	for i, part := range limit.Parts() {
		if parts[i].Kind != spec.Window && parts[i].Kind != spec.Calendar {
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

// firstLines measures up to most lines at the start of block.
func firstLines(block []byte, most int) (size, count int) {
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
	return size, count
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
