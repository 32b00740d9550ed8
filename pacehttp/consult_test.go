package pacehttp_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/pace/pace/pacehttp"
)

func TestPauseForReplacesOurReadingOnlyIfItDecides(t *testing.T) {
	for _, c := range []struct {
		status      int
		pause, want time.Duration
		decided     bool
	}{
		{429, time.Minute, 8 * time.Second, false},
		{429, time.Minute, time.Minute, true},
		{429, 0, 0, true},
		{429, -time.Minute, 0, true},
		{200, time.Minute, time.Minute, true},
		{200, time.Hour, maxPause, true},
	} {
		decide := pacehttp.PauseFor(func(*http.Response) (time.Duration, bool) { return c.pause, c.decided })
		if got := pauseFor(t, c.status, headerOf("Retry-After: 8"), decide); got != c.want {
			t.Errorf("%+v: paused for %v", c, got)
		}
	}
}

func TestTheCallerGetsTheWholeBodyWhateverPauseForDoesWithIt(t *testing.T) {
	broken := errors.New("connection lost")
	for name, use := range map[string]func(*http.Response){
		"nothing":    func(*http.Response) {},
		"some":       func(r *http.Response) { _, _ = io.CopyN(io.Discard, r.Body, 3) },
		"all, twice": func(r *http.Response) { _, _ = io.ReadAll(r.Body); _, _ = io.ReadAll(r.Body) },
		"close":      func(r *http.Response) { r.Body.Close() },
		"replace":    func(r *http.Response) { _, _ = io.ReadAll(r.Body); r.Body = http.NoBody },
	} {
		for _, text := range []string{"", "slow down", strings.Repeat("0123456789", 300_000)} {
			for _, end := range []error{nil, broken} {
				body := &closeCounter{Reader: strings.NewReader(text)}
				if end != nil {
					body.Reader = io.MultiReader(body.Reader, &failsOnce{end})
				}
				base := roundTripFunc(func(*http.Request) (*http.Response, error) {
					return &http.Response{StatusCode: http.StatusForbidden, Body: body}, nil
				})
				decide := pacehttp.PauseFor(func(r *http.Response) (time.Duration, bool) { use(r); return 0, false })
				resp, err := paced(base, &foreign{}, decide).Get(nowhere)
				if err != nil {
					t.Fatal(err)
				}
				got, err := io.ReadAll(iotest.HalfReader(resp.Body))
				if resp.Body.Close(); string(got) != text || !errors.Is(err, end) || body.closes != 1 {
					t.Errorf("%s: got %d of %d bytes, %d closes and %v", name, len(got), len(text), body.closes, err)
				}
			}
		}
	}
}

type failsOnce struct{ err error }

func (f *failsOnce) Read([]byte) (_ int, err error) {
	err, f.err = f.err, io.EOF
	return 0, err
}

func TestPauseForCannotFillMemory(t *testing.T) {
	base := roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(strings.Repeat("x", 2<<20)))}, nil
	})
	decide := pacehttp.PauseFor(func(r *http.Response) (time.Duration, bool) {
		if n, err := io.Copy(io.Discard, r.Body); n != 1<<20 || err == nil || !strings.Contains(err.Error(), "first MiB") {
			t.Errorf("read %d bytes: %v", n, err)
		}
		return 0, false
	})
	timeOf(t, 1, paced(base, &foreign{}, decide), nowhere)
}
