package pacehttp

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Outside the IETF's fields, a limit is a family of headers whose names differ in one
// word: X-RateLimit-Remaining-Tokens has the twins X-RateLimit-Reset-Tokens and
// X-RateLimit-Limit-Tokens. Each may be a list, with an entry for each of several limits.
type family struct{ before, after string }

const remainingWord = "-Remaining"

// The name of a reset may end in what it counts.
var (
	millisEndings = []string{"-Ms", "-Millis", "-Milliseconds"}
	plainEndings  = []string{"-Seconds", "-Time"}
)

// cutUnit returns a name without such an ending, and the unit of a span under that name.
func cutUnit(name string) (stem string, unit time.Duration) {
	switch last := max(strings.LastIndexByte(name, '-'), 0); {
	case slices.Contains(millisEndings, name[last:]):
		return name[:last], time.Millisecond
	case slices.Contains(plainEndings, name[last:]):
		return name[:last], time.Second
	}
	return name, time.Second
}

// resetWords has the spans first. They are exact, where a time is measured against
// a Date in whole seconds.
var resetWords = [...]string{"-Reset-After", "-Resets-After", "-Reset-In", "-Retry-After", "-Reset", "-Resets", "-Reset-At"}

// readVendorFields notes each limit that is spent.
func (a *advice) readVendorFields(header http.Header, refused bool) {
	families := 0
	for name, lines := range header {
		before, after, found := strings.Cut(name, remainingWord)
		if !found || !slices.ContainsFunc(lines, listsSpent) {
			continue
		}
		if families++; families > maxLimits {
			return
		}
		f := family{before, after}
		resets, sizes := f.resets(header), entries(header[before+"-Limit"+after])
		if !f.holdsRequests(len(resets) > 0, refused) {
			continue
		}
		for i, remaining := range entries(lines) {
			size, sized := parseCount(amountIn(entryAt(sizes, i)))
			if !isSpent(remaining) || sized && size == 0 { // a limit of 0 stands for none
				continue
			}
			reset := entryAt(resets, i)
			wait, timed := parseReset(reset, header)
			if sized && !refused && f.resetsWhenFull(reset) {
				wait /= time.Duration(size)
			}
			a.exhaust(advice{pause: wait, timed: timed})
		}
	}
}

// holdsRequests reports whether requests must stop when the family's count is
// spent. The less its name says so, the more other signs it takes.
func (f family) holdsRequests(resets, refused bool) bool {
	switch name := f.before + f.after; {
	case strings.Contains(name, "Ratelimit") || strings.Contains(name, "Rate-Limit"):
		return true
	case namesALimit(name):
		return resets
	default:
		// When Anthropic's priority is spent, requests go on at the standard tier.
		return resets && refused && !strings.HasPrefix(name, "Anthropic-Priority")
	}
}

func namesALimit(name string) bool {
	return strings.Contains(name, "Limit") || strings.Contains(name, "limit") || strings.Contains(name, "Quota")
}

// resetsWhenFull is true of a bucket that refills evenly, and whose reset is when it
// will be full: Anthropic's, and OpenAI's, which alone is written like "6m0s".
func (f family) resetsWhenFull(reset string) bool {
	countsUse := strings.HasSuffix(f.after, "-Requests") || strings.Contains(f.after, "-Tokens")
	return strings.HasPrefix(f.before, "Anthropic-") || countsUse && strings.HasSuffix(reset, "s")
}

// resets returns the family's own, or else those that all of its prefix share.
func (f family) resets(header http.Header) []string {
	for _, after := range [...]string{f.after, ""} {
		for _, word := range resetWords {
			resets := resetsNamed(header, f.before+word+after)
			if slices.ContainsFunc(resets, func(reset string) bool { _, ok := parseReset(reset, header); return ok }) {
				return resets
			}
		}
	}
	return nil
}

// resetsNamed prefers a twin in milliseconds, and gives it its unit.
func resetsNamed(header http.Header, name string) []string {
	for _, ending := range millisEndings {
		text := first(header, name+ending)
		if millis, ok := parseAmount(text); ok && millis < leastUnixMillis {
			return []string{text + "ms"}
		} else if ok {
			return []string{text}
		}
	}
	lines := header[name]
	for _, ending := range plainEndings {
		if lines == nil {
			lines = header[name+ending]
		}
	}
	return entries(lines)
}

// vendorResets returns the waits until the resets of all limits. If one is known to
// be spent, it leaves out those that are known not to be.
func vendorResets(header http.Header, oneIsSpent bool) (waits []time.Duration) {
	families := 0
	for name := range header {
		f, found := familyOfReset(name)
		if !found {
			continue
		}
		if families++; families > maxLimits {
			break
		}
		remaining := header[f.before+remainingWord+f.after]
		if oneIsSpent && remaining != nil && !slices.ContainsFunc(remaining, listsSpent) {
			continue
		}
		for _, reset := range f.resets(header) {
			wait, _ := parseReset(reset, header)
			waits = append(waits, wait)
		}
	}
	return waits
}

// familyOfReset returns the family of a header that names a limit's reset.
func familyOfReset(name string) (_ family, found bool) {
	stem, _ := cutUnit(name)
	for _, word := range resetWords {
		if before, after, cut := strings.Cut(stem, word); cut && (after == "" || after[0] == '-') {
			return family{before, after}, namesALimit(name)
		}
	}
	return family{}, false
}

// entries splits a list that may span several lines. A date, whose weekday has a
// comma after it, is one entry.
func entries(lines []string) (list []string) {
	for _, line := range lines[:min(len(lines), maxLimits)] {
		most := maxLimits
		if strings.Count(line, ",") == 1 && line[0] >= 'A' && !strings.Contains(line, ";") {
			most = 1
		}
		for _, entry := range strings.SplitN(line, ",", most) {
			list = append(list, strings.TrimSpace(entry))
		}
	}
	return list
}

// entryAt lets a lone entry stand for all.
func entryAt(list []string, i int) string {
	switch {
	case len(list) == 1:
		return list[0]
	case i < len(list):
		return list[i]
	}
	return ""
}

func listsSpent(line string) bool {
	if !strings.Contains(line, "0") {
		return false
	}
	for entry := range strings.SplitSeq(line, ",") {
		if isSpent(strings.TrimSpace(entry)) {
			return true
		}
	}
	return false
}

func isSpent(remaining string) bool {
	if remaining = amountIn(remaining); !strings.HasPrefix(remaining, "0") {
		return false // spares most responses a parse
	}
	count, ok := parseCount(remaining)
	return ok && count == 0
}

// amountIn finds the number in Docker Hub's "76;w=21600" and Azure's "Policy/Name;76".
func amountIn(entry string) string {
	before, after, found := strings.Cut(entry, ";")
	if found && before != "" && before[0] >= 'A' {
		return strings.TrimSpace(after)
	}
	return strings.TrimSpace(before)
}
