package pace

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// A Limit is an immutable rule for granting permits. Its zero value is invalid.
// Limits can be compared with ==.
//
// To pace your own work use [Smooth] or [WarmUp]; to guard a server, [Bucket];
// to stay within a quota, [Window] or [Calendar].
type Limit struct {
	part   spec.Part
	rest   moreParts // a list rather than a slice keeps Limit comparable
	misuse string    // the first mistake that the parts cannot show
}

type moreParts interface{ appendTo([]spec.Part) []spec.Part }

func (l Limit) appendTo(parts []spec.Part) []spec.Part {
	if parts = append(parts, l.part); l.rest == nil {
		return parts
	}
	return l.rest.appendTo(parts)
}

func (l Limit) parts() []spec.Part { return l.appendTo(make([]spec.Part, 0, 1)) }

func limitOf(parts []spec.Part) Limit {
	limit := Limit{part: parts[0]}
	if len(parts) > 1 {
		limit.rest = limitOf(parts[1:])
	}
	return limit
}

// Smooth spaces calls evenly, like Guava's RateLimiter.create(rate). A call of
// any size passes once the earlier ones are paid for, and its own cost delays
// the next. It starts empty and stores up to a second of idle time.
func Smooth(r Rate) Limit { return Limit{part: spec.Part{Kind: spec.Smooth, Rate: r.rate}} }

// WarmUp is like [Smooth], but starts cold, at a third of the rate, and reaches
// the full rate after period of steady use. Cold, it stores the whole permits
// in 10 ms of the rate, and as it warms up to a second's worth or 20 permits, if
// that is more. Idle time beyond what it stores cools it again.
func WarmUp(r Rate, period time.Duration) Limit {
	return Limit{part: spec.Part{Kind: spec.WarmUp, Rate: r.rate, WarmUp: period, ColdFactor: spec.DefaultColdFactor}}
}

// Bucket is the classic token bucket. It starts with burst permits and refills
// at the rate. A call passes when its permits are in the bucket, so one for more
// than burst is [ErrTooLarge].
func Bucket(r Rate, burst int) Limit {
	return Limit{part: spec.Part{Kind: spec.Bucket, Rate: r.rate, HasBurst: true, Burst: int64(burst)}}
}

// Window never grants more than permits in any period. It is exact up to 512
// grants in a period. Beyond that, to bound its memory, it may count a grant
// for up to 0.4% too long.
func Window(permits int, period time.Duration) Limit {
	return Limit{part: spec.NewWindow(int64(permits), period)}
}

// A Unit is the period of a [Calendar].
type Unit uint8

// The units of a [Calendar]. A Week starts on Monday.
const (
	Minute = Unit(spec.Minute)
	Hour   = Unit(spec.Hour)
	Day    = Unit(spec.Day)
	Week   = Unit(spec.Week)
	Month  = Unit(spec.Month)
)

// String returns the unit as a limit's text spells it, such as "month".
func (u Unit) String() string { return spec.Unit(u).String() }

// Calendar grants up to permits in each unit of the calendar, by the wall clock
// in zone, and starts again from nothing when the next unit begins.
//
// A nil zone is UTC. A zone from [time.LoadLocation] is known by its name, and
// one from [time.FixedZone] by its offset. [time.Local] is whatever each machine
// is set to, so name the zone of a limit that several machines share.
func Calendar(permits int, unit Unit, zone *time.Location) Limit {
	known, err := spec.ZoneOf(zone)
	if err != nil {
		return Limit{misuse: err.Error()}
	}
	return Limit{part: spec.NewCalendar(int64(permits), spec.Unit(unit), known)}
}

// Unlimited grants everything at once. It counts as an infinite rate.
func Unlimited() Limit { return limitOf(spec.Simplify(nil)) }

// All applies each of up to 32 limits. A call is charged to all of them at one
// instant, or to none.
func All(limits ...Limit) Limit {
	if len(limits) == 0 {
		return Limit{misuse: "All needs at least one limit"}
	}
	var parts []spec.Part
	for _, limit := range limits {
		if limit.misuse != "" {
			return limit
		}
		parts = limit.appendTo(parts)
	}
	return limitOf(spec.Simplify(parts))
}

// ParseLimit reads a limit:
//
//	100/min                          Window(100, time.Minute)
//	100/min burst 20                 Bucket
//	2/s smooth burst 5               Smooth; the burst is optional
//	50000/s warmup 10s cold 5        WarmUp; cold and burst are optional
//	50000/s warmup 10s from 500/s    WarmUp with a start rate
//	10k/calendar month               Calendar, in UTC
//	1500/calendar day in Asia/Tokyo  Calendar in a zone, or in UTC+09:00
//	500 calls/min, 200k/min          All, the first part PerCall
//	unlimited                        Unlimited
//
// Rates are spelled as for [ParseRate]. A byte rate or a fraction needs a kind.
// A zone's name needs the system's zone files, or else package time/tzdata.
func ParseLimit(text string) (Limit, error) {
	parts, err := spec.Parse(text)
	if err != nil {
		return Limit{}, fmt.Errorf("pace: limit %.200q: %w", text, err)
	}
	return limitOf(parts), nil
}

