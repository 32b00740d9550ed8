package http

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/internal/drive"
	"github.com/pace/pace/pacehttp"
)

const plenty = 1_000_000_000

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// oursFor paces one host, or each of many apart. The slow refill keeps keys from
// being dropped, as the peer's map does.
func oursFor(hosts int, base http.RoundTripper) http.RoundTripper {
	limit := pace.Bucket(pace.PerSecond(1), plenty)
	if hosts == 1 {
		limiter := pace.New(limit)
		return pacehttp.NewTransport(base, func(*http.Request) pace.Pauser { return limiter })
	}
	keyed := pace.NewKeyed(limit)
	return pacehttp.NewTransport(base, func(r *http.Request) pace.Pauser { return keyed.For(r.URL.Host) })
}

// xtimeFor is the transport that users of x/time write. Unlike ours, it does not
// read the response.
func xtimeFor(hosts int, base http.RoundTripper) http.RoundTripper {
	only := rate.NewLimiter(1, plenty)
	var byHost sync.Map
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		limiter := only
		if hosts > 1 {
			found, ok := byHost.Load(r.URL.Host)
			if !ok {
				found, _ = byHost.LoadOrStore(r.URL.Host, rate.NewLimiter(1, plenty))
			}
			limiter = found.(*rate.Limiter)
		}
		if err := limiter.Wait(r.Context()); err != nil {
			return nil, err
		}
		return base.RoundTrip(r)
	})
}

// usualHeader is that of a JSON API's response, with more names and values.
func usualHeader(more ...string) http.Header {
	header := http.Header{}
	pairs := append([]string{
		"Date", time.Now().UTC().Format(http.TimeFormat), "Content-Type", "application/json", "Content-Length", "512",
		"Cache-Control", "no-store", "Server", "nginx", "Vary", "Accept-Encoding", "X-Request-Id", "7f3a9c",
		"Strict-Transport-Security", "max-age=31536000",
	}, more...)
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
	return header
}

// BenchmarkTransport times a request that need not wait. Its response is ready
// in memory, so the transport is all that is timed.
func BenchmarkTransport(b *testing.B) {
	for _, c := range []struct {
		name              string
		hosts, goroutines int
		header            http.Header
	}{
		{"1-host", 1, 1, usualHeader()},
		{"1-host-8-goroutines", 1, 8, usualHeader()},
		{"10k-hosts", 10_000, 1, usualHeader()},
		{"ietf-headers", 1, 1, usualHeader("RateLimit", `"api";r=12;t=9`, "RateLimit-Policy", `"api";q=40;w=60`)},
		{"x-headers", 1, 1, usualHeader("X-RateLimit-Limit", "5000", "X-RateLimit-Remaining", "4321", "X-RateLimit-Reset", "1798909290")},
	} {
		response := &http.Response{StatusCode: http.StatusOK, Header: c.header, Body: http.NoBody}
		base := roundTripFunc(func(*http.Request) (*http.Response, error) { return response, nil })
		requests := make([]*http.Request, c.hosts)
		for i := range requests {
			requests[i] = &http.Request{URL: &url.URL{Host: fmt.Sprintf("host%d.invalid", i)}}
		}
		run := func(contender string, transport http.RoundTripper) {
			b.Run(c.name+"/"+contender, func(b *testing.B) {
				send := func(i int) bool {
					_, err := transport.RoundTrip(requests[i%c.hosts]) //nolint:bodyclose // there is none
					return err == nil
				}
				drive.Count(b, c.hosts, 1, true, send)
				drive.Calls(b, c.goroutines, true, send)
			})
		}
		run("pace", oursFor(c.hosts, base))
		run("xtime", xtimeFor(c.hosts, base))
	}
}

// BenchmarkTransportOptions shows what each addition costs. The body is closed unread.
func BenchmarkTransportOptions(b *testing.B) {
	header, body := usualHeader(), io.NopCloser(strings.NewReader("{}"))
	base := roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: body}, nil
	})
	limit := pace.Bucket(pace.PerSecond(1), plenty)
	through := func(limiter pace.Pauser, opts ...pacehttp.TransportOption) http.RoundTripper {
		return pacehttp.NewTransport(base, func(*http.Request) pace.Pauser { return limiter }, opts...)
	}
	undecided := pacehttp.PauseFor(func(*http.Response) (time.Duration, bool) { return 0, false })
	for _, c := range []struct {
		name      string
		transport http.RoundTripper
		estimated bool
	}{
		{"none/floor", base, false},
		{"none/pace", through(pace.New(limit)), false},
		{"in-flight/pace", through(pace.New(limit, pace.MaxInFlight(100))), false},
		{"estimate/pace", through(pace.New(limit)), true},
		{"pause-for/pace", through(pace.New(limit), undecided), false},
		{"chain-with-cost/pace", through(pace.Chain(pace.WithCost(pace.New(limit), 2), pace.New(limit))), false},
	} {
		b.Run(c.name, func(b *testing.B) {
			plain := &http.Request{URL: &url.URL{Host: "api.invalid"}}
			drive.Calls(b, 1, true, func(int) bool {
				req := plain
				if c.estimated {
					ctx, estimate := pace.WithEstimate(context.Background(), 3)
					req = plain.WithContext(ctx)
					defer estimate.Settle(ctx, 1) //nolint:errcheck // cannot fail in memory
				}
				resp, err := c.transport.RoundTrip(req)
				return err == nil && resp.Body.Close() == nil
			})
		})
	}
}
