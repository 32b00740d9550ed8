package main

import (
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

const (
	// forever is the maxWait that sets no bound.
	forever = time.Duration(math.MaxInt64)
	// evenly is the idle time that --rate stores where calls are to be evenly
	// spaced: only enough to make up for late timers.
	evenly = time.Duration(model.Lateness)
)

// limitFlags are the flags that describe a limit, the same for every command.
type limitFlags struct {
	given  func(flag string) bool
	stores time.Duration

	rate    pace.Rate
	burst   int
	warmup  time.Duration
	limits  []pace.Limit
	written []string // the rate and the limits, as they were typed
}

// addLimitFlags gives cmd --rate, --burst, --warmup and --limit. Without
// --burst, --rate stores the whole permits in the given idle time.
func addLimitFlags(cmd *cobra.Command, stores time.Duration) *limitFlags {
	f := &limitFlags{given: cmd.Flags().Changed, stores: stores}
	cmd.Flags().SortFlags = false
	flag{"rate", "r", "go evenly at this `RATE`, such as 2/s, 100/min or 5MB/s", []string{"1/s", "10/s", "100/min", "1000/h"}}.addTo(cmd, f.setRate)
	flag{"burst", "", "let up to `N` go at once, at the start and after a lull", nil}.addTo(cmd, into(&f.burst, spec.ParseCount))
	flag{"warmup", "", "climb from a third of the rate to all of it over this `TIME`", []string{"10s", "1min"}}.addTo(cmd, into(&f.warmup, parseTime))
	flag{"limit", "", "keep to this `LIMIT`, such as '100/min' or '10/s burst 20, 5000/day'", []string{"100/min", "1000/h", "10k/day"}}.addTo(cmd, f.addLimit)
	return f
}

func (f *limitFlags) setRate(text string) (err error) {
	if f.given("rate") { // letting the last one win could lift the first
		return errors.New("there is a rate already; add further ones with --limit")
	}
	f.rate, err = pace.ParseRate(text)
	f.written = append(f.written, text)
	return err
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
	case f.given("rate"):
		limits = append([]pace.Limit{f.rateLimit()}, limits...)
	case f.given("burst") || f.given("warmup"):
		return pace.Limit{}, errors.New("--burst and --warmup need --rate; in a --limit, write '10/s burst 20' or '10/s warmup 5s'")
	case len(limits) == 0:
		return pace.Limit{}, errors.New("give a rate or a limit before any other argument, as in --rate 2/s or --limit 100/min")
	}
	all := pace.All(limits...)
	return all, all.Validate()
}

// rateLimit returns the part that --rate, --burst and --warmup describe.
func (f *limitFlags) rateLimit() pace.Limit {
	burst := f.burst
	if !f.given("burst") {
		burst = int(min(permitsIn(f.stores, f.rate), math.MaxInt/2))
	}
	switch {
	case math.IsInf(f.rate.Permits(), 1):
		return pace.Unlimited()
	case f.given("warmup"):
		return pace.WarmUp(f.rate, f.warmup).WithBurst(burst)
	case f.burst > 0:
		return pace.Bucket(f.rate, burst)
	}
	return pace.Smooth(f.rate).WithBurst(burst)
}

func permitsIn(d time.Duration, rate pace.Rate) float64 {
	return rate.Permits() * float64(d) / float64(max(rate.Period(), 1))
}
