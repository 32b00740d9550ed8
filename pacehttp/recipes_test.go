package pacehttp_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

// The docs show the functions in this file.

func allowOrigin(origin string, limited http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Expose-Headers", "Retry-After, RateLimit, RateLimit-Policy")
		if r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" {
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
			return
		}
		limited.ServeHTTP(w, r)
	})
}

func TestPreflightsAreFreeAndAScriptCanReadItsRefusal(t *testing.T) {
	const allowed = "Access-Control-Allow-Origin: https://app.example"
	h := allowOrigin("https://app.example", guarded(hello, limiterOf("1/h")))
	for _, status := range []int{200, 429} {
		w, preflight := httptest.NewRecorder(), httptest.NewRequest(http.MethodOptions, "/", nil)
		preflight.Header.Set("Access-Control-Request-Method", http.MethodGet)
		h.ServeHTTP(w, preflight)
		expect(t, w, 200, allowed, "RateLimit:")
		expect(t, call(t.Context(), h), status, allowed, "Access-Control-Expose-Headers: Retry-After, RateLimit, RateLimit-Policy")
	}
}

func readFirst(limited http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
		if err != nil {
			http.Error(w, "the body is too large or was cut short", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		limited.ServeHTTP(w, r)
	})
}

func TestAQueuedPostLeavesWithItsClientIfItsBodyIsReadFirst(t *testing.T) {
	limiter, answered := limiterOf("1/h burst 1"), make(chan int, 1)
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	server := serve(t, readFirst(guarded(echo, limiter, pacehttp.MaxWait(pace.Forever),
		pacehttp.OnRefused(func(_ http.ResponseWriter, _ *http.Request, status int, _ error) { answered <- status }))))
	post := func(ctx context.Context) (echoed []byte) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader("order"))
		if resp, err := server.Client().Do(req); err == nil {
			defer resp.Body.Close()
			echoed, _ = io.ReadAll(resp.Body)
		}
		return echoed
	}
	if got := post(t.Context()); string(got) != "order" {
		t.Fatalf("the handler got %q", got)
	}

	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	go post(ctx)
	for limiter.Status().Waiters == 0 {
		time.Sleep(time.Millisecond)
	}
	leave()
	if status := <-answered; status != http.StatusServiceUnavailable || limiter.Status().Waiters != 0 {
		t.Errorf("status %d, limiter %+v", status, limiter.Status())
	}
}
