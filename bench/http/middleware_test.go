// Package http times pacehttp beside its peers.
package http

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/go-chi/httprate"
	"github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
	"github.com/pace/pace/pacehttp"
)

type middleware = func(http.Handler) http.Handler

// A contender allows each client address permits in an hour, and that many at
// once. Each finds the address in its own way and sends its default headers.
type contender struct {
	name string
	make func(b *testing.B, permits int, proxied bool) middleware
}

var contenders = []contender{
	{"httprate", func(_ *testing.B, permits int, proxied bool) middleware {
		if proxied {
			return httprate.LimitByRealIP(permits, time.Hour) //nolint:staticcheck // its successor needs chi
		}
		return httprate.LimitByIP(permits, time.Hour) //nolint:staticcheck // its successor needs chi
	}},
	{"sethvargo", func(b *testing.B, permits int, proxied bool) middleware {
		store, err := memorystore.New(&memorystore.Config{Tokens: uint64(permits), Interval: time.Hour})
		check(b, err)
		b.Cleanup(func() { _ = store.Close(context.Background()) })
		key := httplimit.IPKeyFunc()
		if proxied {
			key = httplimit.IPKeyFunc("X-Forwarded-For")
		}
		m, err := httplimit.NewMiddleware(store, key)
		check(b, err)
		return m.Handle
	}},
	{"throttled", func(b *testing.B, permits int, proxied bool) middleware {
		store, err := memstore.NewCtx(0) // unbounded, its faster mode
		check(b, err)
		l, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerHour(permits), MaxBurst: permits - 1})
		check(b, err)
		l.SetMaxCASAttemptsLimit(1000)
		key := &throttled.VaryBy{RemoteAddr: true}
		if proxied {
			key = &throttled.VaryBy{Headers: []string{"X-Forwarded-For"}}
		}
		return (&throttled.HTTPRateLimiterCtx{RateLimiter: l, VaryBy: key}).RateLimit
	}},
	ours("pace", bucket),
	ours("pace-window", func(permits int) pace.Limit { return pace.Window(permits, time.Hour) }),
}

// floor is what the benchmark itself costs.
var floor = contender{"floor", func(*testing.B, int, bool) middleware {
	return func(next http.Handler) http.Handler { return next }
}}

func bucket(permits int) pace.Limit {
	return pace.Bucket(pace.Per(float64(permits), time.Hour), permits)
}

func ours(name string, limit func(permits int) pace.Limit) contender {
	return contender{name, func(_ *testing.B, permits int, proxied bool) middleware {
		clients, clientIP := pace.NewKeyed(limit(permits)), pacehttp.ClientIP()
		if proxied {
			clientIP = pacehttp.ClientIP(netip.MustParsePrefix("10.0.0.0/8"))
		}
		return pacehttp.Middleware(func(r *http.Request) pace.Acquirer { return clients.For(clientIP(r)) })
	}}
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

// sink is the cheapest ResponseWriter, so that the middleware is what is timed.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

var served = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })

// crowd is who calls.
type crowd struct {
	name    string
	clients int
	ipv6    bool
	proxied bool
}

var crowds = []crowd{
	{name: "1-client", clients: 1},
	{name: "10k-clients", clients: 10_000},
	{name: "10k-ipv6", clients: 10_000, ipv6: true},
	{name: "10k-proxied", clients: 10_000, proxied: true},
}

func (c crowd) addresses() []string {
	addresses := make([]string, c.clients)
	for i, id := range rand.Perm(c.clients) {
		switch host := fmt.Sprintf("198.18.%d.%d", id>>8, id&255); {
		case c.proxied:
			addresses[i] = host
		case c.ipv6:
			addresses[i] = fmt.Sprintf("[2001:db8:17:%x:21c:42ff:fe5a:9b1]:51234", id)
		default:
			addresses[i] = host + ":51234"
		}
	}
	return addresses
}

// caller returns a function that serves the next client's request. It reuses
// its request and its writer, so each goroutine needs its own.
func (c crowd) caller(handler http.Handler, addresses []string) func() (status int) {
	w := &sink{header: http.Header{}}
	r := &http.Request{RemoteAddr: "10.0.0.1:51234", Header: http.Header{}}
	address := &r.RemoteAddr
	if c.proxied {
		r.Header["X-Forwarded-For"] = make([]string, 1)
		address = &r.Header["X-Forwarded-For"][0]
	}
	next := rand.IntN(len(addresses))
	return func() int {
		next = (next + 1) % len(addresses)
		*address = addresses[next]
		clear(w.header)
		handler.ServeHTTP(w, r)
		return w.status
	}
}

func serve(b *testing.B, entrants []contender, permits, want int) {
	for _, crowd := range crowds {
		addresses := crowd.addresses()
		for _, c := range entrants {
			b.Run(crowd.name+"/"+c.name, func(b *testing.B) {
				handler := c.make(b, permits, crowd.proxied)(served)
				call := crowd.caller(handler, addresses)
				for range addresses {
					call()
				}
				runtime.GC()
				b.ReportAllocs()
				for b.Loop() {
					if status := call(); status != want {
						b.Fatalf("status %d, want %d", status, want)
					}
				}
			})
		}
	}
}

func BenchmarkMiddlewareGrant(b *testing.B) {
	serve(b, append(contenders, floor), 100_000_000, http.StatusOK)
}

// BenchmarkMiddlewareOptions shows what each addition costs, with one limiter for all.
func BenchmarkMiddlewareOptions(b *testing.B) {
	guard := func(places []pace.Option, opts ...pacehttp.Option) middleware {
		limiter := pace.New(bucket(plenty), places...)
		return pacehttp.Middleware(func(*http.Request) pace.Acquirer { return limiter }, opts...)
	}
	inFlight := []pace.Option{pace.MaxInFlight(100)}
	// Users of x/time write this. It sets no headers, so it stands beside ours that sets none.
	limiter, places := rate.NewLimiter(1, plenty), semaphore.NewWeighted(100)
	byHand := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if places.TryAcquire(1) {
				defer places.Release(1)
				if limiter.Allow() {
					next.ServeHTTP(w, r)
					return
				}
			}
			w.WriteHeader(http.StatusTooManyRequests)
		})
	}
	for _, c := range []struct {
		name string
		wrap middleware
	}{
		{"none/pace", guard(nil)},
		{"pass-grant/pace", guard(nil, pacehttp.PassGrant())},
		{"in-flight/pace", guard(inFlight)},
		{"in-flight-no-headers/pace", guard(inFlight, pacehttp.Headers(0))},
		{"in-flight-no-headers/xtime-semaphore", byHand},
	} {
		b.Run(c.name, func(b *testing.B) {
			call := crowds[0].caller(c.wrap(served), crowds[0].addresses())
			drive.Calls(b, 1, true, func(int) bool { return call() == http.StatusOK })
		})
	}
}

func BenchmarkMiddlewareRefusal(b *testing.B) { serve(b, contenders, 1, http.StatusTooManyRequests) }
