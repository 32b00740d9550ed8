// Package spec describes limits as plain values: what they consist of, which
// are valid, and how they are written. It does no limiting.
package spec

import (
	"errors"
	"fmt"
	"math"
	"time"
)

const (
	// MaxParts bounds the parts of one limit, and so the work of one call.
	MaxParts = 32
	// DefaultColdFactor is Guava's.
	DefaultColdFactor = 3
)

// Rate is Permits in each Period.
type Rate struct {
	Permits float64
	Period  time.Duration
}

// NoLimit is the one form of an infinite rate.
var NoLimit = Rate{math.Inf(1), time.Second}

// Infinite reports whether r limits nothing.
func (r Rate) Infinite() bool { return math.IsInf(r.Permits, 1) }

// Below reports whether r is slower than other. Two spellings of one rate, such
// as 0.1/s and 6/min, may round apart; neither is below the other.
func (r Rate) Below(other Rate) bool {
	const rounding = 1e-15
	return r.Permits/other.Permits*(float64(other.Period)/float64(r.Period)) < 1-rounding
}

// Validate says what is wrong with r, if anything.
func (r Rate) Validate() error {
	if r.Permits <= 0 || math.IsNaN(r.Permits) {
		return fmt.Errorf("a rate must be above zero, as in 2/s, not %v", r.Permits)
	}
	return validatePeriod(r.Period)
}

func validatePeriod(period time.Duration) error {
	if period <= 0 {
		return fmt.Errorf("a period must be above zero, as in 17/30s, not %v", period)
	}
	return nil
}

// Kind selects the arithmetic of a Part. The zero Kind is invalid.
type Kind uint8

// The kinds of limit.
const (
	Unlimited Kind = iota + 1
	Smooth
	WarmUp
	Bucket
	Window
	Calendar
)

func (k Kind) String() string {
	return [...]string{"the zero Limit", "Unlimited", "Smooth", "WarmUp", "Bucket", "Window", "Calendar"}[k]
}

// Part is one limit of one kind. A whole limit is a list of parts.
type Part struct {
	Kind       Kind
	PerCall    bool
	HasBurst   bool  // without it, Smooth and WarmUp derive a burst from the rate
	Unit       Unit  // of a Calendar
	Burst      int64 // for a Window or Calendar, its exact permits
	Zone       Zone  // of a Calendar
	WarmUp     time.Duration
	Rate       Rate    // for a Window, its permits and period; see NewCalendar
	ColdFactor float64 // of a WarmUp; 0 if it has a StartRate
	StartRate  Rate    // of a WarmUp that climbs in a straight line
}

// HasStartRate reports whether p warms from StartRate, and not by ColdFactor.
func (p Part) HasStartRate() bool { return p.StartRate != Rate{} }

// NewWindow returns the part that admits permits in any period.
func NewWindow(permits int64, period time.Duration) Part {
	return Part{Kind: Window, Burst: permits, Rate: Rate{float64(permits), period}}
}

// Validate says what is wrong with a limit, if anything.
func Validate(parts []Part) error {
	if len(parts) > MaxParts {
		return fmt.Errorf("a limit has at most %d parts, not %d", MaxParts, len(parts))
	}
	for i := range parts {
		if err := parts[i].validate(); err != nil {
			if len(parts) > 1 {
				return fmt.Errorf("part %d: %w", i+1, err)
			}
			return err
		}
	}
	return nil
}

func (p *Part) validate() error {
	switch {
	case p.Kind == 0:
		return errors.New("the zero Limit is not a limit; use Smooth, WarmUp, Bucket, Window, Calendar or Unlimited")
	case p.Kind == Window && p.Burst < 1:
		return fmt.Errorf("a window needs at least 1 permit, as in 100/min, not %d", p.Burst)
	case p.Kind == Calendar && p.Burst < 1:
		return fmt.Errorf("a calendar quota needs at least 1 permit, as in 100/calendar day, not %d", p.Burst)
	case p.Kind == Calendar && !p.Unit.valid():
		return fmt.Errorf("a calendar's unit is Minute, Hour, Day, Week or Month, not %v", p.Unit)
	case p.Kind == Bucket && p.Burst < 1:
		return fmt.Errorf("a bucket needs a burst of at least 1, as in 100/min burst 20, not %d", p.Burst)
	case p.Burst < 0:
		return fmt.Errorf("a burst must be 0 or more, as in 2/s smooth burst 5, not %d", p.Burst)
	case p.WarmUp < 0:
		return fmt.Errorf("a warm-up period must be 0 or more, as in 100/s warmup 10s, not %v", p.WarmUp)
	case p.HasStartRate():
		return p.validateStartRate()
	case p.Kind == WarmUp && (p.ColdFactor < 1 || math.IsNaN(p.ColdFactor) || math.IsInf(p.ColdFactor, 1)):
		return fmt.Errorf("a cold factor must be finite and at least 1, as in 100/s warmup 10s cold 3, not %v", p.ColdFactor)
	}
	return p.Rate.Validate()
}

// ErrColdAndStart is the mistake of giving a WarmUp two ways to begin.
var ErrColdAndStart = errors.New("a cold factor and a start rate exclude each other; " +
	`give one, as in "100/s warmup 10s cold 5" or "100/s warmup 10s from 1/s"`)

func (p *Part) validateStartRate() error {
	if err := p.Rate.Validate(); err != nil {
		return err
	}
	if err := p.StartRate.Validate(); err != nil {
		return fmt.Errorf("the start rate: %w", err)
	}
	switch {
	case p.ColdFactor != 0:
		return ErrColdAndStart
	case p.StartRate.Infinite():
		return errors.New("a start rate cannot be unlimited; give a rate, as in 100/s warmup 10s from 1/s")
	case p.Rate.Below(p.StartRate):
		return fmt.Errorf("the start rate %v is above the rate %v; a warm-up climbs, as in 100/s warmup 10s from 1/s", p.StartRate, p.Rate)
	}
	return nil
}

// Simplify drops Unlimited parts that stand beside others.
func Simplify(parts []Part) []Part {
	var limiting []Part
	for _, part := range parts {
		if part.Kind != Unlimited {
			limiting = append(limiting, part)
		}
	}
	if len(limiting) == 0 {
		return []Part{{Kind: Unlimited, Rate: NoLimit}}
	}
	return limiting
}
