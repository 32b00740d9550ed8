package pacehttp

import (
	"errors"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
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

// state is a member of RateLimit, in any draft's form.
type state struct {
	policy    string
	remaining int64
	wait      time.Duration
	timed     bool // the wait was given
	exact     bool // in milliseconds, by a Middleware
}

// parseState reads `"api";r=12;t=9` or `"api";a=12;w=9`.
func parseState(member string) (s state, ok bool) {
	var remaining, seconds, millis string
	for part := range backward(member, ';') {
		switch key, value := cutParam(part); key {
		case "r", "a":
			remaining = value
		case "t", "w":
			seconds = value
		case exactParam:
			millis = value
		}
		s.policy = part
	}
	if !isName(s.policy) || !onlyDigits(remaining) || !onlyDigits(seconds) || !onlyDigits(millis) {
		return state{}, false
	}
	s.exact, s.timed = millis != "", millis != "" || seconds != ""
	if s.exact {
		s.wait, _ = parseSpan(millis, time.Millisecond)
	} else {
		s.wait, _ = parseSpan(seconds, time.Second)
	}
	s.remaining, ok = parseCount(remaining)
	return s, ok
}

// cutParam splits key=value. A bare token, which may be a name, has no key.
func cutParam(part string) (key, value string) {
	if key, value, found := strings.Cut(part, "="); found {
		return key, value
	}
	return "", ""
}

func isName(text string) bool {
	if len(text) >= 2 && text[0] == '"' {
		return text[len(text)-1] == '"'
	}
	return text != "" && !strings.ContainsAny(text, `"= `)
}

func onlyDigits(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}

// policy is a member of RateLimit-Policy.
type policy struct {
	quota  int64
	window time.Duration // 0 unless the quota is of requests in a time
	// concurrent says that the quota comes back as requests end, not with time.
	concurrent bool
}

// findPolicy returns the policy that a state names, or the zero policy.
func findPolicy(header http.Header, name string) (p policy) {
	for member := range members(header[policyField]) {
		var named, quota, window, unit string
		for part := range backward(member, ';') {
			switch key, value := cutParam(part); key {
			case "q":
				quota = value
			case "w":
				window = value
			case "qu":
				unit = unquote(value)
			}
			named = part
		}
		if !strings.EqualFold(unquote(named), unquote(name)) {
			continue
		}
		p.concurrent = unit == "concurrent-requests"
		if p.quota, _ = parseCount(quota); p.quota > 0 && (unit == "" || unit == "requests" || unit == "request") {
			p.window, _ = parseSpan(window, time.Second)
		}
		break
	}
	return p
}

// parseAmount reads a number that is not negative. One too large is +Inf.
func parseAmount(text string) (amount float64, ok bool) {
	if text == "" {
		return 0, false // spares ParseFloat making an error
	}
	amount, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || !(amount >= 0) {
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
	if nanoseconds >= float64(forever) {
		return forever
	}
	return time.Duration(nanoseconds + 0.5)
}

// parseRetryAfter reads Retry-After, or the finer Retry-After-Ms of some APIs.
func parseRetryAfter(header http.Header) (time.Duration, bool) {
	if wait, ok := parseSpan(first(header, "Retry-After-Ms"), time.Millisecond); ok {
		return wait, true
	}
	text := first(header, retryAfterField)
	if wait, ok := parseSpan(text, time.Second); ok {
		return wait, true
	}
	return parseInstant(text, header)
}

// Vendors use one header name for seconds from now, Unix seconds and Unix
// milliseconds. No limit lasts three years, and no clock is set before 1973.
const (
	leastUnixSeconds = 1e8
	leastUnixMillis  = leastUnixSeconds * 1000
)

// parseReset reads any vendor's way to say when a quota comes back.
func parseReset(text string, header http.Header) (time.Duration, bool) {
	if seconds, ok := parseAmount(text); ok {
		if seconds >= leastUnixMillis {
			seconds /= 1000
		}
		if seconds < leastUnixSeconds {
			return saturate(seconds * 1e9), true
		}
		now := serverTime(header)
		return saturate(max((seconds-float64(now.Unix()))*1e9-float64(now.Nanosecond()), 0)), true
	}
	if wait, err := time.ParseDuration(text); err == nil && wait >= 0 {
		return wait, true
	}
	return parseInstant(text, header)
}

// parseInstant returns the time until an HTTP or RFC 3339 date, 0 if it is past.
func parseInstant(text string, header http.Header) (time.Duration, bool) {
	instant, err := http.ParseTime(text)
	// The last two are what servers send that format the time by RFC 1123 themselves.
	for _, layout := range []string{time.RFC3339, time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 UTC"} {
		if err != nil {
			instant, err = time.Parse(layout, text)
		}
	}
	if err != nil {
		return 0, false
	}
	return max(instant.Sub(serverTime(header)), 0), true
}

// serverTime prefers the response's Date, since our clock may differ.
func serverTime(header http.Header) time.Time {
	if date, err := http.ParseTime(first(header, "Date")); err == nil {
		return date
	}
	return time.Now()
}
