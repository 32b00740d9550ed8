package pacehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

// timeOf returns how long some requests take, one after another.
func timeOf(t *testing.T, requests int, client *http.Client, url string) time.Duration {
	t.Helper()
	start := time.Now()
	for range requests {
		if _, err := get(t.Context(), client, url); err != nil {
			t.Fatal(err)
		}
	}
	return time.Since(start)
}

func TestRequestsWaitForTheirCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := answering(200, nil)
		one := timeOf(t, 5, paced(base, limiterOf("2/s smooth")), nowhere)
		three := timeOf(t, 5, paced(base, limiterOf("2/s smooth"), costing(3)), nowhere)
		exempt := timeOf(t, 5, paced(answering(429, nil), nil), nowhere)
		if one != 2*time.Second || three != 6*time.Second || exempt != 0 {
			t.Errorf("took %v, %v and %v", one, three, exempt)
		}
	})
}

func TestARefusalIsHandedBackAndPausesAllWhoShareTheLimiter(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "200")
		http.Error(w, "slow down", http.StatusTooManyRequests)
	}))
	limiter := limiterOf("unlimited")
	client := paced(nil, limiter)
	defer client.CloseIdleConnections()
	resp, err := client.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusTooManyRequests || string(body) != "slow down\n" {
		t.Errorf("got %d, %q", resp.StatusCode, body)
	}

	other := paced(nil, limiter)
	other.Timeout = time.Minute
	_, err = get(t.Context(), other, server.URL)
	refusal, refused := errors.AsType[*pace.RefusedError](err)
	netErr, _ := errors.AsType[net.Error](err)
	if !refused || refusal.RetryAfter < 100*time.Second || !netErr.Timeout() || requests.Load() != 1 {
		t.Errorf("%d requests, then: %v", requests.Load(), err)
	}
}

type closeCounter struct {
	io.Reader
	closes int
}

func (c *closeCounter) Close() error { c.closes++; return nil }

func TestAnUnsentRequestHasItsBodyClosed(t *testing.T) {
	drained, broken := limiterOf("1/h"), errors.New("down")
	drained.TryAcquire(1)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx     context.Context
		limiter pace.Pauser
		option  pacehttp.TransportOption
		want    string
	}{
		{t.Context(), drained, pacehttp.MaxWait(time.Second), pace.ErrRefused.Error()},
		{t.Context(), drained, costing(2), pace.ErrTooLarge.Error()},
		{t.Context(), drained, costing(-1), "Cost must be 0 or more, not -1"},
		{t.Context(), &foreign{err: broken}, costing(1), broken.Error()},
		{gone, drained, costing(1), context.Canceled.Error()},
	} {
		body := &closeCounter{Reader: strings.NewReader("x")}
		req, _ := http.NewRequestWithContext(c.ctx, http.MethodPost, nowhere, body)
		resp, err := paced(answering(200, nil), c.limiter, c.option).Transport.RoundTrip(req) //nolint:bodyclose // there is none
		if resp != nil || err == nil || !strings.Contains(err.Error(), c.want) || body.closes != 1 {
			t.Errorf("want %q: got %v with %d closes", c.want, err, body.closes)
		}
	}
}

func TestAFailedSendKeepsItsErrorAndItsPermit(t *testing.T) {
	limiter := limiterOf("2/h")
	base := roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
	if _, err := get(t.Context(), paced(base, limiter), nowhere); !errors.Is(err, io.ErrUnexpectedEOF) || limiter.Status().Remaining != 1 {
		t.Errorf("%v, with %+v", err, limiter.Status())
	}
}

func TestThePauseOutlivesItsCallerAndCannotLoseTheResponse(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	base := roundTripFunc(func(r *http.Request) (*http.Response, error) {
		cancel()
		return answering(429, nil).RoundTrip(r)
	})
	limiter := &foreign{pauseErr: errors.New("down")}
	if status, err := get(ctx, paced(base, limiter), nowhere); status != http.StatusTooManyRequests || limiter.paused != time.Second {
		t.Errorf("status %d, paused %v: %v", status, limiter.paused, err)
	}
}

type idleCloser struct {
	http.RoundTripper
	closed bool
}

func (c *idleCloser) CloseIdleConnections() { c.closed = true }

func TestCloseIdleConnectionsReachesTheBase(t *testing.T) {
	base := &idleCloser{}
	if paced(base, nil).CloseIdleConnections(); !base.closed {
		t.Error("not closed")
	}
}

// flood sends requests from several goroutines until d has passed.
func flood(t *testing.T, client *http.Client, url string, workers int, d time.Duration) (served, refused int64) {
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(d, cancel)
	var ok, notOK atomic.Int64
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for ctx.Err() == nil {
				switch status, err := get(ctx, client, url); {
				case status == http.StatusOK:
					ok.Add(1)
				case status == http.StatusTooManyRequests:
					notOK.Add(1)
				case ctx.Err() == nil:
					t.Errorf("status %d: %v", status, err)
					return
				}
			}
		})
	}
	all.Wait()
	return ok.Load(), notOK.Load()
}

