package spec

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// maxText is above the longest text that Format writes.
const maxText = 8192

const numberPattern = `[-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`

var (
	// A token is a number, a word or any other visible character.
	tokenPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i:warm[- ]?up)|` + numberPattern + `|\pL+|[^\s\pZ\x{FEFF}]`)
	})
	groupedDigits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+(?:,\d+)+`) })
)

// scanner reads the quantities that rates and limits are made of.
type scanner struct{ tokens []string }

func newScanner(text string) (*scanner, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("it is longer than %d bytes; write it like 100/min", maxText)
	}
	if digits := groupedDigits().FindString(text); digits != "" {
		whole, rest, _ := strings.Cut(digits, ",")
		return nil, fmt.Errorf("the comma in %q is ambiguous; write %s%s or %[2]s.%[3]s, or put a space after a comma between limits",
			digits, whole, strings.ReplaceAll(rest, ",", ""))
	}
	return &scanner{tokenPattern().FindAllString(text, -1)}, nil
}

// peek returns the next token in lower case, or "" at the end.
func (s *scanner) peek() string {
	if len(s.tokens) == 0 {
		return ""
	}
	return strings.ToLower(s.tokens[0])
}

func (s *scanner) next() string {
	token := s.tokens[0]
	s.tokens = s.tokens[1:]
	return token
}

// accept skips the next token if it is one of words.
func (s *scanner) accept(words ...string) bool {
	found := slices.Contains(words, s.peek())
	if found {
		s.next()
	}
	return found
}

func (s *scanner) expected(what string) error {
	if len(s.tokens) == 0 {
		return fmt.Errorf("it ends too soon; expected %s", what)
	}
	return fmt.Errorf("found %q; expected %s", s.tokens[0], what)
}

func (s *scanner) atNumber() bool { return strings.ContainsAny(s.peek(), "0123456789") }

func (s *scanner) atDuration() bool {
	return s.atNumber() && len(s.tokens) > 1 && timeUnits[strings.ToLower(s.tokens[1])] != 0
}

// number reads a number exactly, so that 1.1k is 1100 and no int64 is rounded.
func (s *scanner) number(what string) (*big.Rat, error) {
	if !s.atNumber() {
		return nil, s.expected(what)
	}
	token := strings.ReplaceAll(s.next(), "_", "")
	// ParseFloat screens out exponents that big.Rat would spend long on.
	approximate, err := strconv.ParseFloat(token, 64)
	if err == nil && approximate == 0 {
		return new(big.Rat), nil
	}
	if err == nil {
		if exact, ok := new(big.Rat).SetString(token); ok {
			return exact, nil
		}
	}
	return nil, fmt.Errorf("%q is out of range; expected %s", token, what)
}

// amount reads a number with its multiplier and noun: 5, 10k, 20 MiB, 500 calls.
func (s *scanner) amount(what string) (*big.Rat, noun, error) {
	written := s.peek()
	value, err := s.number(what)
	if err != nil {
		return nil, plain, err
	}
	word := s.peek()
	prefix, counted := word, plain
	for _, suffix := range []string{"bytes", "byte", "b", "bits", "bit", "bps"} {
		if before, found := strings.CutSuffix(word, suffix); found && (before == "" || multipliers[before] != 0) {
			prefix, counted = before, bytes
			if err := checkByteUnit(written, prefix, suffix, s.tokens[0]); err != nil {
				return nil, plain, err
			}
		}
	}
	if multipliers[prefix] == 0 && counted != bytes {
		return value, s.noun(), nil
	}
	switch token := s.next(); token {
	case "m":
		return nil, plain, fmt.Errorf("%q may be milli or million; write %sM for millions, or %[2]s/min", written+token, written)
	case "t":
		return nil, plain, fmt.Errorf("%q may be tokens or tera; write %s tokens/s, or %[2]sT for trillions", written+token, written)
	}
	value.Mul(value, big.NewRat(max(multipliers[prefix], 1), 1))
	if counted == plain {
		counted = s.noun()
	}
	return value, counted, nil
}

// checkByteUnit rejects units that many people would read as bits.
func checkByteUnit(number, prefix, suffix, unit string) error {
	if strings.HasSuffix(unit, "B") || strings.HasPrefix(suffix, "byte") {
		return nil
	}
	prefix = strings.NewReplacer("KI", "Ki", "K", "k", "I", "i").Replace(strings.ToUpper(prefix))
	eighth, _ := strconv.ParseFloat(strings.ReplaceAll(number, "_", ""), 64)
	return fmt.Errorf("%q may be bits or bytes; write %s%sB/s for bytes, or %s%[3]sB/s for that many bits",
		number+unit, number, prefix, formatNumber(eighth/8))
}

func (s *scanner) noun() noun {
	counted, known := nouns[s.peek()]
	if known {
		s.next()
	}
	return counted
}

// duration reads 30s, 15 minutes or 1h30m; a bare unit stands for one of it.
func (s *scanner) duration(what string) (time.Duration, error) {
	total := new(big.Rat)
	for first := true; first || s.atDuration(); first = false {
		count := big.NewRat(1, 1)
		if s.atNumber() {
			var err error
			if count, err = s.number(what); err != nil {
				return 0, err
			}
		}
		if count.Sign() < 0 {
			return 0, fmt.Errorf("a time cannot be negative; expected %s", what)
		}
		unit, err := s.timeUnit(what)
		if err != nil {
			return 0, err
		}
		total.Add(total, count.Mul(count, big.NewRat(int64(unit), 1)))
	}
	if !total.IsInt() || !total.Num().IsInt64() {
		return 0, fmt.Errorf("a time must be whole nanoseconds, up to 292 years; expected %s", what)
	}
	return time.Duration(total.Num().Int64()), nil
}

func (s *scanner) timeUnit(what string) (time.Duration, error) {
	if fixed, found := calendarUnits[s.peek()]; found {
		return 0, fmt.Errorf("%q has no fixed length; write %s", s.next(), fixed)
	}
	unit, found := timeUnits[s.peek()]
	if !found {
		return 0, s.expected(what)
	}
	if s.next() == "M" {
		return 0, errors.New(`"M" may be a minute or a month; write min or 30day`)
	}
	return unit, nil
}

// wholeNumber narrows value to an int, which is what callers count in.
func wholeNumber(value *big.Rat) (int64, bool) {
	whole := value.Num().Int64()
	return whole, value.IsInt() && value.Num().IsInt64() && whole <= math.MaxInt
}
