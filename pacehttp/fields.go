package pacehttp

import (
	"errors"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pace/pace"
)

// first is Header.Get for a name that is already in canonical form.
func first(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// backward yields the trimmed parts of text between the separators that stand
// outside quotes, last part first. In that order, what a proxy has appended
// reads the same whatever a client wrote before it.
func backward(text string, separator byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		end, quoted := len(text), false
		for i := end - 1; i >= 0; i-- {
			switch c := text[i]; {
			case c == '"' && !escapes(text[:i]):
				quoted = !quoted
			case c == separator && !quoted:
				if !yield(strings.TrimSpace(text[i+1 : end])) {
					return
				}
				end = i
			}
		}
		yield(strings.TrimSpace(text[:end]))
	}
}

// escapes reports whether text ends in a backslash that is not itself escaped.
func escapes(text string) bool { return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 }

// members yields the members of a list that may span several lines, last first.
func members(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range slices.Backward(lines) {
			for member := range backward(line, ',') {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// param returns the value of the last key=value among the parts of text.
func param(text string, separator byte, key string) string {
	for part := range backward(text, separator) {
		if name, value := cutParam(part); strings.EqualFold(name, key) {
			return value
		}
	}
	return ""
}

// unquote strips the quotes from a value that may be a string or a token.
func unquote(value string) string { return strings.Trim(value, `"`) }

// cutParam splits key=value. A bare token, which may be a name, has no key.
func cutParam(part string) (key, value string) {
	if key, value, found := strings.Cut(part, "="); found {
		return key, value
	}
	return "", ""
}

func onlyDigits(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}

// parseAmount reads a decimal number with no sign. One too large is +Inf.
func parseAmount(text string) (amount float64, ok bool) {
	// ParseFloat would also read words, such as Infinity, hexadecimal and underscores.
	if text == "" || text[0] != '.' && !onlyDigits(text[:1]) || strings.ContainsAny(text, "xX_") {
		return 0, false
	}
	amount, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	return amount, true
}

func parseCount(text string) (count int64, ok bool) {
	amount, ok := parseAmount(text)
	return int64(min(amount, maxInteger)), ok
}

func parseSpan(text string, unit time.Duration) (time.Duration, bool) {
	amount, ok := parseAmount(text)
	return saturate(amount * float64(unit)), ok
}

func saturate(nanoseconds float64) time.Duration {
	if nanoseconds >= float64(pace.Forever) {
		return pace.Forever
	}
	return time.Duration(nanoseconds + 0.5)
}
