package pace

import (
	"fmt"
	"time"

	"github.com/pace/pace/internal/core/spec"
)

// A Rate is a number of permits in a period. Rates that are zero, negative or
// NaN are invalid, as is the zero Rate.
type Rate struct{ rate spec.Rate }

// PerSecond returns a rate of permits a second. +Inf means no limit.
func PerSecond(permits float64) Rate { return Per(permits, time.Second) }

// Per returns a rate of permits in each period.
func Per(permits float64, period time.Duration) Rate {
	rate := spec.Rate{Permits: permits, Period: period}
	if rate.Infinite() && period > 0 {
		rate = spec.NoLimit
	}
	return Rate{rate}
}

// ParseRate reads a rate such as "2/s", "100 per minute", "17/30s", "10k/day",
// "5kB/s" or "20MiB/s". k, M, G and T are powers of 1000; Ki, Mi, Gi and Ti
// are powers of 1024. Ambiguous text, such as "5Mb/s" or "1,000/s", is an
// error that gives the spellings that work.
func ParseRate(text string) (Rate, error) {
	rate, err := spec.ParseRate(text)
	if err != nil {
		return Rate{}, fmt.Errorf("pace: rate %.200q: %w", text, err)
	}
	return Rate{rate}, nil
}

// Permits returns the number of permits in each Period.
func (r Rate) Permits() float64 { return r.rate.Permits }

// Period returns the time over which Permits is counted.
func (r Rate) Period() time.Duration { return r.rate.Period }

// String returns the text that [ParseRate] reads back as r.
func (r Rate) String() string { return r.rate.String() }

// MarshalText returns r's String, or an error if r is invalid.
func (r Rate) MarshalText() ([]byte, error) {
	if err := r.rate.Validate(); err != nil {
		return nil, fmt.Errorf("pace: invalid rate: %w", err)
	}
	return []byte(r.String()), nil
}

// UnmarshalText sets r with [ParseRate]. On an error r is unchanged.
func (r *Rate) UnmarshalText(text []byte) error {
	rate, err := ParseRate(string(text))
	if err == nil {
		*r = rate
	}
	return err
}
