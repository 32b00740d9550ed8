package pacehttp_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace/pacehttp"
)

const maxPause = 5 * time.Minute

// pauseFor returns the pause that a response causes.
func pauseFor(t *testing.T, status int, header http.Header, opts ...pacehttp.TransportOption) time.Duration {
	t.Helper()
	limiter := &foreign{}
	if got, err := get(t.Context(), paced(answering(status, header), limiter, opts...), nowhere); got != status {
		t.Fatalf("status %d, want %d: %v", got, status, err)
	}
	return limiter.paused
}

func TestEachWayToAskForAPause(t *testing.T) {
	const (
		s = time.Second
		// The server's clock is far from ours. As Unix time this is 1798909200.
		date = "Date: Sat, 02 Jan 2027 17:00:00 GMT\n"
	)
	for _, c := range []struct {
		status  int
		headers string
		want    time.Duration
	}{
		{200, "", 0},
		{429, "", s},
		{503, "", 0},
		{403, "", 0},

		{429, "Retry-After: 8", 8 * s},
		{503, "Retry-After: 8", 8 * s},
		{403, "Retry-After: 8", 8 * s},
		{529, "Retry-After: 8", 8 * s},
		{202, "Retry-After: 8", 0},
		{429, "Retry-After: 0", 0},
		{429, "Retry-After: 1.5", 1500 * time.Millisecond},
		{429, "Retry-After: 2\nretry-after-ms: 1250.5", 1250500 * time.Microsecond},
		{429, "Retry-After: 2\nretry-after-ms: soon", 2 * s},
		{429, date + "Retry-After: Sat, 02 Jan 2027 17:00:08 GMT", 8 * s},
		{429, date + "Retry-After: Saturday, 02-Jan-27 17:00:08 GMT", 8 * s},
		{429, date + "Retry-After: Sat, 02 Jan 2027 18:00:08 +0100", 8 * s},
		{429, date + "Retry-After: Sat Jan  2 17:00:08 2027", 8 * s},
		{429, date + "Retry-After: Sat, 02 Jan 2027 16:00:00 GMT", 0},
		{429, "Retry-After: Sat, 01 Jan 2000 00:00:08 GMT", 8 * s},
		{429, "Retry-After: Fri, 31 Dec 9999 23:59:59 GMT", maxPause},
		{429, "Retry-After: inf", maxPause},
		{429, "Retry-After: 1e400", maxPause},
		{429, "Retry-After: 9223372036854775808", maxPause},
		{429, "Retry-After: -5", s},
		{429, "Retry-After: NaN", s},
		{503, "Retry-After: -5", 0},

		{200, "RateLimit-Remaining: 0\nRateLimit-Reset: 9", 9 * s},
		{200, "RateLimit: limit=40, remaining=0, reset=9", 9 * s},
		{200, "RateLimit: limit=40, remaining=1, reset=9", 0},
		{200, `RateLimit: "api";r=0;t=9`, 9 * s},
		{200, `RateLimit: "api";a=0;w=9;c=1`, 9 * s},
		{200, `RateLimit: a; r=0; t=9; pk=:dTE=:`, 9 * s},
		{200, `RateLimit: "api";r=1;t=9`, 0},
		{200, `RateLimit: "api";r=0`, s},
		{200, `RateLimit: "api";a=0;w=0`, 0},
		{200, `RateLimit: "api";r=0;t=999999999999999`, maxPause},
		{200, "RateLimit: day;r=7;t=200, min;r=0;t=30\nRateLimit: sec;r=0;t=1", 30 * s},
		{200, `RateLimit: "x;r=0;t=9,\"";r=5;t=3`, 0},
		{200, `RateLimit: "api;r=0;t=9`, 0},
		{200, `RateLimit: "api";r=0.5;t=9`, 0},
		{200, `RateLimit: "api";r=0;t=-9`, 0},
		{200, `RateLimit: "api";t=9`, 0},
		{200, "RateLimit: api;r=0;t=9\nAge: 4", 0},
		{200, "RateLimit: api;r=0;t=9\nAge: 0", 9 * s},
		{200, "RateLimit: api;r=0\nRateLimit-Policy: \"API\";q=4;qu=\"concurrent-requests\"", 0},
		{429, "RateLimit: api;r=0;t=9", 9 * s},
		{429, "RateLimit: api;r=0;t=9\nRetry-After: 4", 4 * s},
		{429, "RateLimit: api;r=0;t=1;pace-ms=20\nRetry-After: 1", 20 * time.Millisecond},
		{429, "RateLimit: api;r=0;t=1;pace-ms=20\nRetry-After: 30", 30 * s},
		{200, "RateLimit: api;r=0;t=1;pace-ms=20\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1", 20 * time.Millisecond},

		{403, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1798909290", 90 * s},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1798909100", 0},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1798909202500", 2500 * time.Millisecond},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: Sat, 02 Jan 2027 17:00:08 UTC", 8 * s},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: Sat, 02 Jan 2027 17:00:08 CST", s},
		{200, date + "x-ratelimit-remaining: 12\nx-ratelimit-reset: 1798909290", 0},
		{200, "x-ratelimit-remaining: 0\nx-ratelimit-reset: 946684807", 7 * s},
		{200, "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1e400", maxPause},
		{200, "x-ratelimit-limit: 40, 40;w=60\nx-ratelimit-remaining: 0\nx-ratelimit-reset: 9", 9 * s},
		{200, "x-rate-limit-remaining: 0.0\nx-rate-limit-reset: 9", 9 * s},
		{200, "x-ratelimit-remaining: 0", s},
		{200, "x-credits-remaining: 0", 0},
		{200, "x-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: 12ms\n" +
			"x-ratelimit-remaining-tokens: 9\nx-ratelimit-reset-tokens: 1m0s", 12 * time.Millisecond},
		{200, "x-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: 12ms\n" +
			"x-ratelimit-remaining-project-tokens: 0\nx-ratelimit-reset-project-tokens: 2m0s", 120 * s},
		{200, "x-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 7", 7 * s},
		{200, "x-ratelimit-remaining-tokens: -1\nx-ratelimit-reset-tokens: 0", 0},
		{200, date + "anthropic-ratelimit-input-tokens-remaining: 0\nanthropic-ratelimit-input-tokens-reset: 2027-01-02T17:00:08Z", 8 * s},
		{200, date + "anthropic-ratelimit-requests-remaining: 0\nanthropic-ratelimit-requests-reset: 2027-01-02T16:59:59Z", 0},
		{200, date + "anthropic-priority-input-tokens-remaining: 0\nanthropic-priority-input-tokens-reset: 2027-01-02T17:00:08Z", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := pauseFor(t, c.status, headerOf(strings.Split(c.headers, "\n")...)); got != c.want {
				t.Errorf("%d with %q pauses for %v, want %v", c.status, c.headers, got, c.want)
			}
		})
	}
}

