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

// copyLines passes each line on when it has a permit. Lines that are due
// together share a call and a write, unless singly.
//
// A line is charged as it ends, which is when its reader has it. The start of
// one that outgrows the buffer goes ahead.
func copyLines(ctx context.Context, dst io.Writer, src io.Reader, limiter pace.Acquirer, singly bool) error {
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
	lines := linePacer{limiter: limiter, singly: singly}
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

type linePacer struct {
	limiter pace.Acquirer
	singly  bool
	due     int // lines that the last grant would have let pass as well
	clump   int // lines that are too close together to wait for apart
}

func (p *linePacer) write(ctx context.Context, dst io.Writer, block []byte) error {
	for len(block) > 0 {
		size, count := firstLines(block, max(p.due, p.clump, 1))
		maxWait := forever
		if count > max(p.clump, 1) {
			maxWait = 0 // the first of them may be due before the last
		}
		grant, err := p.limiter.AcquireWithin(ctx, count, maxWait)
		if maxWait == 0 && errors.Is(err, pace.ErrRefused) || count > 1 && errors.Is(err, pace.ErrTooLarge) {
			p.due, p.clump = 0, 0
			continue
		}
		if err != nil {
			return err
		}
		if n, err := dst.Write(block[:size]); err != nil {
			// The write's error is the one to report.
			_ = grant.Settle(context.WithoutCancel(ctx), countLines(block[:n]))
			return err
		}
		if block = block[size:]; !p.singly {
			p.due, p.clump = grant.Remaining, clumpOf(&grant)
		}
	}
	return nil
}

// clumpOf returns a millisecond's worth of lines, if they are due about as fast
// as they can be written. Taken singly, those would keep a core busy.
func clumpOf(grant *pace.Grant) int {
	const least = 50
	lines := permitsIn(time.Millisecond, grant.Rate)
	if lines < least {
		return 0
	}
	return int(min(lines, float64(min(grant.Piece, pipeBuffer))))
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

// countsCalls reports whether some part of limit would take lines that share a
// call for one.
func countsCalls(limit pace.Limit) bool {
	parts, _ := bridge.Parts(limit) // the limit is valid
	return slices.ContainsFunc(parts, func(part spec.Part) bool { return part.PerCall })
}
