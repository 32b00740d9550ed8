package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// evenly is the idle time that --rate stores where calls are to be evenly
// spaced: only enough to make up for a late start.
const evenly = time.Duration(model.Lateness)

// limitFlags are the flags that describe a limit, the same for every command.
type limitFlags struct {
	given  func(flag string) bool
	stores time.Duration

	rate      string // read last, as the best hint for a bad one depends on other flags
	startRate pace.Rate
	burst     int
	warmup    time.Duration
	limits    []pace.Limit
	written   []string // the rate and the limits, as they were typed
}

// addLimitFlags gives cmd --rate, the flags that shape it, and --limit. A --rate
// alone stores the whole permits in the given idle time.
func addLimitFlags(cmd *cobra.Command, stores time.Duration) *limitFlags {
	f := &limitFlags{given: cmd.Flags().Changed, stores: stores}
	cmd.Flags().SortFlags = false
	flag{"rate", "r", "go evenly at this `RATE`, such as 2/s, 100/min or 5MB/s", []string{"1/s", "10/s", "100/min", "1000/h"}}.addTo(cmd, f.setRate)
	flag{"burst", "", "let up to `N` go at once, at the start and after a lull", nil}.addTo(cmd, into(&f.burst, spec.ParseCount))
	flag{"warmup", "", "climb from a third of the rate to all of it over this `TIME`", []string{"10s", "1min"}}.addTo(cmd, into(&f.warmup, parseTime))
	flag{"start-rate", "", "begin the warm-up at this `RATE`, and climb in a straight line", nil}.addTo(cmd, into(&f.startRate, pace.ParseRate))
	flag{"limit", "", "keep to this `LIMIT`, such as '100/min' or '10/s burst 20, 5000/day'", []string{"100/min", "1000/h", "10k/day"}}.addTo(cmd, f.addLimit)
	return f
}

func (f *limitFlags) setRate(text string) error {
	if f.given("rate") { // letting the last one win could lift the first
		return errors.New("there is a rate already; add further ones with --limit")
	}
	f.rate, f.written = text, append(f.written, text)
	return nil
}

// parseRate reads the value of --rate. One that only --limit can take is sent there.
func parseRate(text string) (pace.Rate, error) {
	rate, err := pace.ParseRate(text)
	if err == nil {
		return rate, nil
	}
	err = badValue("rate", text, err)
	if limit, found := spec.Respell(text); found {
		if _, notRate := pace.ParseRate(limit); notRate != nil {
			return rate, fmt.Errorf("--rate %q: that is a whole limit; write --limit '%s'", text, limit)
		}
	} else if limit, found := spec.Respell(regexp.MustCompile(`(?i)\bmo`).ReplaceAllString(text, "calendar $0")); found {
		err = fmt.Errorf("%w; for a quota, write --limit '%s'", err, limit)
	}
	return rate, err
}

func (f *limitFlags) addLimit(text string) error {
	limit, err := pace.ParseLimit(text)
	f.limits, f.written = append(f.limits, limit), append(f.written, text)
	return err
}

// limit returns the valid limit that the flags describe together.
func (f *limitFlags) limit() (pace.Limit, error) { return f.rateWith(f.limits...) }

// rateWith returns limits together with the rate, if there is one.
func (f *limitFlags) rateWith(limits ...pace.Limit) (pace.Limit, error) {
	switch {
	case f.given("start-rate") && !f.given("warmup"):
		return pace.Limit{}, errors.New("--start-rate needs a warm-up, as in --rate 100/s --warmup 10s --start-rate 1/s")
	case f.given("rate"):
		rate, err := parseRate(f.rate)
		if err != nil {
			return pace.Limit{}, err
		}
		limits = append([]pace.Limit{f.limitAt(rate)}, limits...)
	case f.given("burst") || f.given("warmup"):
		return pace.Limit{}, errors.New("--burst and --warmup need --rate; in a --limit, write '10/s burst 20' or '10/s warmup 5s'")
	case len(limits) == 0:
		return pace.Limit{}, errors.New("give a rate or a limit before any other argument, as in --rate 2/s or --limit 100/min")
	}
	all := pace.All(limits...)
	return all, all.Validate()
}

// limitAt returns the part that --burst, --warmup and --start-rate make of rate.
func (f *limitFlags) limitAt(rate pace.Rate) pace.Limit {
	switch {
	case math.IsInf(rate.Permits(), 1):
		return pace.Unlimited()
	case f.given("warmup"):
		limit := pace.WarmUp(rate, f.warmup)
		if f.given("start-rate") {
			limit = limit.WithStartRate(f.startRate)
		}
		if f.given("burst") {
			limit = limit.WithBurst(f.burst)
		}
		return limit
	case f.burst > 0:
		return pace.Bucket(rate, f.burst)
	case f.given("burst"):
		return pace.Smooth(rate).WithBurst(0)
	}
	return pace.Smooth(rate).WithBurst(int(min(permitsIn(f.stores, rate), math.MaxInt/2)))
}

func permitsIn(d time.Duration, rate pace.Rate) float64 {
	return rate.Permits() * float64(d) / float64(max(rate.Period(), 1))
}
