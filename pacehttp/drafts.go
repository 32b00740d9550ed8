package pacehttp

import (
	"net/http"
	"strings"
	"time"
)

// The IETF's drafts tell of a limit in two lists, whose members share a name:
//
//	RateLimit: "api";r=0;t=9            a state: what remains, and when there is more
//	RateLimit-Policy: "api";q=40;w=60   a policy: so many in a window

// readDraftFields notes the spent limit that has the longest wait.
func (a *advice) readDraftFields(header http.Header) {
	var spent advice
	var name string
	for member := range members(header[stateField]) {
		s, ok := parseState(member)
		// An exact wait with permits remaining is for a request that cost more.
		mustWait := ok && (s.remaining == 0 || s.exact)
		if mustWait && (!spent.stop || s.wait > spent.pause) {
			spent, name = advice{stop: true, pause: s.wait, timed: s.timed, exact: s.exact}, s.policy
		}
	}
	if spent.stop {
		if spent.policy = findPolicy(header, name); !spent.policy.concurrent {
			a.exhaust(spent)
		}
	}
	for _, line := range header[stateField] { // draft 7: limit=40, remaining=0, reset=9
		if isSpent(param(line, ',', "remaining")) {
			wait, timed := parseSpan(param(line, ',', "reset"), time.Second)
			a.exhaust(advice{pause: wait, timed: timed})
		}
	}
}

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

func isName(text string) bool {
	if len(text) >= 2 && text[0] == '"' {
		return text[len(text)-1] == '"'
	}
	return text != "" && !strings.ContainsAny(text, `"= `)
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

func (p policy) interval() time.Duration { return p.window / time.Duration(p.quota) }

// remainingIn returns what header says is left of the limit with p's rate.
func (p policy) remainingIn(header http.Header) (remaining int64, offered bool) {
	seen := 0
	for member := range members(header[stateField]) {
		if s, ok := parseState(member); ok && findPolicy(header, s.policy) == p {
			return s.remaining, true
		}
		if seen++; seen == maxLimits {
			break
		}
	}
	return 0, false
}
