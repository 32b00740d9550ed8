package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pace/pace/internal/core/spec"
)

const (
	defaultJobs = 4096
	// maxJobs stays below Go's 10,000 threads: one waits for each task.
	maxJobs = 8192
)

type runFlags struct {
	*limiterFlags
	jobs        int
	placeholder string // "" unless it was given
	null, quiet bool
}

func newRunCommand() *cobra.Command {
	flags := runFlags{jobs: defaultJobs}
	cmd := &cobra.Command{
		Use:   "run [flags] [--] COMMAND [ARGUMENT...]",
		Short: "Start a command for each line of input, at a rate",
		Long: `Run starts COMMAND once for each line of standard input, at a rate.

The line replaces every {} in the arguments, or is added as the last one. With
-I TEXT it replaces TEXT and nothing else, as in xargs. No shell is involved.
Blank lines are skipped. Flags after COMMAND are its own.

Exit codes are those of xargs: 123 if a task failed, 124 if one exited with 255,
125 if one died by a signal, 126 if COMMAND cannot run, 127 if it is not found,
and 1 for other errors. Only 123 lets the remaining tasks start.`,
		Example: `  # Two tasks a second
  seq 5 | pace run --rate 2/s -- echo task {}

  # Evenly, within an hourly quota, and at most four at once
  pace run --rate 5/s --limit 1000/h --jobs 4 -- curl -fsSO {} < urls.txt

  # Braces that are to stay
  pace run --rate 5/s -I % -- echo '{"id":%,"opts":{}}' < ids.txt

  # File names of any kind
  find . -name '*.log' -print0 | pace run -0 --rate 10/s -- gzip`,
		Args: func(_ *cobra.Command, words []string) error {
			if len(words) == 0 {
				return errors.New("give a command to run, as in: seq 5 | pace run --rate 2/s -- echo task {}")
			}
			return nil
		},
		RunE: flags.run,
	}
	flags.limiterFlags = addLimiterFlags(cmd, evenly)
	cmd.Flags().SetInterspersed(false)
	flag{"jobs", "j", fmt.Sprintf("run at most `N` tasks at once (default %d)", defaultJobs), nil}.addTo(cmd, into(&flags.jobs, parseJobs))
	flag{"replace", "I", "put the line in place of this `TEXT`, and leave {} alone", nil}.addTo(cmd, into(&flags.placeholder, parsePlaceholder))
	cmd.Flags().BoolVarP(&flags.null, "null", "0", false, "read items that end in NUL, as from find -print0")
	cmd.Flags().BoolVarP(&flags.quiet, "quiet", "q", false, "show no progress")
	return cmd
}

// parseJobs reads 0 as xargs does: as many as can be.
func parseJobs(text string) (int, error) {
	jobs, err := spec.ParseCount(text)
	if err != nil || jobs > maxJobs {
		return 0, fmt.Errorf("expected a number from 1 to %d, or 0 for the most", maxJobs)
	}
	return cmp.Or(jobs, maxJobs), nil
}

func parsePlaceholder(text string) (string, error) {
	if text == "" || text == "--" {
		return "", errors.New("expected the text to replace, as in -I %")
	}
	return text, nil
}

func (f *runFlags) run(cmd *cobra.Command, words []string) error {
	limiter, release, err := f.open()
	if err != nil {
		return err
	}
	defer release()
	program, err := findProgram(words, f.placeholder, cmd.OutOrStdout(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	tasks := newRunner(limiter, f.jobs, program.start)
	if !f.quiet {
		defer showProgress(cmd.ErrOrStderr(), tasks.progress)()
	}

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	signals, interrupted := notifyStop(), make(chan error)
	go func() { interrupted <- obey(signals, stop, tasks, cmd.ErrOrStderr()) }()
	err = tasks.run(ctx, readItems(cmd.InOrStdin(), f.null))
	signal.Stop(signals)
	close(signals)
	// A task that the same Ctrl-C killed may have been noticed first.
	return tasks.verdict(cmp.Or(<-interrupted, err))
}

// obey acts on signals until there are no more, and returns the first as an
// error. Each Ctrl-C is firmer than the last. The first is not passed on, as
// the terminal has sent it to the tasks too.
func obey(signals <-chan os.Signal, stop func(), tasks *runner, stderr io.Writer) (first error) {
	terminated := false
	for sig := range signals {
		stop()
		switch {
		case sig == syscall.SIGINT && first == nil:
			if busy := tasks.busy(); busy > 0 {
				fmt.Fprintf(stderr, "pace: waiting for %d running; Ctrl-C again to terminate\n", busy)
			}
		case sig == syscall.SIGINT && terminated:
			tasks.signal(os.Kill)
		default:
			tasks.signal(syscall.SIGTERM)
			terminated = true
		}
		if first == nil {
			first = interruption{sig.(syscall.Signal)}
		}
	}
	return first
}
