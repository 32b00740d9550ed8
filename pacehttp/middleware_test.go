package pacehttp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

type problem struct {
	Type, Title, Detail string
	Status              int
	Violated            []string `json:"violated-policies"`
}

func TestHeadersCountDownToARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const policy = `RateLimit-Policy: "default";q=6;w=60`
		h := guarded(hello, limiterOf("6/min burst 2"))
		expect(t, call(t.Context(), h), 200, policy, `RateLimit: "default";r=1;t=10;a=1;w=10`, "Retry-After:", "X-RateLimit-Limit:")
		expect(t, call(t.Context(), h), 200, policy, `RateLimit: "default";r=0;t=10;a=0;w=10;pace-ms=10000`)
		time.Sleep(2500 * time.Millisecond)
		expect(t, call(t.Context(), h), 429, policy, `RateLimit: "default";r=0;t=8;a=0;w=8;pace-ms=7500`, "Retry-After: 8")
		time.Sleep(8 * time.Second)
		expect(t, call(t.Context(), h), 200)
	})
}

func TestRefusalOverTheWire(t *testing.T) {
	const name = `a "b" \ c`
	server := serve(t, guarded(hello, limiterOf("1/h"), pacehttp.PolicyName(name)))
	if status, err := get(t.Context(), server.Client(), server.URL); status != http.StatusOK {
		t.Fatal(status, err)
	}
	resp, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	var body problem
	if err := json.NewDecoder(resp.Body).Decode(&body); err != nil {
		t.Fatal(err)
	}
	if resp.StatusCode != http.StatusTooManyRequests || body.Status != resp.StatusCode ||
		!strings.HasSuffix(body.Type, "#quota-exceeded") || !slices.Equal(body.Violated, []string{name}) ||
		resp.Header.Get("Content-Type") != "application/problem+json" ||
		resp.Header.Get("RateLimit-Policy") != `"a \"b\" \\ c";q=1;w=3600` {
		t.Errorf("got %d, %v, %+v", resp.StatusCode, resp.Header, body)
	}
}

func TestRetryAfterIsRoundedUp(t *testing.T) {
	for wait, want := range map[time.Duration]string{
		1900 * time.Millisecond: "2", 200 * time.Millisecond: "1", time.Second: "1", time.Second + 1: "2",
		0: "1", -5 * time.Second: "1", math.MaxInt64: "9223372037",
	} {
		h := guarded(hello, &foreign{err: &pace.RefusedError{RetryAfter: wait}}, pacehttp.Headers(pacehttp.XRateLimit))
		expect(t, call(t.Context(), h), 429, "Retry-After: "+want)
	}
}

func TestEachFormOfHeaders(t *testing.T) {
	for forms, want := range map[pacehttp.Forms][]string{
		0:                {"RateLimit:", "RateLimit-Policy:", "X-RateLimit-Limit:"},
		pacehttp.Draft10: {`RateLimit: "default";r=39;t=60`, `RateLimit-Policy: "default";q=40;w=60`},
		pacehttp.Draft12: {`RateLimit: "default";a=39;w=60`, `RateLimit-Policy: "default";q=40;w=60`},
		pacehttp.XRateLimit: {
			"RateLimit:", "X-RateLimit-Limit: 40", "X-RateLimit-Remaining: 39", "X-RateLimit-Reset: 946684861",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Millisecond)
			expect(t, call(t.Context(), guarded(hello, limiterOf("40/min"), pacehttp.Headers(forms))), 200, want...)
		})
	}
}

