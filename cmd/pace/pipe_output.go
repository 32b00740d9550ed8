package main

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/pace/pace"
)

// pipeRateSpan is how far back the rate on show looks.
const pipeRateSpan = 3 * time.Second

// pipeOutput counts what is written, for the progress line.
type pipeOutput struct {
	dst          io.Writer
	size         int64 // of the input, or unknownSize
	countsLines  bool
	bytes, lines atomic.Int64

	readings []pipeReading // describe's own, oldest first
}

type pipeReading struct {
	at           time.Duration
	bytes, lines int64
}

func (o *pipeOutput) Write(p []byte) (int, error) {
	n, err := o.dst.Write(p)
	o.bytes.Add(int64(n))
	if o.countsLines {
		o.lines.Add(int64(countLines(p[:n])))
	}
	return n, err
}

// describe returns the amount, the recent rate and, if known, the time left.
func (o *pipeOutput) describe(elapsed time.Duration) string {
	now := pipeReading{elapsed, o.bytes.Load(), o.lines.Load()}
	then := o.baseline(now)
	seconds := (now.at - then.at).Seconds()
	byteRate := float64(now.bytes-then.bytes) / seconds

	amount, rate := byteAmount(float64(now.bytes)), byteAmount(byteRate)+"/s"
	if o.countsLines {
		amount, rate = fmt.Sprintf("%d lines", now.lines), threeDigits(float64(now.lines-then.lines)/seconds)+" lines/s"
	}
	if o.size <= 0 || now.bytes > o.size {
		return amount + "  " + rate
	}
	text := fmt.Sprintf("%s  %s  %d%% of %s", amount, rate, 100*now.bytes/o.size, byteAmount(float64(o.size)))
	if left := float64(o.size-now.bytes) / byteRate; left < pace.Forever.Seconds()/2 {
		text += fmt.Sprintf("  %v left", time.Duration(left*float64(time.Second)).Round(time.Second))
	}
	return text
}

// baseline notes a reading and returns the one to measure the rate from. Only
// readings that saw progress are kept, so that a slow stream shows its rate
// between lines too, and a stalled one a rate that falls.
func (o *pipeOutput) baseline(now pipeReading) pipeReading {
	if len(o.readings) == 0 {
		o.readings = append(o.readings, now)
		return pipeReading{}
	}
	if now.bytes > o.readings[len(o.readings)-1].bytes {
		o.readings = append(o.readings, now)
	}
	for len(o.readings) > 2 && now.at-o.readings[1].at >= pipeRateSpan {
		o.readings = o.readings[1:]
	}
	return o.readings[0]
}

func byteAmount(n float64) string {
	if n < 999.5 {
		return fmt.Sprintf("%.0f B", n)
	}
	prefixes := "kMGTPE"
	for n /= 1000; n >= 999.5 && len(prefixes) > 1; n /= 1000 {
		prefixes = prefixes[1:]
	}
	return threeDigits(n) + " " + prefixes[:1] + "B"
}

func threeDigits(n float64) string {
	switch {
	case n < 9.995:
		return fmt.Sprintf("%.2f", n)
	case n < 99.95:
		return fmt.Sprintf("%.1f", n)
	}
	return fmt.Sprintf("%.0f", n)
}
