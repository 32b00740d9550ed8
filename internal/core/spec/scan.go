package spec

import (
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
type scanner struct {
	text   string
	tokens [][]int // where in text each unread token starts and ends
	end    int     // of the last token read
}

func newScanner(text string) (*scanner, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("it is longer than %d bytes; write it like 100/min", maxText)
	}
	if digits := groupedDigits().FindString(text); digits != "" {
		whole, rest, _ := strings.Cut(digits, ",")
		with := func(comma string) string {
			return strings.Replace(text, digits, whole+comma+strings.ReplaceAll(rest, ",", ""), 1)
		}
		return nil, &mistake{fmt.Sprintf("the comma in %q is ambiguous; write %s%s or %[2]s.%[3]s, or put a space after a comma between limits",
			digits, whole, strings.ReplaceAll(rest, ",", "")), []string{with(""), with("."), with(", ")}}
	}
	return &scanner{text: text, tokens: tokenPattern().FindAllStringIndex(text, -1)}, nil
}

// token returns an unread token as it was typed, or "" past the end.
func (s *scanner) token(ahead int) string {
	if ahead >= len(s.tokens) {
		return ""
	}
	return s.text[s.tokens[ahead][0]:s.tokens[ahead][1]]
}

// offset returns where in the text the next token starts.
func (s *scanner) offset() int {
	if len(s.tokens) == 0 {
		return len(s.text)
	}
	return s.tokens[0][0]
}

// mistake says that any of meant may belong in place of what was read since start.
func (s *scanner) mistake(problem string, start int, meant ...string) error {
	texts := make([]string, len(meant))
	for i, piece := range meant {
		texts[i] = s.text[:start] + piece + s.text[s.end:]
	}
	return &mistake{problem, texts}
}

// peek returns the next token in lower case, or "" at the end.
func (s *scanner) peek() string { return strings.ToLower(s.token(0)) }

func (s *scanner) next() string {
	token := s.token(0)
	s.end, s.tokens = s.tokens[0][1], s.tokens[1:]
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
	return fmt.Errorf("found %q; expected %s", s.token(0), what)
}

func (s *scanner) atEndOfPart() bool { return slices.Contains([]string{"", ",", ";", "and"}, s.peek()) }

func (s *scanner) atNumber() bool { return strings.ContainsAny(s.peek(), "0123456789") }

func (s *scanner) atDuration() bool {
	return s.atNumber() && timeUnits[strings.ToLower(s.token(1))] != 0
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
	start, written := s.offset(), s.peek()
	value, err := s.number(what)
	if err != nil {
		return nil, plain, err
	}
	word := s.peek()
	prefix, counted := word, plain
	for _, suffix := range []string{"bytes", "byte", "b", "bits", "bit", "bps"} {
		if before, found := strings.CutSuffix(word, suffix); found && (before == "" || multipliers[before] != 0) {
			prefix, counted = before, bytes
			if !strings.HasSuffix(s.token(0), "B") && !strings.HasPrefix(suffix, "byte") {
				return nil, plain, s.bitsOrBytes(start, written, prefix, value)
			}
		}
	}
	if multipliers[prefix] == 0 && counted != bytes {
		return value, s.noun(), nil
	}
	switch token := s.next(); token {
	case "m":
		return nil, plain, s.milliOrMillion(start, written)
	case "t":
		return nil, plain, s.mistake(fmt.Sprintf("%q may be tokens or tera", written+token), start, written+" tokens", written+"T")
	}
	value.Mul(value, big.NewRat(max(multipliers[prefix], 1), 1))
	if counted == plain {
		counted = s.noun()
	}
	return value, counted, nil
}

// bitsOrBytes rejects the next token, a unit that many people would read as bits.
func (s *scanner) bitsOrBytes(start int, number, prefix string, value *big.Rat) error {
	written := s.next()
	unit := strings.NewReplacer("KI", "Ki", "K", "k", "I", "i").Replace(strings.ToUpper(prefix)) + "B"
	if strings.HasSuffix(strings.ToLower(written), "bps") {
		unit += "/s"
	}
	bits, _ := value.Float64()
	problem := fmt.Sprintf("%q may be bits or bytes; write B for bytes, of which 8 bits make one", number+written)
	return s.mistake(problem, start, number+unit, formatNumber(bits/8)+unit)
}

// milliOrMillion rejects the m just read, which may also be a minute gone astray.
func (s *scanner) milliOrMillion(start int, number string) error {
	before, after := s.text[:start]+number, s.text[s.end:]
	return &mistake{
		fmt.Sprintf("%q may be milli or million; write M for millions", number+"m"),
		[]string{before + "M" + after, before + "/min" + strings.TrimPrefix(after, "/s")},
	}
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
		start, count := s.offset(), big.NewRat(1, 1)
		if s.atNumber() {
			var err error
			if count, err = s.number(what); err != nil {
				return 0, err
			}
		}
		if count.Sign() < 0 {
			return 0, fmt.Errorf("a time cannot be negative; expected %s", what)
		}
		unit, err := s.timeUnit(what, start, count)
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

func (s *scanner) timeUnit(what string, start int, count *big.Rat) (time.Duration, error) {
	if days, found := unevenUnits[s.peek()]; found {
		return 0, s.noFixedLength(start, count, days)
	}
	unit, found := timeUnits[s.peek()]
	if !found {
		return 0, s.expected(what)
	}
	if s.next() == "M" {
		number := s.text[start : s.end-len("M")]
		return 0, s.mistake(`"M" may be a minute or a month; write min or 30day`, start, number+"min", number+"month", number+"calendar month")
	}
	return unit, nil
}

// noFixedLength rejects count months or years, of which one is about so many days.
func (s *scanner) noFixedLength(start int, count *big.Rat, days int) error {
	word := s.next()
	times, _ := count.Float64()
	meant := []string{formatNumber(times*float64(days)) + "day"}
	if times == 1 && unitOf(strings.ToLower(word)) == Month {
		meant = append(meant, "calendar month")
	}
	return s.mistake(fmt.Sprintf("%q has no fixed length, unlike %s", word, meant[0]), start, meant...)
}

// wholeNumber narrows value to an int, which is what callers count in.
func wholeNumber(value *big.Rat) (int64, bool) {
	whole := value.Num().Int64()
	return whole, value.IsInt() && value.Num().IsInt64() && whole <= math.MaxInt
}
