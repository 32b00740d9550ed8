package pacehttp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/pace/pace"
)

const (
	defaultMaxPause = 5 * time.Minute
	// pauseTimeout bounds how long a shared limiter can hold up a response.
	pauseTimeout = time.Second
)

// A Transport is an http.RoundTripper that waits for a permit before each
// request. The wait counts against http.Client's Timeout, and a request that
// cannot be sent in time fails at once with a [*pace.RefusedError].
//
// When a response is 429, is 503 with Retry-After, or has headers that say
// nothing remains, the Transport pauses the limiter, and so everyone who shares
// it, for as long as the server asks up to [MaxPause]. If the server names its
// rate in RateLimit-Policy, requests then keep to that rate for as long as they
// would outrun it. Every response is handed back; nothing is retried.
//
// A Transport is safe for concurrent use. Make one with [NewTransport].
type Transport struct {
	demand
	base     http.RoundTripper
	choose   func(*http.Request) pace.Pauser
	maxPause time.Duration
	spacing  spacing
	epoch    time.Time // time.Since reads one clock, and time.Now two
}

// NewTransport returns a Transport that paces each request by the limiter that
// choose returns for it; nil exempts the request. A nil base means
// http.DefaultTransport. It panics if choose is nil.
func NewTransport(base http.RoundTripper, choose func(*http.Request) pace.Pauser, opts ...TransportOption) *Transport {
	if choose == nil {
		panic(errors.New("pacehttp: NewTransport needs a function that chooses the limiter"))
	}
	if base == nil {
		base = http.DefaultTransport
	}
	t := &Transport{demand: demand{maxWait: forever}, base: base, choose: choose, maxPause: defaultMaxPause, epoch: time.Now()}
	for _, opt := range opts {
		opt.applyToTransport(t)
	}
	return t
}

// RoundTrip waits for req's permits and sends it. They stay spent if sending
// fails, since the server may have counted the request.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	limiter := t.choose(req)
	if limiter == nil {
		return t.base.RoundTrip(req)
	}
	via := route{limiter, req.URL.Host}
	var gate pace.Acquirer = limiter
	spaced := t.spacing.find(via)
	if spaced != nil {
		gate = pace.Chain(spaced, limiter)
	}
	var grant pace.Grant
	if err := t.acquire(req, gate, &grant); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, unsentError{err}
	}
	sent := time.Since(t.epoch)
	resp, err := t.base.RoundTrip(req)
	if err != nil || resp == nil || t.maxPause == 0 {
		return resp, err
	}
	if spaced != nil {
		t.spacing.review(via, spaced, resp.Header)
	}
	if asked := adviceOf(resp); asked.stop || spaced != nil && grant.Waited > 0 {
		if asked.overlaps {
			asked.pause = max(asked.pause-(time.Since(t.epoch)-sent), 0)
		}
		t.heed(req.Context(), via, &asked)
	}
	return resp, nil
}

// heed caps the advice and holds the route back by it.
func (t *Transport) heed(ctx context.Context, r route, a *advice) {
	if a.policy.window > 0 && a.policy.interval() > t.maxPause {
		a.policy = policy{}
	}
	a.pause = min(a.pause, t.maxPause)
	t.spacing.prolong(r, a)
	if a.pause == 0 {
		return
	}
	// The others are owed the pause even if this caller has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
	defer cancel()
	_ = r.limiter.Pause(ctx, a.pause) // RoundTrip may not fail once it has a response
}

// CloseIdleConnections passes the call of http.Client's method on to the base.
func (t *Transport) CloseIdleConnections() {
	if base, ok := t.base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

// unsentError is why a request got no permit.
type unsentError struct{ cause error }

func (e unsentError) Error() string { return "pacehttp: request not sent: " + e.cause.Error() }

func (e unsentError) Unwrap() error { return e.cause }

// Timeout is for url.Error, whose own Timeout does not unwrap.
func (e unsentError) Timeout() bool { return errors.Is(e.cause, context.DeadlineExceeded) }
