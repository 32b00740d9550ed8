package pacehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

func withPlaces(text string, places int) *pace.Limiter {
	return pace.New(limitOf(text), pace.MaxInFlight(places))
}

func wantInFlight(t *testing.T, when string, limiter *pace.Limiter, want int) {
	t.Helper()
	if got := limiter.Status().InFlight; got != want {
		t.Errorf("%s: %d in flight, want %d", when, got, want)
	}
}

func ignoringPanic(f func()) {
	defer func() { _ = recover() }()
	f()
}

func TestAHandlerHoldsItsPlaceUntilItReturnsOrPanics(t *testing.T) {
	for name, opts := range map[string][]pacehttp.Option{
		"plain": nil, "PassGrant": {pacehttp.PassGrant()}, "DryRun": {pacehttp.DryRun(func(*http.Request, error) {})},
	} {
		for _, end := range []func(){func() {}, func() { panic(http.ErrAbortHandler) }} {
			limiter := withPlaces("10/h", 2)
			h := guarded(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				wantInFlight(t, name+", in the handler", limiter, 1)
				end()
			}), limiter, opts...)
			ignoringPanic(func() { call(t.Context(), h) })
			if now := limiter.Status(); now.InFlight != 0 || now.Remaining != 9 {
				t.Errorf("%s: afterwards %+v", name, now)
			}
		}
	}
}

func TestARefusalForWantOfAPlaceInvitesAQuickRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })
		h := guarded(slow, withPlaces("10/h", 1), pacehttp.Headers(pacehttp.Draft10))
		// Taking the last place must not tell a client to wait for the hour.
		go func() { expect(t, call(t.Context(), h), 200, `RateLimit: "default";r=9;t=3600`) }()
		synctest.Wait()
		w := call(t.Context(), h)
		expect(t, w, 429, "Retry-After: 1", `RateLimit: "default";r=0;t=1;pace-ms=100`, "RateLimit-Policy:")
		if got := pauseFor(t, w.Code, w.Header()); got != 100*time.Millisecond {
			t.Errorf("%v pauses a client for %v", w.Header(), got)
		}

		// Nor may the client conclude that it has outrun ten an hour.
		client := paced(inMemory(h, 0), limiterOf("unlimited"), pacehttp.MaxPause(time.Hour))
		timeOf(t, 1, client, nowhere)
		time.Sleep(2 * time.Second)
		if got := timeOf(t, 3, client, nowhere); got != 3*time.Second {
			t.Errorf("three requests took %v", got)
		}
	})
}

func TestAHandlerSettlesThePassedGrant(t *testing.T) {
	limiter, found := withPlaces("100/h", 2), 0
	settle := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if grant, ok := pace.GrantFrom(r.Context()); ok {
			found++
			_ = grant.Settle(r.Context(), 3)
		}
	})
	other, _ := limiter.Acquire(t.Context(), 0)
	defer other.Done()
	pass := pacehttp.PassGrant()
	call(t.Context(), guarded(settle, limiter, costing(50), pass))
	call(t.Context(), guarded(settle, limiter, costing(7)))
	call(t.Context(), guarded(settle, nil, pass))
	call(t.Context(), guarded(settle, limiter, costing(99), pass, pacehttp.DryRun(func(*http.Request, error) {})))
	if now := limiter.Status(); found != 1 || now.Remaining != 90 || now.InFlight != 1 {
		t.Errorf("%d handlers found a grant; %+v", found, now)
	}
}

func TestPassGrantLeavesNoUploadOnDisk(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir) // for Windows
	files := func() int { found, _ := os.ReadDir(dir); return len(found) }
	before := files()
	upload := "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ncontent\r\n--b--\r\n"
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(upload))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	guarded(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if err := r.ParseMultipartForm(0); err != nil || files() != before+1 {
			t.Errorf("%d new files: %v", files()-before, err)
		}
	}), limiterOf("unlimited"), pacehttp.PassGrant()).ServeHTTP(httptest.NewRecorder(), r)
	if files() != before {
		t.Error("the upload is still there")
	}
}

