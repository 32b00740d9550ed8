package pacehttp

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// defaultPause answers a server that says to stop, but not for how long.
const defaultPause = time.Second

// statusOverloaded is what Anthropic's API sends in place of 503.
const statusOverloaded = 529

// maxLimits is more than any API tells of. It keeps a huge header from costing its square.
const maxLimits = 16

// advice is what a response asks of its client.
type advice struct {
	stop    bool // nothing remains, or the request was refused
	refused bool // as too fast
	pause   time.Duration
	timed   bool // the server gave the pause
	exact   bool // to the millisecond
	// overlaps says that the round trip counts towards the pause. That was
	// measured before the handler ran, and the next request needs as long to get
	// there as this one did.
	overlaps bool
	policy   policy // of the limit that sets the pause, if the server names it
}

// read fills in advice that is zero. From the strongest, a pause is set by
// Retry-After, the latest reset of a spent limit, the nearest reset, and defaultPause.
func (a *advice) read(resp *http.Response) {
	header := resp.Header
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		a.readSpentLimits(header, true)
		if !a.timed {
			a.readNearestReset(header)
		}
		a.stop = true
		a.readRefusal(header)
	case http.StatusForbidden: // GitHub refuses with it too
		a.readSpentLimits(header, true)
		a.readRefusal(header)
	case http.StatusServiceUnavailable, statusOverloaded:
		a.readSpentLimits(header, false)
		a.readRefusal(header)
	default:
		if mayBeSpent(header) {
			a.readSpentLimits(header, false)
			a.overlaps = a.exact
		}
	}
	if a.stop && !a.timed {
		a.pause = defaultPause
	}
}

// readSpentLimits notes each limit that has nothing left. It believes more names if
// the status is one that limits refuse with.
func (a *advice) readSpentLimits(header http.Header, mayRefuse bool) {
	if isCached(header) {
		return
	}
	a.readDraftFields(header)
	if !a.exact { // else they could only say the same more coarsely
		a.readVendorFields(header, mayRefuse)
	}
}

// readRefusal is for a status that is a refusal if anything says to stop.
func (a *advice) readRefusal(header http.Header) {
	// A refusal shows that a reset of 0 was rounded down.
	a.timed = a.timed && a.pause > 0
	a.readRetryAfter(header)
	a.refused = a.stop
}

// mayBeSpent spares most responses any parsing: no field says that nothing
// remains without a zero, or our own exact wait.
func mayBeSpent(header http.Header) bool {
	const shortest = len("Quota" + remainingWord) // of the names that can stop a client unrefused
	for name, lines := range header {
		switch {
		case name == stateField:
			if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, "=0") || strings.Contains(line, exactParam) }) {
				return true
			}
		case len(name) >= shortest && strings.Contains(name, remainingWord):
			if slices.ContainsFunc(lines, listsSpent) {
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

// readNearestReset is for a refusal with no spent limit to time it, as when the
// request cost more than remains. Any may be the cause, so it guesses the shortest wait.
func (a *advice) readNearestReset(header http.Header) {
	if isCached(header) {
		return
	}
	waits := vendorResets(header, a.stop)
	for member := range members(header[stateField]) {
		s, _ := parseState(member)
		draft7, _ := parseSpan(param(member, ',', "reset"), time.Second)
		waits = append(waits, s.wait, draft7)
	}
	if waits = slices.DeleteFunc(waits, func(wait time.Duration) bool { return wait == 0 }); len(waits) > 0 {
		a.pause, a.timed = slices.Min(waits), true
	}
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
