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
}

func (a *announcer) announce(header http.Header, s standing) {
	s.remaining, s.wait = min(max(s.remaining, 0), maxInteger), max(s.wait, 0)
	outer, stacked := announced(header)
	if stacked && s.looserThan(outer) {
		s.wait = outer.wait // an earlier retry would be refused there
	} else if s.worthTelling() {
		if a.forms&drafts != 0 {
			a.setDraftFields(header, &s)
		}
		if a.forms&XRateLimit != 0 {
			setXFields(header, &s)
		}
	}
	if s.refused {
		header[retryAfterField] = []string{strconv.FormatInt(max(roundUp(s.wait, time.Second), 1), 10)}
	}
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

// setDraftFields cuts both fields from one string and one array, which saves
// two of four allocations.
func (a *announcer) setDraftFields(header http.Header, s *standing) {
	text := append(make([]byte, 0, 128), a.quotedName...)
	if a.forms&Draft10 != 0 {
		text = appendState(text, ";r=", ";t=", s)
	}
	if a.forms&Draft12 != 0 {
		text = appendState(text, ";a=", ";w=", s)
	}
	if s.mustWait() && s.wait > 0 {
		text = appendParam(text, ";"+exactParam+"=", roundUp(s.wait, time.Millisecond))
	}
	stateEnd := len(text)
	quota, window, known := wholeRate(s.rate)
	if known {
		text = appendParam(appendParam(append(text, a.quotedName...), ";q=", quota), ";w=", window)
	}
	both := string(text)
	values := []string{both[:stateEnd], both[stateEnd:]}
	header[stateField] = values[:1:1]
	if known {
		header[policyField] = values[1:]
	} else {
		delete(header, policyField)
	}
}

func appendState(text []byte, remainingKey, waitKey string, s *standing) []byte {
	text = appendParam(text, remainingKey, s.remaining)
	if s.wait == 0 {
		return text
	}
	return appendParam(text, waitKey, roundUp(s.wait, time.Second))
}

func appendParam(text []byte, key string, value int64) []byte {
	return strconv.AppendInt(append(text, key...), value, 10)
}

func setXFields(header http.Header, s *standing) {
	now := time.Now()
	reset := now.Unix() + roundUp(min(s.wait, forever-time.Second)+time.Duration(now.Nanosecond()), time.Second)
	values := []string{strconv.FormatInt(s.remaining, 10), strconv.FormatInt(reset, 10), ""}
	header[xRemainingField], header[xResetField] = values[:1:1], values[1:2:2]
	if quota, _, known := wholeRate(s.rate); known {
		values[2] = strconv.FormatInt(quota, 10)
		header[xLimitField] = values[2:]
	} else {
		delete(header, xLimitField)
	}
}

// wholeRate gives a rate as whole permits in whole seconds, since the headers
// have no fractions. It stretches the period until that is exact, and failing
// that understates the rate.
func wholeRate(rate pace.Rate) (permits, seconds int64, known bool) {
	period := rate.Period().Seconds()
	if !(rate.Permits() > 0 && period > 0) {
		return 0, 0, false
	}
	const noise = 1e-15 // of float64 arithmetic
	shortest := min(math.Ceil(period/min(rate.Permits(), 1)*(1-noise)), maxInteger)
	var quota, window float64
	for _, stretch := range [...]float64{1, 2, 3, 4, 5, 10, 60, 100, 1000} {
		window = shortest * stretch
		quota = min(rate.Permits()*(window/period), maxInteger)
		if whole := math.Floor(quota + 0.5); math.Abs(quota-whole) <= whole*noise {
			quota = whole
			break
		}
	}
	return int64(max(quota, 1)), int64(min(window, maxInteger)), true
}

// roundUp returns how many units cover d, which is not negative.
func roundUp(d, unit time.Duration) int64 { return int64(d/unit + min(d%unit, 1)) }
