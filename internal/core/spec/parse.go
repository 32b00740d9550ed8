package spec

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"
)

const (
	aRate    = "a rate such as 2/s, 100/min, 17/30s, 10k/day or 5kB/s"
	aPeriod  = "a period of ms, s, min, h or day, as in 2/s, 100/min or 17/30s"
	aSetting = `burst, smooth or warmup, as in "100/min burst 20", "2/s smooth" or "100/s warmup 10s", or a comma and another limit`
)

// A rate with no kind is a Window, but for these two cases.
var (
	errNotWhole      = errors.New("a window needs a whole number of permits that fits an int")
	errBytesNeedKind = errors.New("a byte rate needs a kind")
)

// ParseRate reads a valid rate.
func ParseRate(text string) (Rate, error) {
	rate, err := parseRate(text)
	if err == nil {
		return rate, nil
	}
	if ours, failed := parseRate(fromOtherTools(text)); failed == nil {
		return Rate{}, otherTools(ours.String())
	}
	return Rate{}, hinted(err, text, parseRate)
}

func parseRate(text string) (Rate, error) { return only(text, aRate, (*scanner).plainRate) }

// ParseCount reads a whole number that is not negative, spelled as a burst is.
func ParseCount(text string) (int, error) {
	count, err := parseCount(text)
	return count, hinted(err, text, parseCount)
}

func parseCount(text string) (int, error) {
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
	duration, err := parseDuration(text)
	return duration, hinted(err, text, parseDuration)
}

func parseDuration(text string) (time.Duration, error) {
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
	parts, err := parse(text)
	if err == nil {
		return parts, nil
	}
	if ours, found := Respell(text); found {
		return nil, otherTools(ours)
	}
	return nil, hinted(err, text, parse)
}

func parse(text string) ([]Part, error) {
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
	unit  Unit // 0 unless the period is the calendar's
	zone  Zone
}

// plainRate reads a rate whose period has a fixed length.
func (s *scanner) plainRate() (Rate, error) {
	written, err := s.rate()
	if err == nil && written.unit != 0 {
		err = fmt.Errorf("a calendar quota is a limit, not a rate; expected %s", aRate)
	}
	return written.Rate, err
}

func (s *scanner) rate() (written writtenRate, err error) {
	if s.accept("unlimited", "inf", "infinite", "infinity") {
		written.noun = s.noun()
		if s.accept("/", "per") {
			err = s.period(&written)
		}
		written.Rate = NoLimit
		return written, err
	}
	if written.exact, written.noun, err = s.amount(aRate); err != nil {
		return written, err
	}
	if written.Permits, _ = written.exact.Float64(); math.IsInf(written.Permits, 0) {
		return written, errors.New("the number is out of range; for no limit, write unlimited")
	}
	switch short, found := shorthands[s.peek()]; {
	case found:
		s.next()
		written.noun, written.Period = short.noun, short.period
	case s.accept("/", "per", "a", "an", "every", "each", "in"):
		err = s.period(&written)
	default:
		err = s.mistake(s.expected("/ or per and "+aPeriod).Error(), s.end, "/s")
	}
	if err != nil {
		return written, err
	}
	return written, written.Validate()
}

func (s *scanner) period(written *writtenRate) (err error) {
	if s.accept("calendar") {
		written.unit, written.zone, err = s.calendar()
		written.Period = units[written.unit].usual
		return err
	}
	start, word := s.offset(), s.peek()
	written.Period, err = s.duration(aPeriod)
	if ahead := *s; err == nil && unitOf(word) != 0 && s.atOtherWords() {
		ahead.accept("in")
		if _, noZone := ahead.zone(); noZone == nil {
			return s.mistake("only a calendar quota has a zone", start, "calendar "+word)
		}
	}
	return err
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
		if written.unit != 0 {
			return part, plain, fmt.Errorf(`%s does not apply to a calendar quota; give it to another part, as in "10/s burst 20, 10k/calendar month"`, name)
		}
		seen = append(seen, name)
		if err := s.setting(name, &part); err != nil {
			return part, plain, err
		}
	}
	if !s.atEndOfPart() {
		return part, plain, s.expected(aSetting)
	}
	switch hasCold, hasStart := slices.Contains(seen, "cold"), slices.Contains(seen, "from"); {
	case written.unit != 0:
		part, err = written.asCalendar()
	case hasCold && hasStart:
		err = ErrColdAndStart
	case hasStart && part.Kind != WarmUp:
		err = errors.New("from needs a warm-up, as in 100/s warmup 10s from 1/s")
	case hasCold && part.Kind != WarmUp:
		err = fmt.Errorf("cold needs a warm-up, as in %v warmup 10s cold 5", written.Rate)
	case !hasCold && !hasStart && part.Kind == WarmUp:
		part.ColdFactor = DefaultColdFactor
	case part.Kind == 0 && part.HasBurst:
		part.Kind = Bucket
	case part.Kind == 0:
		part, err = written.bare()
	}
	if err != nil {
		return part, plain, err
	}
	return part, written.noun, part.validate()
}

// settingName reads the name of the next setting, or returns "" and reads
// nothing. A comma before a setting does not start a new part.
func (s *scanner) settingName() string {
	ahead := *s
	ahead.accept(",")
	ahead.accept("with")
	name := settings[strings.ReplaceAll(ahead.peek(), " ", "-")]
	if name == "" {
		return ""
	}
	if ahead.next(); name == "from" {
		ahead.accept("at", "from", "rate")
	}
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
	case "from":
		part.StartRate, err = s.plainRate()
		if err != nil {
			return fmt.Errorf("the start rate: %w", err)
		}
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
	problem, burst := errNotWhole, int64(1)
	if whole {
		problem, burst = errBytesNeedKind, permits
	}
	rate := Part{Rate: w.Rate, PerCall: w.noun == calls}
	return Part{}, fmt.Errorf(`%w; write "%v smooth" to pace it evenly, or "%[2]v burst %d" for a bucket`, problem, rate, burst)
}
