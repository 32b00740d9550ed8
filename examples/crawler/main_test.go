package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// web is every host at once, in memory. Its pages link on without end.
type web struct {
	start   time.Time
	refuses string // the URL that is refused the first time
	mu      sync.Mutex
	visits  map[string][]time.Duration
}

func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.visits[r.URL.Host] = append(w.visits[r.URL.Host], time.Since(w.start))
	page := httptest.NewRecorder()
	if r.URL.String() == w.refuses {
		w.refuses = ""
		page.Header().Set("Retry-After", "30")
		page.WriteHeader(http.StatusTooManyRequests)
	} else {
		fmt.Fprint(page, `<a href="/">home</a> <a href="more/">more</a> <a href="http://elsewhere.invalid/">away</a>`)
	}
	return page.Result(), nil
}

func TestEachHostHasItsOwnRateAndItsOwnPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &web{start: time.Now(), refuses: "http://busy.invalid/more/", visits: map[string][]time.Duration{}}
		client := politeClient(w, pace.Smooth(pace.PerSecond(2)).WithBurst(0))
		var out strings.Builder
		if err := crawlAll(client, []string{"http://calm.invalid", "http://busy.invalid"}, 3, &out); err != nil {
			t.Fatal(err)
		}
		const want = "map[busy.invalid:[0s 500ms 30.5s 31s] calm.invalid:[0s 500ms 1s]]"
		if got := fmt.Sprint(w.visits); got != want || strings.Count(out.String(), "200 ") != 6 {
			t.Errorf("visits %s, want %s; printed:\n%s", got, want, &out)
		}
	})
}

func TestARealSiteIsCrawledOnce(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<a href="#top"></a><A HREF=" old "></A><a href="mailto:x"></a><a href=":"></a>`)
	})
	mux.Handle("/old", http.RedirectHandler("/gone", http.StatusMovedPermanently))
	server := httptest.NewServer(mux)
	defer server.Close()

	var out strings.Builder
	err := crawlAll(politeClient(server.Client().Transport, pace.Unlimited()), []string{server.URL, "no-scheme"}, 10, &out)
	if got := strings.ReplaceAll(out.String(), server.URL, ""); got != "200 /\n301 /old\n404 /gone\n" {
		t.Errorf("printed:\n%s", got)
	}
	if err == nil || !strings.Contains(err.Error(), "no-scheme") {
		t.Errorf("the bad URL gave %v", err)
	}
}