func TestPolicyHasNoFractionsAndNeverOverstates(t *testing.T) {
	for rate, want := range map[pace.Rate]string{
		pace.Per(17, 30*time.Second):             "q=17;w=30",
		pace.Per(0.5, time.Hour):                 "q=1;w=7200",
		pace.PerSecond(2.5):                      "q=5;w=2",
		pace.PerSecond(0.1):                      "q=1;w=10",
		pace.PerSecond(1.0 / 7):                  "q=1;w=7",
		pace.PerSecond(math.Pi):                  "q=3141;w=1000",
		pace.Per(10, 100*time.Millisecond):       "q=100;w=1",
		pace.Per(3, 1500*time.Millisecond):       "q=4;w=2",
		pace.PerSecond(1e300):                    "q=999999999999999;w=1",
		pace.Per(math.MaxFloat64, 1):             "q=999999999999999;w=1",
		pace.PerSecond(5e-324):                   "q=1;w=999999999999999",
		pace.Per(1_000_000_000_000, time.Minute): "q=1000000000000;w=60",
	} {
		h := guarded(hello, &foreign{grant: pace.Grant{Remaining: 1, Rate: rate}})
		expect(t, call(t.Context(), h), 200, `RateLimit-Policy: "default";`+want)
	}
}

func TestEachOfManyRatesKeepsItsOwnPolicy(t *testing.T) {
	limiter := &foreign{}
	h := guarded(hello, limiter)
	for i := range 300 {
		permits := 1 + i*i%41
		limiter.grant = pace.Grant{Remaining: 1, Rate: pace.PerSecond(float64(permits))}
		expect(t, call(t.Context(), h), 200, fmt.Sprintf(`RateLimit-Policy: "default";q=%d;w=1`, permits))
	}
}

func TestNoLimitIsNotAnnounced(t *testing.T) {
	all := pacehttp.Headers(pacehttp.Draft10 | pacehttp.Draft12 | pacehttp.XRateLimit)
	for _, limiter := range []pace.Acquirer{nil, limiterOf("unlimited"), &foreign{}, pace.Chain()} {
		expect(t, call(t.Context(), guarded(hello, limiter, all)), 200, "RateLimit:", "RateLimit-Policy:", "X-RateLimit-Remaining:")
	}
	synctest.Test(t, func(t *testing.T) {
		paused := limiterOf("unlimited")
		_ = paused.Pause(t.Context(), time.Minute)
		expect(t, call(t.Context(), guarded(hello, paused, all)), 429, "Retry-After: 60", "RateLimit:")
	})
}

func TestAnAcquirerThatGivesNoRateGetsNoPolicy(t *testing.T) {
	h := guarded(hello, &foreign{grant: pace.Grant{Remaining: 3}})
	expect(t, call(t.Context(), h), 200, `RateLimit: "default";r=3;a=3`, "RateLimit-Policy:")
}

func TestEachErrorHasItsOwnAnswer(t *testing.T) {
	broken := errors.New("dial db.internal: down")
	for name, c := range map[string]struct {
		limiter    pace.Acquirer
		cost       int
		status     int
		retryAfter string
	}{
		"never fits":      {limiterOf("5/min burst 5"), 6, 413, ""},
		"negative cost":   {limiterOf("5/min"), -1, 500, ""},
		"limiter fails":   {&foreign{err: broken}, 1, 503, ""},
		"its own timeout": {&foreign{err: context.DeadlineExceeded}, 1, 503, ""},
		"bare refusal":    {&foreign{err: pace.ErrRefused}, 1, 429, "1"},
		"wrapped refusal": {&foreign{err: errors.Join(&pace.RefusedError{RetryAfter: time.Minute}, broken)}, 1, 429, "60"},
	} {
		t.Run(name, func(t *testing.T) {
			w := call(t.Context(), guarded(hello, c.limiter, costing(c.cost)))
			expect(t, w, c.status, "Retry-After:"+c.retryAfter, "Content-Type: application/problem+json")
			var body problem
			if err := json.Unmarshal(w.Body.Bytes(), &body); err != nil || body.Status != c.status || strings.Contains(w.Body.String(), "internal:") {
				t.Errorf("body %q: %v", w.Body, err)
			}

			own := pacehttp.OnRefused(func(w http.ResponseWriter, _ *http.Request, status int, err error) {
				http.Error(w, err.Error(), status)
			})
			w = call(t.Context(), guarded(hello, c.limiter, costing(c.cost), own))
			expect(t, w, c.status, "Retry-After:"+c.retryAfter, "Content-Type: text/plain; charset=utf-8")
		})
	}
}

