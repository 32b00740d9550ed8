package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pace/pace"
	"github.com/pace/pace/paceio"
)

const (
	pipeStores = 100 * time.Millisecond
	pipeBuffer = 1 << 20
	// pipeGrace is how long an interrupted copy has to give its permits back.
	// One that is blocked on its input or output is left behind.
	pipeGrace = 100 * time.Millisecond
)

type pipeFlags struct {
	*limiterFlags
	lines, quiet bool
}

func newPipeCommand() *cobra.Command {
	var flags pipeFlags
	cmd := &cobra.Command{
		Use:   "pipe [flags] [FILE...]",
		Short: "Copy bytes or lines at a steady rate",
		Long: `Copy the files, or standard input, to standard output, unchanged and no faster
than the limit. The limit counts bytes, or lines with --lines. A FILE of - is
standard input. kB, MB and GB are powers of 1000; KiB, MiB and GiB of 1024.`,
		Example: `  # Cap a backup at 20 MB a second
  tar -c photos | pace pipe --rate 20MB/s > photos.tar

  # Replay a log at 100 lines a second
  pace pipe --lines --rate 100/s access.log`,
		RunE: flags.run,
	}
	flags.limiterFlags = addLimiterFlags(cmd, pipeStores)
	cmd.Flags().BoolVarP(&flags.lines, "lines", "l", false, "count lines instead of bytes")
	cmd.Flags().BoolVarP(&flags.quiet, "quiet", "q", false, "show no progress")
	return cmd
}

func (f *pipeFlags) run(cmd *cobra.Command, names []string) error {
	if err := f.checkBareSize(); err != nil {
		return err
	}
	limit, err := f.limit()
	if err != nil {
		return err
	}
	if err := f.checkUnit(); err != nil {
		return err
	}
	in, err := newPipeInput(names, cmd.InOrStdin(), cmd.OutOrStdout())
	if err != nil {
		return err
	}
	limiter, release, err := f.open()
	if err != nil {
		return err
	}
	defer release()

	ctx, stop := interruptible(cmd.Context())
	defer stop()
	// With a listener, a closed pipe is an error rather than the end of the process.
	closedPipe := make(chan os.Signal, 1)
	signal.Notify(closedPipe, syscall.SIGPIPE)
	defer signal.Stop(closedPipe)
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer watchReader(cmd.OutOrStdout(), func() { end(syscall.EPIPE) })()

	out := &pipeOutput{dst: cmd.OutOrStdout(), size: in.size, countsLines: f.lines}
	// A piece may end inside a character, which the codes for progress would tear.
	if !f.quiet && (f.lines || !isTerminal(out.dst)) {
		defer showProgress(cmd.ErrOrStderr(), out.describe)()
	}
	err = awaitCopy(ctx, func() error {
		defer in.close()
		if f.lines {
			return copyLines(ctx, out, in, limiter, limit)
		}
		defer spliceBetween(in, out)()
		return copyBytes(ctx, out, in, limiter)
	})
	if readerHasGone(err) {
		return nil
	}
	return err
}

// checkBareSize respells a byte rate that is written as for pv, curl or rclone.
// Reading it as they do would make 10M another number than 10M/s.
func (f *pipeFlags) checkBareSize() error {
	size := regexp.MustCompile(`(?i)^\s*([1-9]\d*(?:\.\d+)?|0?\.\d+)\s*(?:([kmgt])i?|((?-i:m))/s)?\s*$`).FindStringSubmatch(f.rate)
	switch {
	case f.rate == "0" || f.rate == "off":
		return fmt.Errorf("--rate %q: for no limit, write --rate unlimited", f.rate)
	case size == nil || f.lines:
		return nil
	}
	number, prefix := size[1], strings.ToUpper(size[2]+size[3])
	if prefix == "" {
		return fmt.Errorf("--rate %q: give a unit and a period; write --rate %sB/s or --rate %[2]sKiB/s", f.rate, number)
	}
	return fmt.Errorf("--rate %q: write --rate %s%siB/s for what pv, curl and rclone mean by that, or --rate %[2]s%[4]sB/s for powers of 1000",
		f.rate, number, prefix, strings.Replace(prefix, "K", "k", 1))
}

// checkUnit rejects a limit that is worded in lines but would count bytes, or
// the other way round.
func (f *pipeFlags) checkUnit() error {
	otherUnit, problem := `(?i)line`, "counts lines; add --lines"
	if f.lines {
		otherUnit, problem = `B\b|(?i)byte`, "counts bytes; drop --lines"
	}
	for _, text := range f.written {
		if regexp.MustCompile(otherUnit).MatchString(text) {
			return fmt.Errorf("%q %s", text, problem)
		}
	}
	return nil
}

// awaitCopy returns the result of move, or the cause of ctx once that ends.
func awaitCopy(ctx context.Context, move func() error) error {
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err = move()
	}()
	select {
	case <-ended:
		return cmp.Or(context.Cause(ctx), err)
	case <-ctx.Done():
	}
	select {
	case <-ended:
	case <-time.After(pipeGrace):
	}
	return context.Cause(ctx)
}

func copyBytes(ctx context.Context, dst io.Writer, src io.Reader, limiter pace.Acquirer) error {
	paced := struct{ io.Writer }{paceio.NewWriter(ctx, dst, limiter)} // its ReadFrom would use a small buffer
	_, err := io.CopyBuffer(paced, src, make([]byte, pipeBuffer))
	return err
}

func readerHasGone(err error) bool {
	const windowsNoData = syscall.Errno(232) // "The pipe is being closed."
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && errors.Is(err, windowsNoData)
}