func TestMaxPauseIsTheCap(t *testing.T) {
	for _, most := range []time.Duration{0, time.Second, time.Hour} {
		if got := pauseFor(t, 429, headerOf("Retry-After: 86400"), pacehttp.MaxPause(most)); got != most {
			t.Errorf("paused for %v, want %v", got, most)
		}
	}
}

func FuzzNoResponseHoldsAClientPastTheCap(f *testing.F) {
	f.Add(true, "1e400", `"api";r=0;t=9;pace-ms=8001`, `"api";q=1;w=999999999999`, "0", "1798909290", "Sat, 02 Jan 2027 17:00:00 GMT")
	f.Add(false, "-5", `a;a=0;w=1, "\"";r=0`, `a;q=999999999999999;w=0.000000001`, "0.0", "6m0s", "")
	f.Add(true, "Fri, 31 Dec 9999 23:59:59 GMT", "limit=4, remaining=0, reset=inf", "4;w=6", "-1", "2027-01-02T17:00:08Z", "x")
	f.Fuzz(func(t *testing.T, refused bool, retryAfter, state, policy, remaining, reset, date string) {
		status := map[bool]int{false: http.StatusOK, true: http.StatusTooManyRequests}[refused]
		header := headerOf("Retry-After:"+retryAfter, "RateLimit:"+state, "RateLimit-Policy:"+policy,
			"X-RateLimit-Remaining:"+remaining, "X-RateLimit-Reset:"+reset, "Date:"+date)
		synctest.Test(t, func(t *testing.T) {
			client := paced(answering(status, header), limiterOf("unlimited"))
			for range 3 {
				start := time.Now()
				if got, err := get(t.Context(), client, nowhere); got != status || time.Since(start) > maxPause {
					t.Fatalf("status %d after %v: %v", got, time.Since(start), err)
				}
			}
		})
	})
}