func withBody(body io.Reader) http.RoundTripper {
	return roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	})
}

func TestAResponseHoldsItsPlaceUntilItsBodyEnds(t *testing.T) {
	read := func(body io.ReadCloser, _ context.CancelFunc) { _, _ = io.ReadAll(body) }
	for name, c := range map[string]struct {
		rest io.Reader
		end  func(io.ReadCloser, context.CancelFunc)
	}{
		"read":      {strings.NewReader("c"), read},
		"broken":    {iotest.ErrReader(io.ErrUnexpectedEOF), read},
		"closed":    {http.NoBody, func(body io.ReadCloser, _ context.CancelFunc) { body.Close() }},
		"cancelled": {http.NoBody, func(_ io.ReadCloser, cancel context.CancelFunc) { cancel() }},
	} {
		synctest.Test(t, func(t *testing.T) {
			limiter := withPlaces("10/h", 2)
			_, _ = limiter.Acquire(t.Context(), 1) // shows a place that is freed twice
			ctx, cancel := context.WithCancel(t.Context())
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, nowhere, nil)
			resp, err := paced(withBody(io.MultiReader(strings.NewReader("ab"), c.rest)), limiter, pacehttp.MaxPause(0)).Do(req)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = resp.Body.Read(make([]byte, 1))
			wantInFlight(t, "before it is "+name, limiter, 2)
			c.end(resp.Body, cancel)
			synctest.Wait()
			wantInFlight(t, "once it is "+name, limiter, 1)
			cancel()
			resp.Body.Close()
			synctest.Wait()
			wantInFlight(t, "after every end", limiter, 1)
		})
	}
}

// lasting is a context that never ends, and counts who watches it.
type lasting struct {
	context.Context
	done     chan struct{}
	watchers int
}

func (l *lasting) Done() <-chan struct{} { return l.done }

func (l *lasting) AfterFunc(func()) (stop func() bool) {
	l.watchers++
	return sync.OnceValue(func() bool { l.watchers--; return true })
}

func TestALongLivedContextKeepsNothingOfAClosedBody(t *testing.T) {
	ctx := &lasting{Context: context.Background(), done: make(chan struct{})}
	if _, err := get(ctx, paced(withBody(strings.NewReader("x")), withPlaces("10/h", 1)), nowhere); err != nil || ctx.watchers != 0 {
		t.Errorf("%d watchers: %v", ctx.watchers, err)
	}
}

func TestARequestWithNoResponseFreesItsPlace(t *testing.T) {
	panics := pacehttp.PauseFor(func(*http.Response) (time.Duration, bool) { panic("in PauseFor") })
	for name, base := range map[string]roundTripFunc{
		"error":               func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF },
		"panic":               func(*http.Request) (*http.Response, error) { panic("in the base") },
		"nothing":             func(*http.Request) (*http.Response, error) { return nil, nil },
		"a panic in PauseFor": withBody(strings.NewReader("x")).RoundTrip,
	} {
		limiter := withPlaces("10/h", 1)
		ignoringPanic(func() { _, _ = get(t.Context(), paced(base, limiter, panics), nowhere) })
		if now := limiter.Status(); now.InFlight != 0 || now.Remaining != 9 {
			t.Errorf("after %s: %+v", name, now)
		}
	}
}

func TestAResponseWithNoBodyNeedsNoClosing(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.Method {
			case http.MethodHead:
				w.Header().Set("Content-Length", "5")
			case http.MethodDelete:
				w.WriteHeader(http.StatusNoContent)
			}
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		t.Cleanup(server.Close)
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodDelete} {
			limiter := withPlaces("10/h", 1)
			req, _ := http.NewRequestWithContext(t.Context(), method, server.URL, nil)
			resp, err := paced(server.Client().Transport, limiter).Do(req)
			if err != nil {
				t.Fatal(err)
			}
			wantInFlight(t, method+" over "+resp.Proto, limiter, 0)
			resp.Body.Close()
		}
	}
}