func TestACostlyRequestIsRefusedWhilePermitsRemain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := guarded(hello, limiterOf("1/s burst 10"), costing(7), pacehttp.Headers(pacehttp.Draft10))
		expect(t, call(t.Context(), h), 200, `RateLimit: "default";r=3;t=1`)
		expect(t, call(t.Context(), h), 429, `RateLimit: "default";r=3;t=4;pace-ms=4000`, "Retry-After: 4")
	})
}

func TestMaxWaitQueuesWhatFitsAndRefusesTheRestAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, start := guarded(hello, limiterOf("1/s burst 1"), pacehttp.MaxWait(2*time.Second)), time.Now()
		got := make([]string, 4)
		var callers sync.WaitGroup
		for i := range got {
			callers.Go(func() { got[i] = fmt.Sprint(call(t.Context(), h).Code, " after ", time.Since(start)) })
			synctest.Wait()
		}
		callers.Wait()
		if want := []string{"200 after 0s", "200 after 1s", "200 after 2s", "429 after 0s"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestANearDeadlineIsARefusalAndAPastOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := guarded(hello, limiterOf("1/5s"), pacehttp.MaxWait(time.Minute))
		call(t.Context(), h)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect(t, call(ctx, h), 429, "Retry-After: 5")
		time.Sleep(time.Minute)
		expect(t, call(ctx, h), 503, "Retry-After:")
	})
}

func TestAClientThatLeavesTheQueueTakesNothing(t *testing.T) {
	limiter, answered := limiterOf("1/h burst 1"), make(chan int, 1)
	limiter.TryAcquire(1)
	var served atomic.Bool
	server := serve(t, guarded(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Store(true) }),
		limiter, pacehttp.MaxWait(2*time.Hour),
		pacehttp.OnRefused(func(_ http.ResponseWriter, _ *http.Request, status int, _ error) { answered <- status })))
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		for limiter.Status().Waiters == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		leave()
	}()
	if _, err := get(ctx, server.Client(), server.URL); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	status := <-answered
	if now := limiter.Status(); status != http.StatusServiceUnavailable || served.Load() || now.Waiters != 0 || now.NextPermit > time.Hour {
		t.Errorf("status %d, served %v, limiter %+v", status, served.Load(), now)
	}
}

func TestDryRunOnlyReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reported []error
		dry := pacehttp.DryRun(func(_ *http.Request, err error) { reported = append(reported, err) })
		h, start := guarded(hello, limiterOf("2/min"), dry, pacehttp.MaxWait(time.Hour)), time.Now()
		for range 3 {
			expect(t, call(t.Context(), h), 200, "RateLimit:", "Retry-After:")
		}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		expect(t, call(gone, h), 200)
		broken := errors.New("down")
		expect(t, call(t.Context(), guarded(hello, &foreign{err: broken}, dry)), 200)
		if len(reported) != 2 || !errors.Is(reported[0], pace.ErrRefused) || !errors.Is(reported[1], broken) || time.Since(start) != 0 {
			t.Errorf("reported %v after %v", reported, time.Since(start))
		}
	})
}

