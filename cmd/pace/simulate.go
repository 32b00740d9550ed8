package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/simulate"
)

// maxCompared bounds the limits in one table or picture.
const maxCompared = 14

type simulateFlags struct {
	*limitFlags
	calls, permits int
	keyed          bool
	start          simulate.Start

	load         simulate.Load
	shed         bool
	step, period time.Duration

	svg  string
	json bool
}

func newSimulateCommand() *cobra.Command {
	f := &simulateFlags{calls: 10, permits: 1, load: simulate.Load{Duration: time.Minute, Seed: 1, MaxWait: pace.Forever}}
	cmd := &cobra.Command{
		Use:   "simulate --limit LIMIT [flags]",
		Short: "See what a limit would do, without waiting",
		Long: `Simulate runs a limit on a virtual clock. Repeat --limit to compare several;
a --rate applies together with each.

By default one caller asks again as soon as it is granted, and each call is
listed. With --load, calls arrive whether or not earlier ones have been answered,
and are counted over time. Times are printed in seconds.`,
		Example: `  # When would the first calls pass?
  pace simulate --limit "2/s warmup 4s" --calls 8

  # A window beside a bucket, refusing what is over the limit
  pace simulate --limit 100/min --limit "100/min burst 20" --load 3/s --duration 5min --shed

  # A daily quota, from late in the evening
  pace simulate --limit "3/calendar day in Europe/Paris" --start "2027-03-27 23:00"

  # Random arrivals with a lull, as a picture
  pace simulate --limit "50/s warmup 10s" --load 45/s --random --idle 15s --svg load.svg`,
		Args:              onlyFlags,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd.OutOrStdout()) },
	}
	f.limitFlags = addLimitFlags(cmd, evenly)
	count, span := aboveZero(spec.ParseCount), aboveZero(parseTime)
	flag{"calls", "", "list `N` calls, such as 8 or 10M (default 10)", nil}.addTo(cmd, into(&f.calls, count))
	flag{"permits", "n", "let each call ask for `N` permits (default 1)", nil}.addTo(cmd, into(&f.permits, count))
	cmd.Flags().BoolVar(&f.keyed, "keyed", false, "start as a new key does, with its burst stored")
	flag{"start", "", "begin a calendar quota at this `DATE`, such as '2027-03-31 23:30' or now", []string{"now"}}.addTo(cmd, into(&f.start, parseStart))
	flag{"load", "", "offer calls at this `RATE`, such as 30/s", nil}.addTo(cmd, into(&f.load.Rate, pace.ParseRate))
	flag{"duration", "", "offer them for this `TIME`, idle gaps included (default 1min)", nil}.addTo(cmd, into(&f.load.Duration, span))
	cmd.Flags().BoolVar(&f.load.Random, "random", false, "let them arrive at random rather than evenly")
	flag{"seed", "", "draw them from this `NUMBER`; implies --random (default 1)", nil}.addTo(cmd, into(&f.load.Seed, parseSeed))
	flag{"idle", "", "leave a gap of this `TIME` in the middle, or after each --busy", nil}.addTo(cmd, into(&f.load.Idle, parseTime))
	flag{"busy", "", "offer calls for this `TIME` between idle gaps", nil}.addTo(cmd, into(&f.load.Busy, span))
	flag{"timeout", "t", "refuse calls that would wait longer than this `TIME`", nil}.addTo(cmd, into(&f.load.MaxWait, parseTime))
	cmd.Flags().BoolVar(&f.shed, "shed", false, "refuse calls that would wait at all")
	flag{"step", "", "count calls in rows of this `TIME`", nil}.addTo(cmd, into(&f.step, span))
	flag{"period", "", "find the busiest stretch of this `TIME`", nil}.addTo(cmd, into(&f.period, span))
	cmd.Flags().Func("svg", "also draw the result in this `FILE`", into(&f.svg, parseName))
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func parseSeed(text string) (uint64, error) {
	seed, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("expected a whole number, such as 7")
	}
	return seed, nil
}

func (f *simulateFlags) run(stdout io.Writer) error {
	subjects, err := f.subjects()
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(stdout, 64<<10)
	if f.given("load") {
		err = f.offerLoad(out, subjects)
	} else {
		err = f.listCalls(out, subjects)
	}
	return cmp.Or(err, out.Flush())
}

