package pacehttp

import (
	"net/http"
	"strings"
	"time"
)

// parseRetryAfter reads Retry-After. It prefers the finer forms of OpenAI and Azure,
// and falls back on a vendor's own name for it.
func parseRetryAfter(header http.Header) (longest time.Duration, ok bool) {
	for _, name := range [...]string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		if wait, ok := parseSpan(first(header, name), time.Millisecond); ok {
			return wait, true
		}
	}
	text := first(header, retryAfterField)
	seconds, _, _ := strings.Cut(text, ",") // a proxy may have joined two
	if wait, ok := parseSpan(seconds, time.Second); ok {
		return wait, true
	}
	if wait, ok := parseInstant(text, header); ok {
		return wait, true
	}
	for name := range header {
		if stem, unit := cutUnit(name); stem == "X-Retry-After" || strings.HasSuffix(stem, "-Retry-After") && namesALimit(stem) {
			wait, timed := parseSpan(first(header, name), unit)
			longest, ok = max(longest, wait), ok || timed
		}
	}
	return longest, ok
}

// Vendors use one header name for seconds from now, Unix seconds and Unix
// milliseconds. No limit lasts three years, and no clock is set before 1973.
const (
	leastUnixSeconds = 1e8
	leastUnixMillis  = leastUnixSeconds * 1000
)

// parseReset reads any vendor's way to say when a quota comes back.
func parseReset(text string, header http.Header) (time.Duration, bool) {
	text, _, _ = strings.Cut(text, ";")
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
	if span, err := time.Parse(time.TimeOnly, text); err == nil { // Azure's hh:mm:ss
		return span.Sub(span.Truncate(24 * time.Hour)), true
	}
	return parseInstant(text, header)
}

// instantLayouts are the dates that servers send besides HTTP's own. Each has a zone
// that means one offset, which "CST" does not.
var instantLayouts = [...]string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700",
	"2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 UTC",
	time.RFC1123Z, "Mon, 02 Jan 2006 15:04:05 UTC",
}

// parseInstant returns the time until a date, 0 if it is past.
func parseInstant(text string, header http.Header) (time.Duration, bool) {
	if text == "" {
		return 0, false // spares ten errors
	}
	instant, err := http.ParseTime(text)
	for _, layout := range instantLayouts {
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
