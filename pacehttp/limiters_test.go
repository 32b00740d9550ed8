package pacehttp_test

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/pacehttp"
	"github.com/pace/pace/paceprom"
	"github.com/pace/pace/paceredis"
)

func TestAChainTellsOfItsTightestLinkAndRefundsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		user, total := limiterOf("5/min"), limiterOf("1/s")
		h := guarded(hello, pace.Chain(user, total), pacehttp.Headers(pacehttp.Draft10))
		expect(t, call(t.Context(), h), 200, `RateLimit: "default";r=0;t=1;pace-ms=1000`, `RateLimit-Policy: "default";q=1;w=1`)
		expect(t, call(t.Context(), h), 429, "Retry-After: 1")
		if left := user.Status().Remaining; left != 4 {
			t.Errorf("the user has %d left, want 4", left)
		}
	})
}

func TestServersShareALimitInRedisAndFailClosedWithoutIt(t *testing.T) {
	server := redistest.Start(t)
	replica := func(opts ...paceredis.Option) http.Handler {
		users := paceredis.New(server.Client(), "api", limitOf("2/h"), opts...)
		return guarded(hello, pace.Chain(users.For("user"), limiterOf("100/s")))
	}
	patient := paceredis.Timeout(time.Minute)
	a, b := replica(patient), replica(patient)
	expect(t, call(t.Context(), a), 200, `RateLimit-Policy: "default";q=2;w=3600`)
	expect(t, call(t.Context(), b), 200)
	w := call(t.Context(), a)
	if wait, _ := strconv.Atoi(w.Header().Get("Retry-After")); w.Code != http.StatusTooManyRequests || wait < 3000 || wait > 3601 {
		t.Errorf("status %d with %v", w.Code, w.Header())
	}

	server.Freeze()
	brief := paceredis.Timeout(50 * time.Millisecond)
	expect(t, call(t.Context(), replica(brief)), 503, "Retry-After:", "RateLimit:")
	expect(t, call(t.Context(), replica(brief, paceredis.Fallback(limitOf("1/min")))), 200, `RateLimit-Policy: "default";q=1;w=60`)
}

func TestARefusalPausesOtherProcessesThroughRedis(t *testing.T) {
	server := redistest.Start(t)
	process := func() *http.Client {
		quota := paceredis.New(server.Client(), "api", limitOf("100/s"), paceredis.Timeout(time.Minute)).For("")
		return paced(answering(429, headerOf("Retry-After: 240")), quota, pacehttp.MaxWait(time.Second))
	}
	if status, err := get(t.Context(), process(), nowhere); status != http.StatusTooManyRequests {
		t.Fatal(status, err)
	}
	_, err := get(t.Context(), process(), nowhere)
	if refusal, ok := errors.AsType[*pace.RefusedError](err); !ok || refusal.RetryAfter < 2*time.Minute {
		t.Error(err)
	}
}

func TestAClientThatMakesItsLimiterAfreshStillKeepsToItsServersRate(t *testing.T) {
	limit, metrics := limitOf("100/s smooth"), paceprom.New("hosts")
	for name, limiter := range map[string]func(*pace.Keyed) pace.Pauser{
		"counted": func(hosts *pace.Keyed) pace.Pauser { return paceprom.WrapPauser(metrics, hosts.For("a")) },
		"chained": func(hosts *pace.Keyed) pace.Pauser {
			return pace.Chain(hosts.For("a"), pace.WithCost(hosts.For("b"), 1))
		},
		"under": func(hosts *pace.Keyed) pace.Pauser { return hosts.Under(limit.WithRate(pace.PerSecond(200))).For("a") },
		"under, in every wrapper": func(hosts *pace.Keyed) pace.Pauser {
			plan := hosts.Under(limit.WithRate(pace.PerSecond(200)))
			return paceprom.WrapPauser(metrics, pace.Chain(plan.For("a"), nil, nil, pace.WithCost(plan.For("b"), 1)))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			hosts := pace.NewKeyed(limit)
			transport := pacehttp.NewTransport(inMemory(guarded(hello, limiterOf("50/s burst 1")), 3*time.Millisecond),
				func(*http.Request) pace.Pauser { return limiter(hosts) })
			if served, refused := flood(t, &http.Client{Transport: transport}, nowhere, 16, 20*time.Second); served < 980 || refused > 66 {
				t.Errorf("%s: %d served and %d refused", name, served, refused)
			}
		})
	}
}

func TestACalendarLimitIsAnnouncedUntilItsPeriodEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(40 * 24 * time.Hour) // 10 February 2000, so 20 days are left
		h := guarded(hello, limiterOf("2/calendar month"), pacehttp.Headers(pacehttp.Draft10|pacehttp.XRateLimit))
		march := "X-RateLimit-Reset: " + strconv.FormatInt(time.Date(2000, time.March, 1, 0, 0, 0, 0, time.UTC).Unix(), 10)
		const policy = `RateLimit-Policy: "default";q=2;w=2592000`
		expect(t, call(t.Context(), h), 200, `RateLimit: "default";r=1;t=1728000`, policy, "X-RateLimit-Limit: 2", march)
		call(t.Context(), h)
		expect(t, call(t.Context(), h), 429, "Retry-After: 1728000", policy, march)
	})
}

func TestAClientThatEndsOneCalendarPeriodIsNotSlowedInTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := paced(inMemory(guarded(hello, limiterOf("100/calendar hour")), 0), limiterOf("unlimited"))
		time.Sleep(time.Hour - 10*time.Second)
		if got := timeOf(t, 150, client, nowhere); got != 10*time.Second {
			t.Errorf("took %v", got)
		}
	})
}

func TestServersShareTheirPlacesThroughRedis(t *testing.T) {
	server := redistest.Start(t)
	replica := func(next http.Handler) http.Handler {
		return guarded(next, paceredis.New(server.Client(), "api", limitOf("10/h"), paceredis.MaxInFlight(1), paceredis.Timeout(time.Minute)).For(""))
	}
	other := replica(hello)
	expect(t, call(t.Context(), replica(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		expect(t, call(t.Context(), other), 429, "Retry-After: 1", "RateLimit-Policy:")
	}))), 200)
	redistest.Eventually(t, "the place is free", func() bool { return call(t.Context(), other).Code == http.StatusOK })
}
