package pacehttp

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/pace/pace"
)

// Middleware returns a wrapper that serves a request only if the limiter that
// choose returns for it grants a permit. A nil limiter exempts the request.
// Any other request gets a problem+json body and one of these:
//
//	429  not yet; Retry-After says when
//	413  never: it costs more than the limit can ever grant
//	503  the limiter failed, or the request's context ended
//	500  its Cost is negative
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
			if limiter := choose(r); limiter == nil || g.admit(w, r, limiter) {
				next.ServeHTTP(w, r)
			}
		})
	}
}

type guard struct {
	demand
	announcer
	onRefused    func(http.ResponseWriter, *http.Request, int, error)
	dryRun       func(*http.Request, error)
	quotaProblem []byte
}

// admit reports whether r may go on. If not, it has been answered.
func (g *guard) admit(w http.ResponseWriter, r *http.Request, limiter pace.Acquirer) bool {
	var grant pace.Grant
	err := g.acquire(r, limiter, &grant)
	switch {
	case g.dryRun != nil:
		// A caller who has gone says nothing about the limit.
		if err != nil && r.Context().Err() == nil {
			g.dryRun(r, err)
		}
	case err != nil:
		g.turnAway(w, r, err)
		return false
	default:
		g.announce(w.Header(), &standing{remaining: int64(grant.Remaining), wait: grant.Refill, rate: grant.Rate})
	}
	return true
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
	status, body := http.StatusTooManyRequests, g.quotaProblem
	values := []string{"application/problem+json", ""} // one allocation for both
	if s, refused := refusedStanding(err); refused {
		values[1] = strconv.FormatInt(max(roundUp(g.announce(header, &s), time.Second), 1), 10)
		header[retryAfterField] = values[1:]
	} else {
		var detail string
		status, detail = explain(r, err)
		body = fmt.Appendf(nil, otherProblem, http.StatusText(status), status, detail)
	}
	if g.onRefused != nil {
		g.onRefused(w, r, status, err)
		return
	}
	delete(header, "Content-Length")
	header["Content-Type"] = values[:1:1]
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if nobody is left to tell
}

func refusedStanding(err error) (_ standing, refused bool) {
	if refusal, ok := errors.AsType[*pace.RefusedError](err); ok {
		return standing{int64(refusal.Remaining), refusal.RetryAfter, refusal.Rate, true}, true
	}
	return standing{refused: true}, errors.Is(err, pace.ErrRefused)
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
