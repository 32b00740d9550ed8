package adaptive

import "math"

// A kind is a way in which servers count calls.
type kind string

const (
	bucket   kind = "bucket"
	fixed    kind = "fixed"
	sliding  kind = "sliding"
	weighted kind = "weighted" // two counters that stand for a sliding window
)

// upstream is a server's limit. Times are in seconds.
type upstream struct {
	kind    kind
	span    float64 // the window, or the burst in seconds of the rate
	counted bool    // refused calls use up the quota too

	spent, last       float64   // a bucket's missing tokens, and when they were counted
	end, used, before float64   // a window's end, its calls and those of the one before
	log               []float64 // the calls in a sliding window
}

// capacity is the most that passes in a second, in the long run.
func (u *upstream) capacity(rate float64) float64 {
	if u.kind == bucket {
		return rate
	}
	return u.quota(rate) / u.span
}

func (u *upstream) quota(rate float64) float64 { return max(1, math.Round(rate*u.span)) }

// take decides a call. A refusal comes with the time until one would pass.
func (u *upstream) take(now, rate float64) (ok bool, wait float64) {
	switch u.kind {
	case bucket:
		return u.takeToken(now, rate)
	case sliding:
		return u.takeFromLog(now, int(u.quota(rate)))
	default:
		return u.takeFromCounter(now, u.quota(rate))
	}
}

func (u *upstream) takeToken(now, rate float64) (bool, float64) {
	burst := max(2, rate*u.span)
	u.spent, u.last = max(0, u.spent-(now-u.last)*rate), now
	ok := u.spent+1 <= burst
	if ok || u.counted {
		u.spent = min(u.spent+1, 2*burst)
	}
	return ok, (u.spent + 1 - burst) / rate
}

func (u *upstream) takeFromLog(now float64, quota int) (bool, float64) {
	for len(u.log) > 0 && u.log[0] <= now-u.span {
		u.log = u.log[1:]
	}
	ok := len(u.log) < quota
	if ok || u.counted {
		u.log = append(u.log, now)
	}
	if ok {
		return true, 0
	}
	return false, u.log[len(u.log)-quota] + u.span - now
}

func (u *upstream) takeFromCounter(now, quota float64) (bool, float64) {
	for now >= u.end {
		u.end, u.before, u.used = u.end+u.span, u.used, 0
	}
	left, carried := u.end-now, 0.0
	if u.kind == weighted {
		carried = u.before * left / u.span
	}
	ok := u.used+carried < quota
	if ok || u.counted {
		u.used++
	}
	if !ok && u.used < quota {
		return false, left - (quota-u.used)/u.before*u.span
	}
	return ok, left
}
