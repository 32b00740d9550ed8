package pacehttp

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/pace/pace"
)

// Header names, spelled as http.Header keeps them.
const (
	stateField      = "Ratelimit"
	policyField     = "Ratelimit-Policy"
	retryAfterField = "Retry-After"
	xLimitField     = "X-Ratelimit-Limit"
	xRemainingField = "X-Ratelimit-Remaining"
	xResetField     = "X-Ratelimit-Reset"
)

// exactParam is our own parameter of RateLimit: the wait in milliseconds, sent
// when there is one. With whole seconds alone, a client of "100/s burst 10"
// would get ten requests a second.
const exactParam = "pace-ms"

// maxInteger is the largest that a structured field (RFC 9651) can hold.
const maxInteger = 999_999_999_999_999

// standing is where a caller stands with a limit.
type standing struct {
	remaining int64
	wait      time.Duration // until more remains, or until a refused request would pass
	rate      pace.Rate
	refused   bool
}

func (s *standing) mustWait() bool { return s.refused || s.remaining == 0 }

// looserThan reports whether other tells the caller more of when to stop.
func (s *standing) looserThan(other standing) bool {
	if s.mustWait() {
		return other.mustWait() && other.wait > s.wait
	}
	return other.remaining < s.remaining || other.remaining == s.remaining && other.wait > s.wait
}

// worthTelling is false for no limit, and for an Acquirer that says nothing,
// whose zero Remaining would read as "stop".
func (s *standing) worthTelling() bool {
	if permits := s.rate.Permits(); permits != 0 {
		return !math.IsInf(permits, 1)
	}
	return s.remaining > 0 || s.wait > 0
}

// announcer writes a standing in response headers.
type announcer struct {
	forms      Forms
	quotedName string // valid in a structured field and in JSON
	quotas     quotas
}

// announce returns how long the caller has been told to wait.
func (a *announcer) announce(header http.Header, s *standing) time.Duration {
	s.remaining, s.wait = min(max(s.remaining, 0), maxInteger), max(s.wait, 0)
	if len(header) > 0 {
		if outer, stacked := announced(header); stacked && s.looserThan(outer) {
			return outer.wait // an earlier retry would be refused there
		}
	}
	if a.forms == 0 || !s.worthTelling() {
		return s.wait
	}
	q := a.quotas.of(s.rate, a.quotedName)
	if a.forms&drafts != 0 {
		a.setDraftFields(header, s, q)
	}
	if a.forms&XRateLimit != 0 {
		setXFields(header, s, q)
	}
	return s.wait
}

// announced returns what an outer middleware has put in header.
func announced(header http.Header) (standing, bool) {
	for member := range members(header[stateField]) {
		if s, ok := parseState(member); ok {
			return standing{remaining: s.remaining, wait: s.wait}, true
		}
	}
	if values := header[xRemainingField]; len(values) > 0 {
		remaining, ok := parseCount(values[0])
		wait, _ := parseReset(first(header, xResetField), header)
		return standing{remaining: remaining, wait: wait}, ok
	}
	return standing{}, false
}

func (a *announcer) setDraftFields(header http.Header, s *standing, q *quota) {
	var remainingDigits, secondsDigits [20]byte
	remaining := strconv.AppendInt(remainingDigits[:0], s.remaining, 10)
	var seconds []byte
	if s.wait > 0 {
		seconds = strconv.AppendInt(secondsDigits[:0], roundUp(s.wait, time.Second), 10)
	}
	text := append(make([]byte, 0, 128), a.quotedName...)
	if a.forms&Draft10 != 0 {
		text = appendParam(appendParam(text, 'r', remaining), 't', seconds)
	}
	if a.forms&Draft12 != 0 {
		text = appendParam(appendParam(text, 'a', remaining), 'w', seconds)
	}
	if s.mustWait() && s.wait > 0 {
		text = strconv.AppendInt(append(text, ";"+exactParam+"="...), roundUp(s.wait, time.Millisecond), 10)
	}
	values := []string{string(text), q.policy} // one allocation for both
	header[stateField] = values[:1:1]
	setOrDelete(header, policyField, values[1:])
}

// appendParam leaves out a parameter with no digits.
func appendParam(text []byte, key byte, digits []byte) []byte {
	if len(digits) == 0 {
		return text
	}
	return append(append(text, ';', key, '='), digits...)
}

func setXFields(header http.Header, s *standing, q *quota) {
	now := time.Now()
	reset := now.Unix() + roundUp(min(s.wait, pace.Forever-time.Second)+time.Duration(now.Nanosecond()), time.Second)
	values := []string{strconv.FormatInt(s.remaining, 10), strconv.FormatInt(reset, 10), q.permits}
	header[xRemainingField], header[xResetField] = values[:1:1], values[1:2:2]
	setOrDelete(header, xLimitField, values[2:])
}

// setOrDelete leaves no field of an outer middleware's beside an empty value.
func setOrDelete(header http.Header, name string, value []string) {
	if value[0] == "" {
		delete(header, name)
	} else {
		header[name] = value
	}
}

// roundUp returns how many units cover d, which is not negative.
func roundUp(d, unit time.Duration) int64 { return int64(d/unit + min(d%unit, 1)) }
