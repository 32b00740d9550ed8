package paceprom_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/pace/pace"
	"github.com/pace/pace/paceprom"
)

// scrape returns what Prometheus would read, by series, less the label limiter="api".
func scrape(t *testing.T, all ...prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(all...)
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	series := map[string]float64{}
	for line := range strings.Lines(strings.NewReplacer(`{limiter="api"}`, "", `limiter="api",`, "").Replace(page.Body.String())) {
		if line[0] == '#' {
			continue
		}
		gap := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[gap:]), 64)
		if err != nil {
			t.Fatalf("scraped %q", line)
		}
		series[line[:gap]] = value
	}
	return series
}

func expect(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for series, value := range want {
		if found, ok := got[series]; !ok || found != value {
			t.Errorf("%s = %v (present: %v), want %v", series, found, ok, value)
		}
	}
}

// answers is an Acquirer, and no Pauser, that always says the same.
type answers struct {
	grant pace.Grant
	err   error
}

func (a answers) AcquireWithin(context.Context, int, time.Duration) (pace.Grant, error) {
	return a.grant, a.err
}

func TestEachCallIsCountedOnceUnderItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, ctx := paceprom.New("api"), t.Context()
		limiter := paceprom.Wrap(m, pace.New(pace.Bucket(pace.PerSecond(4), 4)))
		call := func(ctx context.Context, l pace.Acquirer, n int, maxWait time.Duration, want error) {
			t.Helper()
			if _, err := l.AcquireWithin(ctx, n, maxWait); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		call(ctx, limiter, 1, 0, nil)
		call(ctx, limiter, 3, 0, nil)
		call(ctx, limiter, 0, 0, nil)
		call(ctx, limiter, 1, time.Hour, nil) // waits 0.25 s
		call(ctx, limiter, 3, time.Hour, nil) // waits 0.75 s
		call(ctx, limiter, 1, 0, pace.ErrRefused)
		call(ctx, limiter, 5, 0, pace.ErrTooLarge)
		soon, cancel := context.WithTimeout(ctx, time.Millisecond)
		call(soon, limiter, 1, time.Hour, context.DeadlineExceeded)
		cancel()
		call(soon, limiter, 1, 0, context.Canceled)
		storeTimeout := fmt.Errorf("store: %w", context.DeadlineExceeded)
		call(ctx, paceprom.Wrap(m, answers{err: storeTimeout}), 1, 0, storeTimeout)
		call(ctx, paceprom.Wrap(m, answers{grant: pace.Grant{Fallback: true, Waited: time.Hour}}), 1, 0, nil)

		expect(t, scrape(t, m), map[string]float64{
			`pace_calls_total{result="granted"}`:   6,
			`pace_calls_total{result="refused"}`:   2,
			`pace_calls_total{result="too_large"}`: 1,
			`pace_calls_total{result="canceled"}`:  1,
			`pace_calls_total{result="error"}`:     1,
			`pace_granted_permits_total`:           9,
			`pace_fallback_grants_total`:           1,
			`pace_wait_seconds_bucket{le="0"}`:     3,
			`pace_wait_seconds_bucket{le="0.1"}`:   3,
			`pace_wait_seconds_bucket{le="0.25"}`:  4,
			`pace_wait_seconds_bucket{le="1800"}`:  5,
			`pace_wait_seconds_count`:              6,
			`pace_wait_seconds_sum`:                3601,
		})
	})
}

func TestWrappedPauserStillPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, keyed := paceprom.New("api"), pace.NewKeyed(pace.Window(5, time.Second))
		for key, pauser := range map[string]pace.Pauser{
			"a": paceprom.WrapPauser(m, keyed.For("a")),
			"b": paceprom.Wrap(m, keyed.For("b")).(pace.Pauser),
			"c": paceprom.Wrap(m, pace.Acquirer(keyed.For("c"))).(pace.Pauser),
		} {
			if err := pauser.Pause(t.Context(), time.Minute); err != nil || keyed.For(key).Status().NextPermit != time.Minute {
				t.Errorf("%s: %v, %+v", key, err, keyed.For(key).Status())
			}
		}
		expect(t, scrape(t, m), map[string]float64{"pace_pauses_total": 3})
		if _, ok := paceprom.Wrap(m, answers{}).(pace.Pauser); ok {
			t.Error("an Acquirer that cannot pause became a Pauser")
		}
	})
}