func TestAClientAtTwiceTheServersRateGetsNearlyAllOfIt(t *testing.T) {
	const permits = 1000 // at the server's rate, in the length of a run
	for _, c := range []struct {
		server, client string
		length         time.Duration
	}{
		{"50/s", "100/s smooth", 20 * time.Second},
		{"50/s", "100/s", 20 * time.Second},
		{"50/s burst 1", "100/s smooth", 20 * time.Second},
		{"50/s burst 5", "100/s burst 10", 20 * time.Second},
		{"50/s burst 50", "100/s smooth", 20 * time.Second},
		{"50/s smooth", "100/s smooth", 20 * time.Second},
		{"2000/s burst 20", "4000/s smooth", time.Second / 2},
		{"10/min burst 3", "20/min burst 20", 100 * time.Minute},
		{"100/min", "200/min smooth", 10 * time.Minute},
	} {
		for _, workers := range []int{1, 16} {
			for _, intervals := range []float64{0, 0.3, 3} { // in a round trip
				if intervals > float64(workers) {
					continue // too few workers to reach the rate
				}
				t.Run(fmt.Sprintf("%s from %s by %d at %v", c.server, c.client, workers, intervals), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						base := inMemory(guarded(hello, limiterOf(c.server)), time.Duration(intervals*float64(c.length/permits)/2))
						served, refused := flood(t, paced(base, limiterOf(c.client)), nowhere, workers, c.length)
						// Each worker may be refused once before the client knows better.
						if served < permits*98/100 || refused > int64(workers)+permits*5/100 {
							t.Errorf("%d served and %d refused", served, refused)
						}
					})
				})
			}
		}
	}
}

// A busy machine lowers what is served, so on the real clock only refusals are bounded.
func TestOurClientIsSeldomRefusedByOurServer(t *testing.T) {
	server := serve(t, guarded(hello, limiterOf("100/s burst 10")))
	served, refused := flood(t, paced(server.Client().Transport, limiterOf("200/s smooth")), server.URL, 4, 1500*time.Millisecond)
	t.Logf("%d served and %d refused", served, refused)
	if served == 0 || refused > 8+served/10 {
		t.Fail()
	}
}

// scripted answers with whatever header is current.
type scripted struct{ header http.Header }

func (s *scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	return answering(http.StatusOK, s.header).RoundTrip(r)
}

func TestSpacingLastsOnlyWhileItIsNeeded(t *testing.T) {
	const policy = "RateLimit-Policy: api;q=10;w=1"
	spent, ample := headerOf("RateLimit: api;r=0;t=1", policy), headerOf("RateLimit: api;r=9;t=1", policy)
	for name, c := range map[string]struct {
		first, then http.Header
		idle        time.Duration
		url         string
		want        time.Duration // for 21 requests once the pause is over
	}{
		"while outrunning":  {spent, ample, time.Second, nowhere, 2 * time.Second},
		"after a rest":      {spent, ample, 3 * time.Second, nowhere, 0},
		"to another host":   {spent, ample, time.Second, "http://other.invalid/", 0},
		"at another rate":   {spent, headerOf("RateLimit: api;r=9", "RateLimit-Policy: api;q=99;w=1"), time.Second, nowhere, 0},
		"with no limit":     {spent, nil, time.Second, nowhere, 0},
		"with plenty again": {spent, headerOf("RateLimit: api;r=50", policy), time.Second, nowhere, 0},
		"after a whole window": {
			headerOf("RateLimit: api;r=0;t=30", "RateLimit-Policy: api;q=600;w=60"),
			headerOf("RateLimit: api;r=9;t=60", "RateLimit-Policy: api;q=600;w=60"), 30 * time.Second, nowhere, 0,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &scripted{c.first}
			client := paced(server, limiterOf("unlimited"))
			timeOf(t, 1, client, nowhere)
			server.header = c.then
			time.Sleep(c.idle)
			if got := timeOf(t, 21, client, c.url); got != c.want {
				t.Errorf("%s: took %v, want %v", name, got, c.want)
			}
		})
	}
}

func TestASpacerAndItsLimiterShareMaxWaitAndARefusalCostsNoTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := limiterOf("unlimited")
		client := paced(answering(200, headerOf("RateLimit: api;r=0;t=10", "RateLimit-Policy: api;q=1;w=10")), limiter, pacehttp.MaxWait(11*time.Second))
		timeOf(t, 1, client, nowhere)
		_ = limiter.Pause(t.Context(), 12*time.Second)
		if _, err := get(t.Context(), client, nowhere); !errors.Is(err, pace.ErrRefused) {
			t.Errorf("after 10 s at the spacer, and with 2 s to go: %v", err)
		}
		if got := timeOf(t, 1, client, nowhere); got != 2*time.Second {
			t.Errorf("the next request took %v", got)
		}
	})
}

func TestALimiterThatCannotBeAMapKeyIsStillPaused(t *testing.T) {
	type tagged struct {
		pace.Pauser
		tags []string
	}
	synctest.Test(t, func(t *testing.T) {
		server := guarded(hello, limiterOf("1/s burst 1"))
		if got := timeOf(t, 3, paced(inMemory(server, 0), tagged{limiterOf("unlimited"), nil}), nowhere); got != 2*time.Second {
			t.Errorf("took %v", got)
		}
	})
}
