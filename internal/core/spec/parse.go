package spec

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"
)

const (
	aRate    = "a rate such as 2/s, 100/min, 17/30s, 10k/day or 5kB/s"
	aPeriod  = "a period of ms, s, min, h or day, as in 2/s, 100/min or 17/30s"
	aSetting = `burst, smooth or warmup, as in "100/min burst 20", "2/s smooth" or "100/s warmup 10s", or a comma and another limit`
)

// ParseRate reads a valid rate.
func ParseRate(text string) (Rate, error) {
	written, err := only(text, aRate, (*scanner).rate)
	return written.Rate, err
}

// ParseCount reads a whole number that is not negative, spelled as a burst is.
func ParseCount(text string) (int, error) {
	const aCount = "a whole number, such as 20, 10k or 64KiB"
	return only(text, aCount, func(s *scanner) (int, error) {
		value, _, err := s.amount(aCount)
		if err != nil {
			return 0, err
		}
		if count, whole := wholeNumber(value); whole && count >= 0 {
			return int(count), nil
		}
		return 0, fmt.Errorf("expected %s", aCount)
	})
}

// ParseDuration reads a time, spelled as a period is.
func ParseDuration(text string) (time.Duration, error) {
	const aTime = "a time with its unit, such as 10s, 250ms or 2min"
	return only(text, aTime, func(s *scanner) (time.Duration, error) { return s.duration(aTime) })
}

// only reads one thing, which must be the whole text.
func only[T any](text, what string, read func(*scanner) (T, error)) (value T, err error) {
	s, err := newScanner(text)
	if err != nil {
		return value, err
	}
	if value, err = read(s); err == nil && s.peek() != "" {
		err = s.expected("nothing more after " + what)
	}
	return value, err
}

// Parse reads a valid limit.
func Parse(text string) ([]Part, error) {
	s, err := newScanner(text)
	if err != nil {
		return nil, err
	}
	var parts []Part
	var counted []noun
	for more := true; more; more = s.accept(",", ";", "and") {
		s.accept("and")
		part, what, err := s.part()
		if err != nil {
			if len(parts) > 0 {
				err = fmt.Errorf("part %d: %w", len(parts)+1, err)
			}
			return nil, err
		}
		if part.Kind != Unlimited {
			parts, counted = append(parts, part), append(counted, what)
		}
	}
	if s.peek() != "" {
		return nil, s.expected(aSetting)
	}
	// A permit is a request, unless another part counts something else.
	mixed := slices.Contains(counted, plain) || slices.Contains(counted, bytes)
	for i, what := range counted {
		parts[i].PerCall = what == calls || what == requests && mixed
	}
	return Simplify(parts), Validate(parts)
}

// writtenRate keeps what choosing a kind needs to know about a rate's text.
type writtenRate struct {
	Rate
	exact *big.Rat
	noun  noun
}

func (s *scanner) rate() (written writtenRate, err error) {
	if s.accept("unlimited", "inf", "infinite", "infinity") {
		written = writtenRate{Rate: NoLimit, noun: s.noun()}
		if s.accept("/", "per") {
			_, err = s.duration(aPeriod)
		}
		return written, err
	}
	if written.exact, written.noun, err = s.amount(aRate); err != nil {
		return written, err
	}
	if written.Permits, _ = written.exact.Float64(); math.IsInf(written.Permits, 0) {
		return written, errors.New("the number is out of range; for no limit, write unlimited")
	}
	if short, found := shorthands[s.peek()]; found {
		s.next()
		written.noun, written.Period = short.noun, short.period
	} else if written.Period, err = s.period(); err != nil {
		return written, err
	}
	return written, written.Validate()
}

func (s *scanner) period() (time.Duration, error) {
	if !s.accept("/", "per", "a", "an", "every", "each", "in") {
		return 0, s.expected(`"/" or "per" and ` + aPeriod)
	}
	return s.duration(aPeriod)
}

func (s *scanner) part() (Part, noun, error) {
	written, err := s.rate()
	if err != nil {
		return Part{}, plain, err
	}
	part := Part{Rate: written.Rate}
	var seen []string
	for name := s.settingName(); name != ""; name = s.settingName() {
		if slices.Contains(seen, name) {
			return part, plain, fmt.Errorf("%s is given twice; give each once, as in 100/s warmup 10s burst 5", name)
		}
		seen = append(seen, name)
		if err := s.setting(name, &part); err != nil {
			return part, plain, err
		}
	}
	if !slices.Contains([]string{"", ",", ";", "and"}, s.peek()) {
		return part, plain, s.expected(aSetting)
	}
	switch hasCold := slices.Contains(seen, "cold"); {
	case hasCold && part.Kind != WarmUp:
		return part, plain, fmt.Errorf("cold needs a warm-up, as in %v warmup 10s cold 5", written.Rate)
	case !hasCold && part.Kind == WarmUp:
		part.ColdFactor = DefaultColdFactor
	case part.Kind == 0 && part.HasBurst:
		part.Kind = Bucket
	case part.Kind == 0:
		if part, err = written.bare(); err != nil {
			return part, plain, err
		}
	}
	return part, written.noun, part.validate()
}

// settingName reads the name of the next setting, or returns "" and reads
// nothing. A comma before a setting does not start a new part.
func (s *scanner) settingName() string {
	ahead := *s
	ahead.accept(",")
	ahead.accept("with")
	name := ahead.peek()
	if name == "warm-up" || name == "warm up" {
		name = "warmup"
	}
	if !slices.Contains([]string{"smooth", "warmup", "cold", "burst"}, name) {
		return ""
	}
	ahead.next()
	ahead.accept("=", ":", "of")
	*s = ahead
	return name
}

func (s *scanner) setting(name string, part *Part) (err error) {
	switch name {
	case "burst":
		const aBurst = "a whole number of permits, as in burst 20 or burst 64KiB"
		value, _, err := s.amount(aBurst)
		if err != nil {
			return err
		}
		if part.Burst, part.HasBurst = wholeNumber(value); !part.HasBurst {
			return fmt.Errorf("the burst is a fraction or too large; expected %s", aBurst)
		}
	case "cold":
		value, err := s.number("a factor, as in cold 5")
		if err != nil {
			return err
		}
		part.ColdFactor, _ = value.Float64()
	default:
		if part.Kind != 0 {
			return fmt.Errorf(`smooth and warmup exclude each other; write "%v smooth" or "%[1]v warmup 10s"`, part.Rate)
		}
		part.Kind = Smooth
		if name == "warmup" {
			part.Kind = WarmUp
			part.WarmUp, err = s.duration("a time with its unit, as in warmup 10s")
		}
	}
	return err
}

// bare turns a rate with no kind into a Window, where that reading is sure.
func (w writtenRate) bare() (Part, error) {
	if w.Infinite() {
		return Part{Kind: Unlimited, Rate: NoLimit}, nil
	}
	permits, whole := wholeNumber(w.exact)
	if whole && w.noun != bytes {
		return NewWindow(permits, w.Period), nil
	}
	problem, burst := "a window needs a whole number of permits that fits an int", int64(1)
	if whole {
		problem, burst = "a byte rate needs a kind", permits
	}
	return Part{}, fmt.Errorf(`%s; write "%v smooth" to pace it evenly, or "%[2]v burst %d" for a bucket`, problem, w.Rate, burst)
}
