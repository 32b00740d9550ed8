package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/spec"
)

// forever is the maxWait that sets no bound.
const forever = time.Duration(math.MaxInt64)

// limitFlags are the flags that describe a limit, the same for every command.
type limitFlags struct {
	flags               *pflag.FlagSet
	stores              time.Duration
	rate, burst, warmup string
	limits              []string
}

// addLimitFlags gives cmd --rate, --burst, --warmup and --limit. Without
// --burst, --rate stores the whole permits in the given idle time.
func addLimitFlags(cmd *cobra.Command, stores time.Duration) *limitFlags {
	f := &limitFlags{flags: cmd.Flags(), stores: stores}
	f.flags.SortFlags = false
	f.flags.StringVarP(&f.rate, "rate", "r", "", "go evenly at this `RATE`, such as 2/s, 100/min or 5MB/s")
	f.flags.StringVar(&f.burst, "burst", "", "let up to `N` go at once, at the start and after a lull")
	f.flags.StringVar(&f.warmup, "warmup", "", "climb from a third of the rate to all of it over this `TIME`, such as 10s")
	f.flags.StringArrayVar(&f.limits, "limit", nil, "keep to this `LIMIT`, such as '100/min' or '10/s burst 20, 5000/day'")
	suggest(cmd, "rate", "1/s", "10/s", "100/min", "1000/h")
	suggest(cmd, "burst")
	suggest(cmd, "warmup", "10s", "1min")
	suggest(cmd, "limit", "100/min", "1000/h", "10k/day")
	return f
}

// suggest makes shell completion offer values for a flag, and no file names.
func suggest(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// limit returns the valid limit that the flags describe together.
func (f *limitFlags) limit() (pace.Limit, error) {
	var parts []pace.Limit
	switch {
	case f.flags.Changed("rate"):
		paced, err := f.rateLimit()
		if err != nil {
			return pace.Limit{}, err
		}
		parts = append(parts, paced)
	case f.flags.Changed("burst") || f.flags.Changed("warmup"):
		return pace.Limit{}, errors.New("--burst and --warmup need --rate; in a --limit, write '10/s burst 20' or '10/s warmup 5s'")
	case len(f.limits) == 0:
		return pace.Limit{}, errors.New("give a rate or a limit, as in --rate 2/s or --limit 100/min")
	}
	for _, text := range f.limits {
		limit, err := pace.ParseLimit(text)
		if err != nil {
			return pace.Limit{}, err
		}
		parts = append(parts, limit)
	}
	all := pace.All(parts...)
	return all, all.Validate()
}

// rateLimit returns the part that --rate, --burst and --warmup describe.
func (f *limitFlags) rateLimit() (pace.Limit, error) {
	rate, err := pace.ParseRate(f.rate)
	if err != nil {
		return pace.Limit{}, err
	}
	burst := int(min(rate.Permits()*float64(f.stores)/float64(rate.Period()), math.MaxInt/2))
	if f.flags.Changed("burst") {
		if burst, err = parseCount("--burst", f.burst); err != nil {
			return pace.Limit{}, err
		}
	}
	switch {
	case f.flags.Changed("warmup"):
		period, err := parseTime("--warmup", f.warmup)
		return pace.WarmUp(rate, period).WithBurst(burst), err
	case f.flags.Changed("burst") && burst > 0:
		return pace.Bucket(rate, burst), nil
	case math.IsInf(rate.Permits(), 1):
		return pace.Unlimited(), nil
	}
	return pace.Smooth(rate).WithBurst(burst), nil
}

// parseCount reads a flag's number of permits, spelled as in a limit.
func parseCount(flag, text string) (int, error) {
	parts, err := spec.Parse("1/s smooth burst " + text)
	if err != nil || len(parts) != 1 || parts[0].Burst > math.MaxInt {
		return 0, fmt.Errorf("%s %q: expected a whole number, such as 20 or 64KiB", flag, text)
	}
	return int(parts[0].Burst), nil
}

// parseTime reads a flag's time, spelled as in a limit. Only 0 needs no unit.
func parseTime(flag, text string) (time.Duration, error) {
	if text == "0" {
		return 0, nil
	}
	parts, err := spec.Parse("1/s burst 0 cold 3 warmup " + text)
	if err != nil || len(parts) != 1 {
		return 0, fmt.Errorf("%s %q: expected a time with its unit, such as 10s or 2min", flag, text)
	}
	return parts[0].WarmUp, nil
}
