package pacehttp_test

import (
	"cmp"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
	"github.com/pace/pace/paceprom"
)

const startRate = 100

func learning() pace.Learned {
	return pace.NewAdaptive(pace.PerSecond(startRate), pace.PerSecond(10*startRate)).For("host")
}

func TestWhatEachResponseTeaches(t *testing.T) {
	const faster, nothing, slower = 1, 0, -1
	deciding := func(pause time.Duration) pacehttp.TransportOption {
		return pacehttp.PauseFor(func(*http.Response) (time.Duration, bool) { return pause, true })
	}
	for name, c := range map[string]struct {
		base   http.RoundTripper
		option pacehttp.TransportOption
		want   int
	}{
		"200":                 {answering(200, nil), nil, faster},
		"404":                 {answering(404, nil), nil, faster},
		"200, never pausing":  {answering(200, nil), pacehttp.MaxPause(0), faster},
		"429":                 {answering(429, nil), nil, slower},
		"429, never pausing":  {answering(429, nil), pacehttp.MaxPause(0), slower},
		"503 with a time":     {answering(503, headerOf("Retry-After: 2")), nil, slower},
		"403 with none left":  {answering(403, headerOf("X-RateLimit-Remaining: 0")), nil, slower},
		"200 that is a limit": {answering(200, nil), deciding(time.Second), slower},
		"429 that is none":    {answering(429, nil), deciding(0), nothing},
		"403":                 {answering(403, nil), nil, nothing},
		"503":                 {answering(503, nil), nil, nothing},
		"no response":         {roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, io.EOF }), nil, nothing},
	} {
		synctest.Test(t, func(t *testing.T) {
			key := learning()
			wrapped := paceprom.WrapPauser(paceprom.New("api"), pace.Chain(withPlaces("unlimited", 1), pace.WithCost(key, 1)))
			client := paced(c.base, wrapped, cmp.Or(c.option, pacehttp.MaxPause(maxPause)))
			for range 300 {
				_, _ = get(t.Context(), client, nowhere)
			}
			if rate := key.Rate(); cmp.Compare(rate.Permits()/rate.Period().Seconds(), startRate) != c.want {
				t.Errorf("%s: the rate is %v", name, rate)
			}
		})
	}
}

func TestALimiterThatLearnsIsHeldOnlyForAsLongAsTheServerSays(t *testing.T) {
	const policy = "RateLimit-Policy: api;q=1;w=4"
	for name, c := range map[string]struct {
		status int
		header http.Header
		want   time.Duration
	}{
		"a bare refusal":        {429, nil, 0},
		"a long Retry-After":    {429, headerOf("Retry-After: 86400"), 10 * time.Second},
		"none left":             {200, headerOf("RateLimit: api;r=0"), 0},
		"none left for a time":  {200, headerOf("RateLimit: api;r=0;t=3"), 3 * time.Second},
		"none left, rounded up": {200, headerOf("X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 1"), 0},
		"none left, exactly":    {200, headerOf("RateLimit: api;r=0;t=1;pace-ms=500"), 500 * time.Millisecond},
		"a stated rate":         {200, headerOf("RateLimit: api;r=0;t=0", policy), 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			status, header := c.status, c.header
			client := paced(roundTripFunc(func(r *http.Request) (*http.Response, error) {
				defer func() { status, header = 200, headerOf("RateLimit: api;r=1", policy) }()
				return answering(status, header).RoundTrip(r)
			}), learning(), pacehttp.MaxPause(10*time.Second))
			if got := timeOf(t, 3, client, nowhere); got < c.want || got > c.want+900*time.Millisecond {
				t.Errorf("after %s, three requests took %v", name, got)
			}
		})
	}
}
