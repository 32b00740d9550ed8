package pacehttp_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

func ExampleMiddleware() {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})

	clients := pace.NewKeyed(pace.Window(2, time.Minute))
	clientIP := pacehttp.ClientIP()
	limit := pacehttp.Middleware(func(r *http.Request) pace.Acquirer {
		if r.URL.Path == "/health" {
			return nil // exempt
		}
		return clients.For(clientIP(r))
	})
	handler := limit(mux)

	for _, path := range []string{"/", "/", "/", "/health"} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Printf("%s %d [%s]\n", path, w.Code, w.Header().Get("RateLimit-Policy"))
	}
	// Output:
	// / 200 ["default";q=2;w=60]
	// / 200 ["default";q=2;w=60]
	// / 429 ["default";q=2;w=60]
	// /health 200 []
}

func ExampleOnRefused() {
	searches := pace.New(pace.Bucket(pace.Per(10, time.Hour), 10))
	limit := pacehttp.Middleware(
		func(*http.Request) pace.Acquirer { return searches },
		pacehttp.Cost(func(r *http.Request) int { return max(len(r.URL.Query()["term"]), 1) }),
		pacehttp.MaxWait(200*time.Millisecond),
		pacehttp.OnRefused(func(w http.ResponseWriter, _ *http.Request, status int, _ error) {
			http.Error(w, "no searches just now", status)
		}),
	)
	handler := limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "found") }))

	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/?term=a&term=b&term=c&term=d", nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 found
	// 200 found
	// 429 no searches just now
}

func ExampleClientIP() {
	clientIP := pacehttp.ClientIP(netip.MustParsePrefix("10.0.0.0/8"))

	header := http.Header{"X-Forwarded-For": {"198.51.100.1, 203.0.113.9"}}
	for _, peer := range []string{"10.0.0.1:4000", "192.0.2.7:4000", "[2001:db8::7]:4000"} {
		fmt.Println(clientIP(&http.Request{RemoteAddr: peer, Header: header}))
	}
	// Output:
	// 203.0.113.9
	// 192.0.2.7
	// 2001:db8::/64
}

func ExampleAddressing() {
	clientIP := pacehttp.Addressing{
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
		Header:         "Forwarded",
		IPv6Bits:       56,
	}.ClientIP()

	header := http.Header{"Forwarded": {`for="[2001:db8:0:1ff::7]:81";proto=https`}}
	fmt.Println(clientIP(&http.Request{RemoteAddr: "10.0.0.1:4000", Header: header}))
	// Output: 2001:db8:0:100::/56
}

func ExampleNewTransport() {
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "240")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()

	hosts := pace.NewKeyed(pace.Smooth(pace.PerSecond(2)))
	byHost := func(r *http.Request) pace.Pauser { return hosts.For(r.URL.Host) }
	client := &http.Client{Transport: pacehttp.NewTransport(nil, byHost), Timeout: time.Minute}

	for range 2 {
		switch resp, err := client.Get(busy.URL); {
		case errors.Is(err, pace.ErrRefused):
			fmt.Println("not sent: the pause outlasts the timeout")
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(resp.Status)
			resp.Body.Close()
		}
	}
	// Output:
	// 429 Too Many Requests
	// not sent: the pause outlasts the timeout
}

// A limit for each host under one in total. A refusal pauses only its host.
func ExampleNewTransport_total() {
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer busy.Close()
	hosts := pace.NewKeyed(pace.Smooth(pace.PerSecond(2)))

	total := pace.New(pace.Window(1000, time.Hour))
	client := &http.Client{Transport: pacehttp.NewTransport(nil, func(r *http.Request) pace.Pauser {
		return pace.Chain(hosts.For(r.URL.Host), total)
	})}

	resp, err := client.Get(busy.URL)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(total.Status().Remaining, "left in total")
	// Output: 999 left in total
}

func ExamplePassGrant() {
	rows := pace.New(pace.Window(10_000, time.Hour))
	limit := pacehttp.Middleware(func(*http.Request) pace.Acquirer { return rows }, pacehttp.PassGrant())
	handler := limit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent := export(w)
		if grant, ok := pace.GrantFrom(r.Context()); ok {
			_ = grant.Settle(r.Context(), sent)
		}
	}))

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(rows.Status().Remaining, "rows left")
	// Output: 9750 rows left
}

func export(w io.Writer) (rows int) {
	fmt.Fprint(w, strings.Repeat("a,b\n", 250))
	return 250
}

// GitHub may say only in a 403's body that it is a limit.
func ExamplePauseFor() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "over a secondary rate limit", http.StatusForbidden)
	}))
	defer api.Close()

	secondary := pacehttp.PauseFor(func(resp *http.Response) (time.Duration, bool) {
		if resp.StatusCode != http.StatusForbidden || resp.Header.Get("Retry-After") != "" {
			return 0, false
		}
		body, _ := io.ReadAll(resp.Body)
		return time.Minute, bytes.Contains(body, []byte("secondary rate limit"))
	})

	quota := pace.New(pace.Window(5000, time.Hour))
	client := &http.Client{Transport: pacehttp.NewTransport(nil, func(*http.Request) pace.Pauser { return quota }, secondary)}
	resp, err := client.Get(api.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	fmt.Printf("%spaused: %v\n", body, !quota.TryAcquire(1))
	// Output:
	// over a secondary rate limit
	// paused: true
}
