package pacehttp

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// An Option changes a [Middleware].
type Option interface{ applyToGuard(*guard) }

// A TransportOption changes a [Transport].
type TransportOption interface{ applyToTransport(*Transport) }

// A SharedOption changes either.
type SharedOption interface {
	Option
	TransportOption
}

type (
	guardOption     func(*guard)
	transportOption func(*Transport)
	demandOption    func(*demand)
)

func (o guardOption) applyToGuard(g *guard)             { o(g) }
func (o transportOption) applyToTransport(t *Transport) { o(t) }
func (o demandOption) applyToGuard(g *guard)            { o(&g.demand) }
func (o demandOption) applyToTransport(t *Transport)    { o(&t.demand) }

// Cost sets how many permits a request takes; the default is 1. A request whose
// cost is negative, as an unknown ContentLength is, fails. In a Transport,
// [pace.WithEstimate] takes its place.
func Cost(permits func(*http.Request) int) SharedOption {
	return demandOption(func(d *demand) { d.cost = permits })
}

// MaxWait sets how long a request may wait for its permits; one that needs
// longer is refused at once. By default a Middleware lets no request wait, and a
// Transport waits as long as the request's context allows.
func MaxWait(d time.Duration) SharedOption {
	return demandOption(func(to *demand) { to.maxWait = d })
}

// OnRefused replaces the problem+json answer to each request that is turned
// away, whatever the reason. status is what [Middleware] would have sent and err
// is why. Retry-After, Cache-Control and the rate-limit headers are already set.
func OnRefused(answer func(w http.ResponseWriter, r *http.Request, status int, err error)) Option {
	return guardOption(func(g *guard) { g.onRefused = answer })
}

// DryRun lets every request through at once and sets no headers. It calls
// report with the error of each request that could not have passed without
// waiting. It panics if report is nil.
func DryRun(report func(r *http.Request, err error)) Option {
	if report == nil {
		panic(errors.New("pacehttp: DryRun needs a function to report to"))
	}
	return guardOption(func(g *guard) { g.dryRun = report })
}

// PassGrant lets the handler find its request's grant with [pace.GrantFrom], to
// settle a cost that is known only afterwards. The handler then gets a copy of the
// Request, so outer handlers do not see the Pattern that an inner ServeMux sets.
func PassGrant() Option {
	return guardOption(func(g *guard) { g.passGrant = true })
}

// Forms is a set of ways to describe a limit in response headers.
//
// RateLimit-Policy has no fractions and no burst. So 2.5/s is sent as q=5;w=2, what
// remains of a Bucket may exceed its q, and a calendar month counts as 30 days. An
// unlimited limiter is not described at all.
//
// When the caller must wait, RateLimit also gives that wait in milliseconds, as
// pace-ms. Without it an obedient client of "100/s burst 10" would get ten
// requests a second.
type Forms uint8

const (
	// Draft10 is RateLimit with r and t, as in the IETF's drafts 8 to 11, and
	// RateLimit-Policy.
	Draft10 Forms = 1 << iota
	// Draft12 is RateLimit with a and w, as in draft 12, and RateLimit-Policy.
	Draft12
	// XRateLimit is X-RateLimit-Limit, -Remaining and -Reset, a Unix time.
	XRateLimit

	drafts = Draft10 | Draft12
)

// Headers sets the forms in which responses describe the limit. The default is
// Draft10|Draft12, which share one field. With 0, only Retry-After is sent. It
// panics on any other bit.
func Headers(forms Forms) Option {
	if forms&^(drafts|XRateLimit) != 0 {
		panic(fmt.Errorf("pacehttp: Headers needs Draft10, Draft12, XRateLimit or 0, not %d", forms))
	}
	return guardOption(func(g *guard) { g.forms = forms })
}

// PolicyName sets the name by which headers and refusals call the limit. The
// default is "default". It panics unless name is printable ASCII, which is all
// that the headers can hold.
func PolicyName(name string) Option {
	if name == "" || strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c > '~' }) {
		panic(fmt.Errorf("pacehttp: PolicyName must be one or more printable ASCII characters, not %q", name))
	}
	return guardOption(func(g *guard) { g.quotedName = strconv.Quote(name) })
}

// MaxPause bounds the pause that one response can impose. The default is 5
// minutes, and 0 never pauses. It panics if d is negative.
func MaxPause(d time.Duration) TransportOption {
	if d < 0 {
		panic(fmt.Errorf("pacehttp: MaxPause must be 0 or more, not %v", d))
	}
	return transportOption(func(t *Transport) { t.maxPause = d })
}

// PauseFor shows each response to decide, for a server whose way to say "slow down"
// the Transport does not know. If decide returns true, its pause replaces the
// Transport's own reading, up to [MaxPause]; 0 is none. It may read the first MiB of
// the body, and the caller still gets all of it. It panics if decide is nil.
func PauseFor(decide func(*http.Response) (pause time.Duration, decided bool)) TransportOption {
	if decide == nil {
		panic(errors.New("pacehttp: PauseFor needs a function that decides"))
	}
	return transportOption(func(t *Transport) { t.pauseFor = decide })
}
