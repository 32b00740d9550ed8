package pacehttp

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/adapter"
	"github.com/pace/pace/internal/core/queue"
)

// Middleware returns a wrapper that serves a request only if the limiter that
// choose returns for it grants a permit. A nil limiter exempts the request.
// Any other request gets an application/problem+json body and one of these:
//
//	429  not yet; Retry-After says when, or is 1 if only a place is lacking
//	413  never: it costs more than the limit can ever grant
//	503  the limiter failed, or the request's context ended
//	500  its Cost is negative
//
// Under [pace.MaxInFlight] a request holds its place until its handler returns or panics.
//
// Responses describe the limit in the IETF's RateLimit and RateLimit-Policy
// fields. Under several middlewares they describe the one with the least left,
// and a permit from an outer one stays spent if an inner one refuses; to have it
// refunded, choose a [pace.Chain] in one middleware. It panics if choose is nil.
func Middleware(choose func(*http.Request) pace.Acquirer, opts ...Option) func(http.Handler) http.Handler {
	if choose == nil {
		panic(errors.New("pacehttp: Middleware needs a function that chooses the limiter"))
	}
	g := &guard{announcer: announcer{forms: drafts, quotedName: `"default"`}}
	for _, opt := range opts {
		opt.applyToGuard(g)
	}
	if g.dryRun != nil {
		g.maxWait = 0
	}
	g.quotaProblem = fmt.Appendf(nil, quotaProblem, g.quotedName)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if limiter := choose(r); limiter == nil {
				next.ServeHTTP(w, r)
			} else {
				g.serve(w, r, limiter, next)
			}
		})
	}
}

type guard struct {
	demand
	announcer
	onRefused    func(http.ResponseWriter, *http.Request, int, error)
	dryRun       func(*http.Request, error)
	passGrant    bool
	quotaProblem []byte
}

func (g *guard) serve(w http.ResponseWriter, r *http.Request, limiter pace.Acquirer, next http.Handler) {
	grant := &pace.Grant{}
	if err := g.acquire(r.Context(), limiter, g.costOf(r), grant); err != nil {
		if g.dryRun == nil {
			g.turnAway(w, r, err)
			return
		}
		if r.Context().Err() == nil { // a caller who has gone says nothing about the limit
			g.dryRun(r, err)
		}
		next.ServeHTTP(w, r)
		return
	}
	if g.passGrant {
		ctx, passed := adapter.Pass(r.Context(), grant)
		r, grant = r.WithContext(ctx), passed
		if r.MultipartForm == nil {
			defer removeUploads(r)
		}
	}
	defer grant.Done()
	if g.dryRun == nil {
		g.announce(w.Header(), &standing{remaining: int64(grant.Remaining), wait: grant.Refill, rate: grant.Rate})
	}
	next.ServeHTTP(w, r)
}

// removeUploads does for a copy of a Request what the server does only for the original.
func removeUploads(r *http.Request) {
	if r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll()
	}
}

// The bodies, as RFC 9457 has them. They hold nothing of the limiter's error,
// which may name an internal host.
const (
	quotaProblem = `{"type":"https://iana.org/assignments/http-problem-types#quota-exceeded",` +
		`"title":"Too Many Requests","status":429,"violated-policies":[%s]}` + "\n"
	otherProblem = `{"title":%q,"status":%d,"detail":%q}` + "\n"
)

// turnAway answers even a request whose context has ended. The client may still
// be there, as in a shutdown, and silence would reach it as 200.
func (g *guard) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	header := w.Header()
	if len(header) > 0 {
		forgetContent(header)
	}
	status, body := http.StatusTooManyRequests, g.quotaProblem
	values := []string{"application/problem+json", "no-store", ""} // one allocation for all
	if s, refused := refusedStanding(err); refused {
		values[2] = strconv.FormatInt(max(roundUp(g.announce(header, &s), time.Second), 1), 10)
		header[retryAfterField] = values[2:]
	} else {
		var detail string
		status, detail = explain(r, err)
		body = fmt.Appendf(nil, otherProblem, http.StatusText(status), status, detail)
	}
	header["Cache-Control"] = values[1:2:2] // last, as announce is quickest with no header yet
	if g.onRefused != nil {
		g.onRefused(w, r, status, err)
		return
	}
	header["Content-Type"] = values[:1:1]
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if nobody is left to tell
}

// forgetContent drops what an outer handler has said of the content that it expected.
// A CDN obeys its own fields before Cache-Control, and would give a refusal to all.
func forgetContent(header http.Header) {
	for name := range header {
		switch name {
		case "Content-Length", "Expires", "Surrogate-Control", "X-Accel-Expires":
			delete(header, name)
		default:
			if strings.HasSuffix(name, "-Cache-Control") { // RFC 9213
				delete(header, name)
			}
		}
	}
}

func refusedStanding(err error) (_ standing, refused bool) {
	refusal, ok := errors.AsType[*pace.RefusedError](err)
	switch {
	case !ok:
		return standing{refused: true}, errors.Is(err, pace.ErrRefused)
	case refusal.RetryAfter <= time.Duration(queue.PlaceRetry) && errors.Is(refusal.Cause, queue.ErrNoPlace):
		// The rate is not why, so a client must not be led to slow down to it.
		return standing{wait: refusal.RetryAfter, refused: true}, true
	}
	return standing{int64(refusal.Remaining), refusal.RetryAfter, refusal.Rate, true}, true
}

// explain returns the answer to an error that is not a refusal.
func explain(r *http.Request, err error) (status int, detail string) {
	switch {
	case errors.Is(err, pace.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, "The request costs more than the rate limit can ever grant."
	case errors.Is(err, errNegativeCost):
		return http.StatusInternalServerError, "The request's cost under the rate limit is negative."
	case r.Context().Err() != nil:
		return http.StatusServiceUnavailable, "The request was cancelled or timed out before its turn."
	}
	return http.StatusServiceUnavailable, "The rate limiter is unavailable."
}