func TestStackedMiddlewaresTellOfTheTightest(t *testing.T) {
	stack := func(outer, inner string, forms pacehttp.Forms) http.Handler {
		h := guarded(hello, limiterOf(inner), pacehttp.PolicyName("inner"), pacehttp.Headers(forms))
		return guarded(h, limiterOf(outer), pacehttp.PolicyName("outer"), pacehttp.Headers(forms))
	}
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		expect(t, call(ctx, stack("3/min", "9/s", pacehttp.Draft10)), 200, `RateLimit: "outer";r=2;t=60`, `RateLimit-Policy: "outer";q=3;w=60`)
		expect(t, call(ctx, stack("9/s", "3/min", pacehttp.Draft12)), 200, `RateLimit: "inner";a=2;w=60`, `RateLimit-Policy: "inner";q=3;w=60`)
		expect(t, call(ctx, stack("3/min", "3/s", pacehttp.Draft10)), 200, `RateLimit: "outer";r=2;t=60`)
		expect(t, call(ctx, stack("3/min", "unlimited", pacehttp.Draft10)), 200, `RateLimit: "outer";r=2;t=60`)
		expect(t, call(ctx, stack("3/min", "9/s", pacehttp.XRateLimit)), 200, "X-RateLimit-Limit: 3", "X-RateLimit-Remaining: 2")

		h := stack("9/h", "1/s", pacehttp.Draft10)
		call(ctx, h)
		expect(t, call(ctx, h), 429, `RateLimit: "inner";r=0;t=1;pace-ms=1000`, "Retry-After: 1")

		// The refused request took the outer limit's last permit.
		h = stack("2/min", "1/s", pacehttp.Draft10)
		call(ctx, h)
		expect(t, call(ctx, h), 429, `RateLimit: "outer";r=0;t=60;pace-ms=60000`, "Retry-After: 60")
	})
}

func TestAddingToOneFieldLeavesTheOthersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proxy := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Add("RateLimit", "upstream;r=5")
			w.Header().Add("X-RateLimit-Remaining", "5")
		})
		expect(t, call(t.Context(), guarded(proxy, limiterOf("3/s"), pacehttp.Headers(pacehttp.Draft10|pacehttp.XRateLimit))), 200,
			`RateLimit: "default";r=2;t=1 | upstream;r=5`, `RateLimit-Policy: "default";q=3;w=1`, "X-RateLimit-Reset: 946684801")
	})
}

func TestNoCacheMayKeepARefusal(t *testing.T) {
	own := pacehttp.OnRefused(func(w http.ResponseWriter, _ *http.Request, status int, _ error) { w.WriteHeader(status) })
	for status, h := range map[int]http.Handler{
		429: guarded(hello, &foreign{err: pace.ErrRefused}),
		413: guarded(hello, &foreign{err: pace.ErrTooLarge}, own),
		503: guarded(hello, &foreign{err: errors.New("down")}),
		200: guarded(hello, &foreign{}),
	} {
		cacheable := []string{"Cache-Control: public, max-age=300", "CDN-Cache-Control: max-age=300", "Surrogate-Control: max-age=300", "Vary: Origin"}
		w := call(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			maps.Copy(w.Header(), headerOf(cacheable...))
			h.ServeHTTP(w, r)
		}))
		if status == http.StatusOK {
			expect(t, w, status, cacheable...)
		} else {
			expect(t, w, status, "Cache-Control: no-store", "CDN-Cache-Control:", "Surrogate-Control:", "Vary: Origin")
		}
	}
}

func TestMisusePanicsAtSetUp(t *testing.T) {
	for name, misuse := range map[string]func(){
		"no choose":           func() { pacehttp.Middleware(nil) },
		"no choose in client": func() { pacehttp.NewTransport(nil, nil) },
		"no report":           func() { pacehttp.DryRun(nil) },
		"no decide":           func() { pacehttp.PauseFor(nil) },
		"empty name":          func() { pacehttp.PolicyName("") },
		"line break in name":  func() { pacehttp.PolicyName("a\r\nb") },
		"name beyond ASCII":   func() { pacehttp.PolicyName("café") },
		"negative pause":      func() { pacehttp.MaxPause(-1) },
		"unknown form":        func() { pacehttp.Headers(8) },
		"zero prefix":         func() { pacehttp.ClientIP(netip.Prefix{}) },
		"too many bits":       func() { pacehttp.Addressing{IPv6Bits: 129}.ClientIP() },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if message := fmt.Sprint(recover()); !strings.HasPrefix(message, "pacehttp: ") {
					t.Errorf("panic: %s", message)
				}
			}()
			misuse()
		})
	}
}
