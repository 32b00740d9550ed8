package pacehttp

import (
	"net/http"
	"strings"
	"time"
)

// defaultPause answers a server that says to stop, but not for how long.
const defaultPause = time.Second

// statusOverloaded is what Anthropic's API sends in place of 503.
const statusOverloaded = 529

// advice is what a response asks of its client.
type advice struct {
	stop  bool // nothing remains, or the request was refused
	pause time.Duration
	timed bool // the server gave the pause
	exact bool // to the millisecond
	// overlaps says that the round trip counts towards the pause. That was
	// measured before the handler ran, and the next request needs as long to get
	// there as this one did.
	overlaps bool
	policy   policy // of the limit that sets the pause, if the server names it
}

func adviceOf(resp *http.Response) (a advice) {
	if mayBeSpent(resp.Header) && !isCached(resp.Header) {
		a.readDraftFields(resp.Header)
		if !a.exact { // else they could only say the same more coarsely
			a.readVendorFields(resp.Header)
		}
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		a.stop = true
		a.readRetryAfter(resp.Header)
	case http.StatusServiceUnavailable, http.StatusForbidden, statusOverloaded: // GitHub refuses with 403 too
		a.readRetryAfter(resp.Header)
	default:
		a.overlaps = a.exact
	}
	if a.stop && !a.timed {
		a.pause = defaultPause
	}
	return a
}

// mayBeSpent spares most responses any parsing: no field says that nothing
// remains without a zero, or our own exact wait.
func mayBeSpent(header http.Header) bool {
	for name, values := range header {
		for _, value := range values {
			if strings.HasPrefix(value, "0") || name == stateField && (strings.Contains(value, "=0") || strings.Contains(value, exactParam)) {
				return true
			}
		}
	}
	return false
}

// isCached is true of a cache's copy, which tells of the limit as it was.
func isCached(header http.Header) bool {
	age, _ := parseAmount(first(header, "Age"))
	return age > 0
}

// exhaust notes a limit with nothing left. The longest wait wins.
func (a *advice) exhaust(by advice) {
	if !a.stop || by.timed && (!a.timed || by.pause > a.pause) {
		*a = by
		a.stop = true
	}
}

func (a *advice) readDraftFields(header http.Header) {
	var spent advice
	var name string
	for member := range members(header[stateField]) {
		// An exact wait with permits remaining is for a request that cost more.
		if s, ok := parseState(member); ok && (s.remaining == 0 || s.exact) && (!spent.stop || s.wait > spent.pause) {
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

// readVendorFields finds each header such as X-RateLimit-Remaining-Tokens, and
// its twin with Reset in the name. Anthropic-Priority-* is rightly left out:
// when that is spent, requests go on at the standard tier.
func (a *advice) readVendorFields(header http.Header) {
	for name, values := range header {
		before, after, found := strings.Cut(name, "-Remaining")
		if !found || len(values) == 0 || !isSpent(values[0]) {
			continue
		}
		if strings.Contains(before, "Ratelimit") || strings.Contains(before, "Rate-Limit") {
			wait, timed := parseReset(first(header, before+"-Reset"+after), header)
			a.exhaust(advice{pause: wait, timed: timed})
		}
	}
}

func isSpent(remaining string) bool {
	count, ok := parseCount(remaining)
	return ok && count == 0 && remaining[0] == '0'
}

// readRetryAfter lets Retry-After overrule all else but its own unrounded value.
func (a *advice) readRetryAfter(header http.Header) {
	wait, ok := parseRetryAfter(header)
	if ok && (!a.exact || roundUp(a.pause, time.Second) != roundUp(wait, time.Second)) {
		a.stop, a.pause, a.timed, a.exact = true, wait, true, false
	}
}

// trickles reports whether the permits come back one by one at the policy's
// rate, rather than all together when a window ends.
func (a *advice) trickles() bool {
	return a.policy.window > 0 && roundUp(a.pause, time.Second) <= max(roundUp(a.policy.interval(), time.Second), 1)
}

func (p policy) interval() time.Duration { return p.window / time.Duration(p.quota) }

// offeredIn reports whether header tells of a limit with p's rate.
func (p policy) offeredIn(header http.Header) bool {
	const most = 16 // keeps a long field from costing its square
	seen := 0
	for member := range members(header[stateField]) {
		if s, ok := parseState(member); ok && findPolicy(header, s.policy) == p {
			return true
		}
		if seen++; seen == most {
			break
		}
	}
	return false
}
