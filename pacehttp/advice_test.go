package pacehttp_test

import (
	"net/http"
	"reflect"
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
		{429, "Retry-After: inf", s},
		{429, "Retry-After: Infinity", s},
		{503, "Retry-After: +Infinity", 0},
		{503, "Retry-After: 0x1p4", 0},
		{503, "Retry-After: 1_0", 0},
		{429, "Retry-After: 8, 8", 8 * s},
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

		// A reset that was rounded down, as Reddit's is.
		{429, "x-ratelimit-remaining: 0.0\nx-ratelimit-reset: 0", s},
		{403, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1798909200", s},
		{429, "RateLimit: api;r=0;t=0", s},
		{429, "x-ratelimit-remaining: 0\nx-ratelimit-reset: Infinity", s},

		// A span beats a time, as at Discord.
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1798909200.95\nx-ratelimit-reset-after: 0.25", s / 4},
		{429, date + "x-ratelimit-remaining: 3\nx-ratelimit-reset: 1798909200.1\nx-ratelimit-reset-after: 0.25", s / 4},
		{200, "x-ratelimit-remaining: 0\nx-ratelimit-reset: 9\nx-ratelimit-reset-after: soon", 9 * s},
		{200, "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1\nx-ratelimit-reset-ms: 250", s / 4},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset-ms: 1798909202000", 2 * s},
		{429, "x-rate-limit-time-reset-ms: 3000", 3 * s},

		// Lists. Brave gives a limit of 0 where there is none.
		{200, "x-ratelimit-remaining: 991, 0\nx-ratelimit-reset: 300, 40", 40 * s},
		{200, "x-ratelimit-remaining: 991\nx-ratelimit-remaining: 0\nx-ratelimit-reset: 300\nx-ratelimit-reset: 40", 40 * s},
		{200, "x-ratelimit-remaining: 0,991\nx-ratelimit-reset: 40\nx-ratelimit-reset: 300", 40 * s},
		{200, "x-ratelimit-remaining: 0, 0\nx-ratelimit-reset: 1, 40", 40 * s},
		{200, "x-ratelimit-remaining: 991, 0\nx-ratelimit-reset: 40", 40 * s},
		{200, "x-ratelimit-remaining: 991, 10\nx-ratelimit-reset: 300, 40", 0},
		{200, "x-ratelimit-limit: 50, 0\nx-ratelimit-remaining: 49, 0\nx-ratelimit-reset: 1, 2000000", 0},

		// Docker Hub.
		{200, "ratelimit-limit: 100;w=21600\nratelimit-remaining: 0;w=21600", s},
		{200, "ratelimit-remaining: 0;w=21600\nratelimit-reset: 70;w=21600", 70 * s},
		{200, "ratelimit-remaining: 76;w=0", 0},

		// Azure.
		{429, "x-ms-retry-after-ms: 7000", 7 * s},
		{503, "x-ms-retry-after-ms: 7000", 7 * s},
		{200, "x-ms-retry-after-ms: 7000", 0},
		{200, "x-ms-user-quota-remaining: 0\nx-ms-user-quota-resets-after: 00:01:03", 63 * s},
		{200, "x-ms-ratelimit-remaining-resource: Microsoft.Compute/Get3Min;139,Microsoft.Compute/Get30Min;0", s},
		{200, "x-ms-ratelimit-remaining-resource: Microsoft.Compute/Get3Min;130", 0},
		{429, "x-ms-ratelimit-microsoft.consumption-retry-after: 20", 20 * s},

		// Kong.
		{200, "x-ratelimit-remaining-minute: 0\nx-ratelimit-remaining-hour: 7\nratelimit-remaining: 0\nratelimit-reset: 30", 30 * s},
		{200, "x-ai-ratelimit-remaining-minute-openai: 0\nx-ai-ratelimit-reset: 9", 9 * s},
		{429, "x-ai-ratelimit-remaining-minute-openai: 20\nx-ai-ratelimit-retry-after: 9", 9 * s},

		// A refusal with nothing spent.
		{429, "x-ratelimit-reset: 30", 30 * s},
		{429, "x-ratelimit-remaining-minute: 0\nratelimit-reset: 30", 30 * s},
		{429, "x-ratelimit-remaining: 5, 9\nx-ratelimit-reset: 200, 30", 30 * s},
		{429, "x-ratelimit-reset-requests: 0s\nx-ratelimit-reset-tokens: 30s\nx-ratelimit-reset-images: 2m", 30 * s},
		{429, "RateLimit: day;r=7;t=200, min;r=2;t=30", 30 * s},
		{429, "RateLimit: limit=40, remaining=1, reset=30", 30 * s},
		{429, "x-ratelimit-reset-requests: 2s\nx-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 30s", 30 * s},
		{429, "x-ratelimit-reset: 30\nRetry-After: 4", 4 * s},
		{429, "x-ratelimit-reset: 30\nAge: 9", s},
		{429, "x-password-reset: 30", s},
		{403, "x-ratelimit-remaining: 4000\nx-ratelimit-reset: 30", 0},

		// A vendor's own names, as at X.
		{429, date + "x-rate-limit-remaining: 9\nx-rate-limit-reset: 1798909210\n" +
			"x-app-limit-1hour-remaining: 0\nx-app-limit-1hour-reset: 1798909290", 90 * s},
		{429, date + "x-user-limit-24hour-remaining: 0\nx-user-limit-24hour-reset: 1798990000", maxPause},
		{200, "x-app-limit-1hour-remaining: 0\nx-app-limit-1hour-reset: 90", 90 * s},
		{200, "x-storage-quota-remaining: 0", 0},
		{429, "x-credits-remaining: 0\nx-credits-reset: 90", 90 * s},
		{200, "x-credits-remaining: 0\nx-credits-reset: 90", 0},
		{429, date + "anthropic-priority-input-tokens-remaining: 0\nanthropic-priority-input-tokens-reset: 2027-01-02T17:00:08Z", s},

		// A name that ends in its unit.
		{429, "x-rate-limit-retry-after-milliseconds: 1500", 3 * s / 2},
		{503, "x-rate-limit-retry-after-seconds: 7", 7 * s},
		{429, "x-ratelimit-reset-millis: 1500", 3 * s / 2},
		{200, "x-ratelimit-remaining: 0\nx-ratelimit-reset-millis: 1500", 3 * s / 2},
		{200, "x-ratelimit-remaining: 0\nx-ratelimit-reset-seconds: 7", 7 * s},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset-time: 1798909207", 7 * s},

		// Dates that are nearly RFC 3339.
		{429, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 2027-01-02T17:01Z", 60 * s},
		{429, date + "Retry-After: 2027-01-02T18:00:07.5+0100", 15 * s / 2},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 2027-01-02 17:00:07 UTC", 7 * s},
		{200, date + "x-ratelimit-remaining: 0\nx-ratelimit-reset: 2027-01-02 12:00:07 -0500", 7 * s},

		// A spent limit with no reset does not borrow that of one with plenty left.
		{429, "x-ratelimit-remaining-minute: 0\nx-ratelimit-remaining-day: 7\nx-ratelimit-reset-day: 8000", s},

		// A reset that means "full again", beside those that end a window.
		{200, "x-ratelimit-limit-requests: 50\nx-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: 1m0s", 6 * s / 5},
		{200, date + "anthropic-ratelimit-requests-limit: 50\nanthropic-ratelimit-requests-remaining: 0\n" +
			"anthropic-ratelimit-requests-reset: 2027-01-02T17:01:00Z", 6 * s / 5},
		{200, "x-ratelimit-limit-tokens: 1000\nx-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 1m0s", 60 * time.Millisecond},
		{429, "x-ratelimit-limit-tokens: 1000\nx-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 1m0s", 60 * s},
		{200, "x-ratelimit-limit-requests: 50\nx-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: 60", 60 * s},
		{200, "x-ratelimit-limit: 50\nx-ratelimit-remaining: 0\nx-ratelimit-reset: 60s", 60 * s},
	} {
		synctest.Test(t, func(t *testing.T) {
			for range 50 { // headers are read in a random order
				if got := pauseFor(t, c.status, headerOf(strings.Split(c.headers, "\n")...)); got != c.want {
					t.Errorf("%d with %q pauses for %v, want %v", c.status, c.headers, got, c.want)
					return
				}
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

func FuzzAnyVendorsHeadersPauseWithinTheCap(f *testing.F) {
	for _, seed := range []string{
		"x-ratelimit-remaining: 991, 0\nx-ratelimit-reset: 300, 40\nx-ratelimit-limit: 0.5, 1e400",
		"x-quota-remaining: A;0,;,\nx-quota-resets-after: 23:59:59\nx-quota-reset-ms: 1e10",
		"anthropic-ratelimit-remaining: 0\nanthropic-ratelimit-limit: 0.1\nanthropic-ratelimit-reset: Sat, 02 Jan 2027 17:00:08 GMT",
		"x-limit-retry-after: .5\nx-ms-retry-after-ms: 1e400\n-remaining:\n-reset: ,",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		header := headerOf(strings.Split(lines, "\n")...)
		before := header.Clone()
		for _, status := range []int{200, 403, 429} {
			if got := pauseFor(t, status, header); got < 0 || got > maxPause || !reflect.DeepEqual(header, before) {
				t.Errorf("%d pauses for %v, and leaves %q", status, got, header)
			}
		}
	})
}
