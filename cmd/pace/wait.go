package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/spec"
)

// exitNotYet is EX_TEMPFAIL of sysexits.h.
const exitNotYet = 75

type waitFlags struct {
	*limiterFlags
	permits int
	timeout time.Duration
}

func newWaitCommand() *cobra.Command {
	flags := waitFlags{permits: 1, timeout: pace.Forever}
	cmd := &cobra.Command{
		Use:   "wait [flags]",
		Short: "Return when a script may go on, under a shared limit",
		Long: `Wait returns when its caller may go, so that shell loops and cron jobs can share
one limit, kept in a file (--state) or in Redis (--redis and --key).

It exits with 0 when the caller may go, with 75 if that cannot be within
--timeout, and with 1 on an error.`,
		Example: `  # Five a second, however many scripts do this
  pace wait --rate 5/s --state api.pace && curl -fsS "$url"

  # At most three alerts an hour; drop the rest
  pace wait --limit 3/h --state alerts.pace --timeout 0 && ./send-alert

  # One quota for several machines
  pace wait --limit 200k/min --permits 1500 --redis "$REDIS_URL" --key tokens`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              flags.run,
	}
	flags.limiterFlags = addLimiterFlags(cmd, evenly)
	flag{"permits", "n", "take `N` permits, such as 20 or 64KiB (default 1)", nil}.addTo(cmd, into(&flags.permits, spec.ParseCount))
	flag{"timeout", "t", "give up at once if the wait would be longer than this `TIME`", []string{"0", "10s", "1min"}}.addTo(cmd, into(&flags.timeout, parseTime))
	return cmd
}

func (f *waitFlags) run(cmd *cobra.Command, _ []string) error {
	limiter, release, err := f.open()
	if err != nil {
		return err
	}
	defer release()
	if !f.shared() {
		return errors.New("wait must remember the calls before it: give --state FILE, or --redis URL and --key NAME")
	}

	ctx, stop := interruptible(cmd.Context())
	defer stop()
	grant, err := limiter.AcquireWithin(ctx, f.permits, f.timeout)
	if cause := context.Cause(ctx); cause != nil {
		_ = grant.Cancel(ctx) // if it came at the last moment; failing only makes others wait
		return cause
	}
	if refusal, ok := errors.AsType[*pace.RefusedError](err); ok {
		if refusal.Cause == nil {
			roundedUp := (min(refusal.RetryAfter, pace.Forever-time.Millisecond) + time.Millisecond - 1).Truncate(time.Millisecond)
			err = fmt.Errorf("not within --timeout %v; retry after %v", f.timeout, roundedUp)
		}
		return exitError{exitNotYet, err}
	}
	if errors.Is(err, pace.ErrTooLarge) {
		return fmt.Errorf("--permits %d: more than the limit's burst or window can ever grant to one call", f.permits)
	}
	return err
}
