package pacehttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })

func limitOf(text string) pace.Limit {
	limit, err := pace.ParseLimit(text)
	if err != nil {
		panic(err)
	}
	return limit
}

func limiterOf(text string) *pace.Limiter { return pace.New(limitOf(text)) }

func guarded(next http.Handler, limiter pace.Acquirer, opts ...pacehttp.Option) http.Handler {
	return pacehttp.Middleware(func(*http.Request) pace.Acquirer { return limiter }, opts...)(next)
}

func paced(base http.RoundTripper, limiter pace.Pauser, opts ...pacehttp.TransportOption) *http.Client {
	return &http.Client{Transport: pacehttp.NewTransport(base, func(*http.Request) pace.Pauser { return limiter }, opts...)}
}

func costing(permits int) pacehttp.SharedOption {
	return pacehttp.Cost(func(*http.Request) int { return permits })
}

// call serves one request in memory, which works inside a synctest bubble.
func call(ctx context.Context, handler http.Handler) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return w
}

// expect checks the status, and headers given as "Name: value". An empty value
// means that the header is absent.
func expect(t *testing.T, w *httptest.ResponseRecorder, status int, headers ...string) {
	t.Helper()
	if w.Code != status {
		t.Errorf("status %d, want %d", w.Code, status)
	}
	for _, line := range headers {
		name, want, _ := strings.Cut(line, ":")
		if got := strings.Join(w.Header().Values(name), " | "); got != strings.TrimSpace(want) {
			t.Errorf("%s is %q, want %q", name, got, strings.TrimSpace(want))
		}
	}
}

func headerOf(lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, strings.TrimSpace(value))
	}
	return header
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// inMemory reaches handler with no socket, taking latency each way.
func inMemory(handler http.Handler, latency time.Duration) http.RoundTripper {
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		time.Sleep(latency)
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		time.Sleep(latency)
		return w.Result(), nil
	})
}

func answering(status int, header http.Header) http.RoundTripper {
	return roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: header, Body: http.NoBody}, nil
	})
}

// nowhere is the URL of requests that stay in memory.
const nowhere = "http://api.invalid/"

func get(ctx context.Context, client *http.Client, url string) (status int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

// foreign is a limiter from another package, with one answer for every call.
type foreign struct {
	grant    pace.Grant
	err      error
	pauseErr error
	paused   time.Duration
}

func (f *foreign) AcquireWithin(context.Context, int, time.Duration) (pace.Grant, error) {
	return f.grant, f.err
}

func (f *foreign) Pause(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f.paused = d
	return f.pauseErr
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}