// subjects returns, for each --limit, what another command would make of it alone.
func (f *simulateFlags) subjects() ([]simulate.Subject, error) {
	if len(f.limits) > maxCompared {
		return nil, fmt.Errorf("at most %d limits can be compared, not %d", maxCompared, len(f.limits))
	}
	subjects := make([]simulate.Subject, max(len(f.limits), 1))
	for i := range subjects {
		limit, err := f.rateWith(f.limits[i:min(i+1, len(f.limits))]...)
		if err != nil {
			return nil, err
		}
		if subjects[i], err = simulate.NewSubject(limit, int64(f.permits), f.keyed, f.start); err != nil {
			return nil, err
		}
	}
	if f.given("start") && !slices.ContainsFunc(subjects, simulate.Subject.HasCalendar) {
		return nil, errors.New("--start needs a calendar quota, as in --limit '100/calendar day'")
	}
	return subjects, nil
}

func (f *simulateFlags) listCalls(out *bufio.Writer, subjects []simulate.Subject) error {
	for _, name := range []string{"duration", "random", "seed", "idle", "busy", "timeout", "shed", "step", "period"} {
		if f.given(name) {
			return fmt.Errorf("--%s needs a load, as in --load 30/s", name)
		}
	}
	if f.calls > simulate.MaxCalls {
		return fmt.Errorf("--calls can be at most %d, not %d", simulate.MaxCalls, f.calls)
	}
	calls := int64(f.calls)
	if err := f.draw(func(w io.Writer) error { return simulate.DrawCalls(w, subjects, calls) }); err != nil {
		return err
	}
	if f.json {
		return printCallsJSON(out, subjects, calls)
	}
	return printCalls(out, subjects, calls)
}

func (f *simulateFlags) offerLoad(out *bufio.Writer, subjects []simulate.Subject) error {
	load, err := f.checkedLoad()
	if err != nil {
		return err
	}
	step := cmp.Or(f.step, simulate.RoundStep(load.Duration))
	if (load.Duration-1)/step >= simulate.MaxSteps {
		return fmt.Errorf("--step %v cuts %v into more than %d rows; make it longer", step, load.Duration, simulate.MaxSteps)
	}
	reports := make([]simulate.Report, len(subjects))
	for i, subject := range subjects {
		if reports[i], err = subject.Offer(load, step, cmp.Or(f.period, simulate.Period(subjects, load.Duration))); err != nil {
			return err
		}
	}
	if err := f.draw(func(w io.Writer) error { return simulate.DrawLoad(w, reports, load.Duration) }); err != nil {
		return err
	}
	if f.json {
		return printReportsJSON(out, reports)
	}
	printTimelines(out, reports, load.MaxWait > 0)
	return printSummary(out, reports)
}

func (f *simulateFlags) checkedLoad() (load simulate.Load, err error) {
	load = f.load
	load.Random = load.Random || f.given("seed")
	if f.shed {
		load.MaxWait = 0
	}
	load.Busy = cmp.Or(load.Busy, (load.Duration-load.Idle-1)/2+1)
	switch {
	case f.given("calls"):
		err = errors.New("--calls and --load exclude each other; set a load's length with --duration")
	case f.shed && f.load.MaxWait != 0 && f.given("timeout"):
		err = errors.New("--shed lets no call wait; drop it or --timeout")
	case f.given("busy") && !f.given("idle"):
		err = errors.New("--busy needs the gap that follows it, as in --busy 10s --idle 5s")
	case load.Idle >= load.Duration:
		err = fmt.Errorf("--idle %v must be shorter than --duration %v", load.Idle, load.Duration)
	case math.IsInf(load.Rate.Permits(), 1):
		err = errors.New("a load needs a finite rate; for a caller that never rests, use --calls")
	case load.Calls() > simulate.MaxCalls:
		err = fmt.Errorf("%v for %v is more than %d calls; shorten --duration", load.Rate, load.Duration, simulate.MaxCalls)
	}
	return load, err
}

// draw writes the --svg file, if any. A drawing that fails leaves it alone.
func (f *simulateFlags) draw(picture func(io.Writer) error) error {
	if f.svg == "" {
		return nil
	}
	var svg bytes.Buffer
	if err := picture(&svg); err != nil {
		return err
	}
	return os.WriteFile(f.svg, svg.Bytes(), 0o666)
}