// WithRate returns a Smooth, WarmUp or Bucket with another rate. A burst that
// was given stays; a default one follows the rate.
func (l Limit) WithRate(r Rate) Limit {
	l.part.Rate = r.rate
	return l.onlyFor("WithRate", spec.Smooth, spec.WarmUp, spec.Bucket)
}

// WithBurst returns a Smooth, WarmUp or Bucket that stores up to permits.
func (l Limit) WithBurst(permits int) Limit {
	l.part.HasBurst, l.part.Burst = true, int64(permits)
	return l.onlyFor("WithBurst", spec.Smooth, spec.WarmUp, spec.Bucket)
}

// WithColdFactor returns a WarmUp whose coldest permit costs factor times a
// warm one. The default is 3, and the least is 1.
func (l Limit) WithColdFactor(factor float64) Limit {
	if l = l.onlyFor("WithColdFactor", spec.WarmUp); l.misuse == "" && l.part.HasStartRate() {
		l.misuse = spec.ErrColdAndStart.Error()
	}
	l.part.ColdFactor = factor
	return l
}

// WithStartRate returns a WarmUp that starts at r, and under steady use climbs
// in a straight line to its full rate, which r must not be above. It takes the
// place of a cold factor; giving both is an error.
func (l Limit) WithStartRate(r Rate) Limit {
	switch l = l.onlyFor("WithStartRate", spec.WarmUp); {
	case l.misuse != "":
	case r == Rate{}:
		l.misuse = "the start rate is the zero Rate; use PerSecond or Per"
	case !l.part.HasStartRate() && l.part.ColdFactor != spec.DefaultColdFactor:
		l.misuse = spec.ErrColdAndStart.Error()
	}
	l.part.StartRate, l.part.ColdFactor = r.rate, 0
	return l
}

// PerCall returns a limit that counts each call as one permit, however many it
// asks for. A call for none still costs nothing.
func (l Limit) PerCall() Limit {
	if l.misuse != "" || l.part.Kind == spec.Unlimited {
		return l
	}
	parts := l.parts()
	for i := range parts {
		parts[i].PerCall = true
	}
	return limitOf(parts)
}

// Parts returns the limits that [All] joined, in order. Any other limit is its
// own one part.
func (l Limit) Parts() []Limit {
	if l.misuse != "" {
		return []Limit{l}
	}
	var limits []Limit
	for _, part := range l.parts() {
		limits = append(limits, Limit{part: part})
	}
	return limits
}

// Rate returns the rate that l allows in the long run; for [All], the lowest of
// its parts. That of a Window or Calendar is its permits in its period, where a
// Day counts as 24 hours and a Month as 30 days. An invalid limit has the zero
// Rate.
func (l Limit) Rate() Rate {
	parts, _ := l.validParts()
	var lowest spec.Rate
	for i, part := range parts {
		if i == 0 || part.Rate.Below(lowest) {
			lowest = part.Rate
		}
	}
	return Rate{lowest}
}

// Burst returns the most permits that l stores: its burst, given or default, or
// the permits of a Window or Calendar. For [All] it is the least of its parts,
// for an infinite rate [math.MaxInt], and for an invalid limit 0.
func (l Limit) Burst() int {
	parts, err := l.validParts()
	if err != nil {
		return 0
	}
	least := int64(math.MaxInt)
	for _, part := range parts {
		least = min(least, model.Burst(part))
	}
	return int(least)
}

// onlyFor makes l invalid unless it is a single part of one of the kinds.
func (l Limit) onlyFor(modifier string, kinds ...spec.Kind) Limit {
	switch {
	case l.misuse != "":
	case l.rest != nil:
		l.misuse = modifier + " does not apply to All; apply it to one of its parts"
	case !slices.Contains(kinds, l.part.Kind):
		l.misuse = fmt.Sprintf("%s does not apply to %v", modifier, l.part.Kind)
	}
	return l
}

// Validate says what is wrong with l, if anything: a value out of range, or a
// modifier on a kind that has no use for it.
func (l Limit) Validate() error {
	_, err := l.validParts()
	return err
}

func (l Limit) validParts() ([]spec.Part, error) {
	if l.misuse != "" {
		return nil, fmt.Errorf("pace: invalid limit: %s", l.misuse)
	}
	parts := l.parts()
	if err := spec.Validate(parts); err != nil {
		return nil, fmt.Errorf("pace: invalid limit: %w", err)
	}
	return parts, nil
}

func (l Limit) compile(wall model.Wall) (*model.Rule, error) {
	parts, err := l.validParts()
	if err != nil {
		return nil, err
	}
	return model.Compile(parts, wall), nil
}

// String returns the text that [ParseLimit] reads back as l, or "invalid".
func (l Limit) String() string {
	parts, err := l.validParts()
	if err != nil {
		return "invalid"
	}
	return spec.Format(parts)
}

// MarshalText returns l's String, or Validate's error.
func (l Limit) MarshalText() ([]byte, error) {
	if err := l.Validate(); err != nil {
		return nil, err
	}
	return []byte(l.String()), nil
}

// UnmarshalText sets l with [ParseLimit]. On an error l is unchanged.
func (l *Limit) UnmarshalText(text []byte) error {
	limit, err := ParseLimit(string(text))
	if err == nil {
		*l = limit
	}
	return err
}
