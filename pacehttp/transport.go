package pacehttp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
	"github.com/pace/pace/internal/core/bridge"
)

// A Transport is an http.RoundTripper that waits for a permit before each
// request. The wait counts against http.Client's Timeout, and a request that
// cannot be sent in time fails at once with a [*pace.RefusedError].
//
// Every response is handed back, and nothing is retried. Under [pace.WithEstimate]
// a request costs the estimate. Under [pace.MaxInFlight] it holds its place until it
// fails, its response's body is read to the end or closed, or its context ends. An
// upgraded connection holds it until that connection ends.
//
// # Pauses
//
// When a response is 429, is 503, 403 or 529 with Retry-After, or has headers that
// say nothing remains, the Transport pauses the limiter, and so everyone who shares
// it, for as long as the server asks up to [MaxPause]. That delays the response by
// a second at most. A key of a [pace.Adaptive] is instead told whether each request
// was served or refused. These headers are read:
//
//   - Retry-After, in seconds or as a date. Retry-After-Ms and X-Ms-Retry-After-Ms
//     come before it, and a vendor's own, like X-RateLimit-Retry-After, after it.
//   - RateLimit, as `"api";r=0;t=9`, `"api";a=0;w=9` or `limit=40, remaining=0, reset=9`.
//   - X-RateLimit-Remaining, X-App-Limit-24Hour-Remaining and the like, as 0, 0.0,
//     0;w=21600, or a list for several limits.
//   - The twin of such a header with Reset-After, or else Reset, in its name. That is
//     seconds, Unix seconds or milliseconds, 6m0s, 00:06:00 or a date. A name that
//     ends in -Ms, -Millis or -Milliseconds counts those.
//
// Dates are measured against the response's Date. Malformed values are ignored, and
// so are a limit's headers on a response from a cache (one whose Age is above 0).
//
// # Spacing
//
// When a pause ends, all who waited would send at once. So if the server names its
// rate in RateLimit-Policy, and its permits come back one by one, requests keep to
// that rate for as long as they would outrun it. That holds within one Transport,
// for up to 4,096 pairs of host and limiter, if the limiter can be compared with ==
// and is not adaptive.
//
// A Transport is safe for concurrent use. Make one with [NewTransport].
type Transport struct {
	demand
	base     http.RoundTripper
	choose   func(*http.Request) pace.Pauser
	maxPause time.Duration
	pauseFor func(*http.Response) (time.Duration, bool)
	spacing  spacing
	epoch    time.Time // time.Since reads one clock, and time.Now two
	self     bridge.Adapter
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
	t := &Transport{demand: demand{maxWait: pace.Forever}, base: base, choose: choose, maxPause: adapter.DefaultMaxPause, epoch: time.Now()}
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
	var permits int
	estimate := adapter.EstimateIn(req.Context())
	if estimate == nil {
		permits = t.costOf(req)
	} else {
		permits = estimate.Begin()
		defer estimate.End()
	}
	via := route{limiter, req.URL.Host}
	var gate pace.Acquirer = limiter
	spaced := t.spacing.find(via)
	if spaced != nil {
		gate = behind{spaced, limiter}
	}
	var grant pace.Grant
	if err := t.acquire(req.Context(), gate, permits, &grant); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, unsentError{err}
	}
	if estimate == nil && !adapter.InFlight(&grant) {
		return t.send(req, via, spaced, &grant)
	}

	kept := new(grant) // only now, as it outlives the call
	if estimate != nil {
		defer estimate.Keep(&t.self, kept)
	}
	return holdPlace(req, kept, func() (*http.Response, error) { return t.send(req, via, spaced, kept) })
}

// send makes a request that has its grant, and heeds the response.
func (t *Transport) send(req *http.Request, via route, spaced *spacer, grant *pace.Grant) (*http.Response, error) {
	sent := time.Since(t.epoch)
	resp, err := t.base.RoundTrip(req)
	if err != nil || resp == nil {
		return resp, err
	}
	var asked advice
	if t.pauseFor == nil || !asked.consult(t.pauseFor, resp) {
		asked.read(resp)
	}
	if asked.overlaps {
		asked.pause = max(asked.pause-(time.Since(t.epoch)-sent), 0)
	}
	asked.pause = min(asked.pause, t.maxPause)
	if adapter.Learns(grant) {
		teach(req.Context(), via.limiter, grant, resp.StatusCode, &asked)
		return resp, nil
	}
	if spaced != nil {
		t.spacing.review(spaced, resp.Header)
	}
	if asked.stop || spaced != nil && grant.Waited > 0 {
		t.spacing.prolong(via, &asked, t.maxPause)
		adapter.Pause(req.Context(), via.limiter, asked.pause)
	}
	return resp, nil
}

// teach reports a response to a limiter that learns, and adds no guess of ours.
func teach(ctx context.Context, limiter pace.Pauser, grant *pace.Grant, status int, asked *advice) {
	var stated time.Duration
	if asked.timed {
		stated = asked.pause
	}
	if asked.refused {
		grant.Throttled(stated)
		return
	}
	if wasServed(status) {
		grant.Accepted()
	}
	// No report can say that the last permit has gone. But a reset in whole seconds
	// may be all rounding, and a learner would take that pause for a lower limit.
	if asked.exact || stated > time.Second {
		adapter.Pause(ctx, limiter, stated)
	}
}

// wasServed is true of a status that shows a request to have passed the server's
// limit, as even a 404 has. A ban or a failure shows nothing of the limit.
func wasServed(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	}
	return status < http.StatusInternalServerError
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