// pacehttp.Transport goes by equality to tell which requests share a quota.
func TestWrappingsOfOneKeyAreEqual(t *testing.T) {
	m, keys := paceprom.New("api"), pace.NewKeyed(pace.Unlimited())
	first, again, other := paceprom.WrapPauser(m, keys.For("a")), paceprom.WrapPauser(m, keys.For("a")), paceprom.WrapPauser(m, keys.For("b"))
	if first != again || first == other {
		t.Errorf("one key equal: %v; two keys equal: %v", first == again, first == other)
	}
}

func TestWatchingNilPanicsAtSetUpRatherThanInAScrape(t *testing.T) {
	for _, misuse := range []func(){func() { paceprom.WatchLimiter(nil) }, func() { paceprom.WatchKeyed(nil) }} {
		func() {
			defer func() {
				if err, _ := recover().(error); err == nil || !strings.HasPrefix(err.Error(), "paceprom: ") {
					t.Errorf("panicked with %v", err)
				}
			}()
			misuse()
		}()
	}
}

func TestExemptStaysExempt(t *testing.T) {
	m := paceprom.New("api")
	if paceprom.Wrap(m, pace.Acquirer(nil)) != nil || paceprom.WrapPauser(m, pace.Pauser(nil)) != nil {
		t.Error("nil was wrapped")
	}
}

func TestWrappedGrantStillRefunds(t *testing.T) {
	limiter := pace.New(pace.Window(5, time.Hour))
	grant, err := paceprom.Wrap(paceprom.New("api"), limiter).AcquireWithin(t.Context(), 5, 0)
	if err = errors.Join(err, grant.Settle(t.Context(), 2)); err != nil || limiter.Status().Remaining != 3 {
		t.Errorf("%v, %+v", err, limiter.Status())
	}
}

var chosen pace.Acquirer

func TestWrappingAKeyAllocatesNoMoreThanTheKey(t *testing.T) {
	m, keyed, ctx := paceprom.New("api"), pace.NewKeyed(pace.Bucket(pace.Per(1, time.Hour), 1000)), t.Context()
	allocations := testing.AllocsPerRun(100, func() {
		chosen = paceprom.Wrap(m, keyed.For("a"))
		if _, err := chosen.AcquireWithin(ctx, 1, 0); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestGaugesFollowTheLimitersAndKeysAreNoLabels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := pace.Bucket(pace.Per(1, time.Hour), 1)
		single, keyed := pace.New(limit), pace.NewKeyed(limit, pace.MaxKeys(1000))
		m := paceprom.New("api", paceprom.WatchLimiter(single), paceprom.WatchKeyed(keyed))
		before := scrape(t, m)
		for i := range 5000 {
			if _, err := paceprom.Wrap(m, keyed.For(strconv.Itoa(i))).AcquireWithin(t.Context(), 1, 0); err != nil {
				t.Fatal(err)
			}
		}
		for _, l := range []pace.Pauser{single, keyed.For("a"), keyed.For("b")} {
			if err := l.Pause(t.Context(), time.Hour); err != nil {
				t.Fatal(err)
			}
			go l.AcquireWithin(t.Context(), 1, math.MaxInt64) //nolint:errcheck // it waits until the test ends
		}
		synctest.Wait()
		after := scrape(t, m)
		expect(t, after, map[string]float64{"pace_waiters": 3, "pace_keys": float64(keyed.Len()), "pace_evictions_total": float64(keyed.Evictions())})
		if after["pace_evictions_total"] == 0 || !maps.EqualFunc(before, after, func(_, _ float64) bool { return true }) {
			t.Errorf("before: %v\nafter: %v", before, after)
		}
	})
}