func TestARedirectNeedsOnlyOnePlace(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/new", http.StatusFound))
	mux.Handle("/new", hello)
	server, limiter := serve(t, mux), withPlaces("10/h", 1)
	status, err := get(t.Context(), paced(server.Client().Transport, limiter, pacehttp.MaxWait(0)), server.URL+"/old")
	if now := limiter.Status(); status != http.StatusOK || now.InFlight != 0 || now.Remaining != 8 {
		t.Errorf("%d, %v, %+v", status, err, now)
	}
}

func TestAnUpgradedConnectionHoldsItsPlaceAndCanBeWritten(t *testing.T) {
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, buffered)
	}))
	limiter := withPlaces("10/h", 1)
	ctx, cancel := context.WithCancel(t.Context())
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	req.Header = headerOf("Connection: Upgrade", "Upgrade: echo")
	readsAll := pacehttp.PauseFor(func(r *http.Response) (time.Duration, bool) { _, _ = io.ReadAll(r.Body); return 0, false })
	resp, err := paced(server.Client().Transport, limiter, readsAll).Do(req)
	cancel() // as WebSocket libraries do after the handshake
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	conn := resp.Body.(interface {
		io.ReadWriteCloser
		CloseWrite() error
	})
	echo := make([]byte, 2)
	_, writeErr := io.WriteString(conn, "hi")
	_, readErr := io.ReadFull(conn, echo)
	if err := errors.Join(writeErr, readErr, conn.CloseWrite()); err != nil || string(echo) != "hi" {
		t.Fatalf("%q, %v", echo, err)
	}
	wantInFlight(t, "while it is open", limiter, 1)
	conn.Close()
	wantInFlight(t, "once it is closed", limiter, 0)
}

func TestWithoutAPlaceTheResponseIsUntouched(t *testing.T) {
	estimated, _ := pace.WithEstimate(t.Context(), 1)
	for _, ctx := range []context.Context{t.Context(), estimated} {
		body := &closeCounter{Reader: strings.NewReader("x")}
		sent := &http.Response{StatusCode: http.StatusOK, Body: body}
		base := roundTripFunc(func(*http.Request) (*http.Response, error) { return sent, nil })
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, nowhere, nil)
		got, err := paced(base, pace.Chain(limiterOf("10/h"))).Transport.RoundTrip(req)
		if err != nil || got != sent || got.Body != body {
			t.Fatalf("%+v, %v", got, err)
		}
		got.Body.Close()
	}
}

func TestACrowdThatWaitsCancelsAndSettlesLeavesNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const places = 7
		var open, served atomic.Int64
		base := roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if open.Add(1) > places {
				t.Error("too many requests at once")
			}
			defer open.Add(-1)
			time.Sleep(30 * time.Millisecond)
			served.Add(1)
			return withBody(strings.NewReader("answer")).RoundTrip(r)
		})
		input, output := withPlaces("1000000/h", places), limiterOf("2000/s burst 100")
		client := paced(base, pace.Chain(pace.WithCost(input, 10), output))
		var callers sync.WaitGroup
		for i := range 600 {
			callers.Go(func() {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				time.AfterFunc(time.Duration(i*i%4000)*time.Millisecond, cancel)
				ctx, estimate := pace.WithEstimate(ctx, 40)
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, nowhere, nil)
				resp, err := client.Do(req)
				switch {
				case err != nil:
				case i%3 == 0:
					resp.Body.Close()
				case i%3 == 1:
					_ = estimate.Settle(ctx, i%60)
				}
			})
		}
		callers.Wait()
		synctest.Wait()
		if now := input.Status(); served.Load() < 100 || now != (pace.Status{Remaining: 1_000_000 - 10*int(served.Load())}) {
			t.Errorf("%d served, and then %+v", served.Load(), now)
		}
	})
}