func TestPlacesInUseAreCountedOnceWhetherWatchedOrWrapped(t *testing.T) {
	for _, c := range []struct{ watch, wrap bool }{{true, false}, {false, true}, {true, true}} {
		limiter := pace.New(pace.Window(100, time.Hour), pace.MaxInFlight(5))
		metrics, used := paceprom.New("api"), pace.Acquirer(limiter)
		if c.watch {
			metrics = paceprom.New("api", paceprom.WatchLimiter(limiter))
		}
		if c.wrap {
			used = paceprom.Wrap(metrics, pace.Chain(limiter))
		}
		var grants [3]pace.Grant
		for i := range grants {
			grants[i], _ = used.AcquireWithin(t.Context(), 10, 0)
		}
		expect(t, scrape(t, metrics), map[string]float64{"pace_in_flight": 3})
		grants[0].Done()
		_ = grants[0].Settle(t.Context(), 1)
		_ = grants[1].Cancel(t.Context())
		expect(t, scrape(t, metrics), map[string]float64{"pace_in_flight": 1})
		if now := limiter.Status(); now.InFlight != 1 || now.Remaining != 89 {
			t.Errorf("%+v: the limiter has %+v", c, now)
		}
	}
}

func TestPlacesOfAllKeysAddUp(t *testing.T) {
	keyed := pace.NewKeyed(pace.Unlimited(), pace.MaxInFlight(2))
	for _, key := range []string{"a", "a", "a", "b"} {
		_, _ = keyed.For(key).AcquireWithin(t.Context(), 1, 0)
	}
	expect(t, scrape(t, paceprom.New("api", paceprom.WatchKeyed(keyed))), map[string]float64{"pace_in_flight": 3})
}

func TestUnwatchedGaugesAreAbsent(t *testing.T) {
	got := scrape(t, paceprom.New("api"))
	for _, series := range []string{"pace_waiters", "pace_in_flight", "pace_keys", "pace_evictions_total"} {
		if _, found := got[series]; found {
			t.Errorf("%s is reported", series)
		}
	}
}

func TestNamesShareARegistryAndStayText(t *testing.T) {
	watched := paceprom.New("api", paceprom.WatchKeyed(pace.NewKeyed(pace.Unlimited())))
	expect(t, scrape(t, watched, paceprom.New("a\"b\n}")), map[string]float64{
		`pace_pauses_total`:                    0,
		`pace_pauses_total{limiter="a\"b\n}"}`: 0,
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(watched)
	for _, name := range []string{"api", "\xff"} {
		if registry.Register(paceprom.New(name)) == nil {
			t.Errorf("registered %q", name)
		}
	}
	if problems, err := testutil.CollectAndLint(watched); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestHugeCallsDoNotWrapTheTotal(t *testing.T) {
	m := paceprom.New("api")
	for range 4 {
		if _, err := paceprom.Wrap(m, answers{}).AcquireWithin(t.Context(), math.MaxInt, 0); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, scrape(t, m), map[string]float64{"pace_granted_permits_total": 4 * math.MaxInt})
}

func TestScrapesDuringCallsLoseNothingAndNeverGoBack(t *testing.T) {
	m := paceprom.New("api")
	limiter := paceprom.Wrap(m, pace.New(pace.Unlimited()))
	var callers sync.WaitGroup
	for n := range 4 {
		callers.Go(func() {
			for range 20000 {
				if _, err := limiter.AcquireWithin(t.Context(), n, 0); err != nil {
					t.Error(err)
				}
			}
		})
	}
	var last map[string]float64
	for range 20 {
		now := scrape(t, m)
		for series, value := range last {
			if now[series] < value {
				t.Errorf("%s fell from %v to %v", series, value, now[series])
			}
		}
		last = now
	}
	callers.Wait()
	expect(t, scrape(t, m), map[string]float64{`pace_calls_total{result="granted"}`: 80000, "pace_granted_permits_total": 120000})
}
