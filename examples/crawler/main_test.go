package main

import (
	"fmt"
	"io"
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
	refuses string        // the URL that is refused the first time
	limit   *pace.Limiter // or nil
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
	} else if w.limit != nil && !w.limit.TryAcquire(1) {
		page.WriteHeader(http.StatusTooManyRequests)
	} else {
		fmt.Fprint(page, `<a href="/">home</a> <a href="more/">more</a> <a href="http://elsewhere.invalid/">away</a>`)
	}
	return page.Result(), nil
}

func TestEachHostHasItsOwnRateAndItsOwnPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &web{start: time.Now(), refuses: "http://busy.invalid/more/", visits: map[string][]time.Duration{}}
		client := politeClient(w, pace.PerSecond(1))
		var out strings.Builder
		if err := crawlAll(client, []string{"http://calm.invalid", "http://busy.invalid"}, 3, &out); err != nil {
			t.Fatal(err)
		}
		calm, busy := fmt.Sprint(w.visits["calm.invalid"]), fmt.Sprint(w.visits["busy.invalid"][:3])
		if calm != "[0s 1s 2s]" || busy != "[0s 1s 31s]" || strings.Count(out.String(), "200 ") != 6 {
			t.Errorf("visits %v; printed:\n%s", w.visits, &out)
		}
	})
}

func TestItFindsAHostsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &web{start: time.Now(), limit: pace.New(pace.Bucket(pace.PerSecond(8), 4)), visits: map[string][]time.Duration{}}
		const pages = 1500
		if err := crawlAll(politeClient(w, pace.PerSecond(100)), []string{"http://a.invalid"}, pages, io.Discard); err != nil {
			t.Fatal(err)
		}
		rate, refused := pages/time.Since(w.start).Seconds(), len(w.visits["a.invalid"])-pages
		if rate < 7 || refused > pages/50 {
			t.Errorf("%.1f pages a second of 8, and %d refusals", rate, refused)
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
	err := crawlAll(politeClient(server.Client().Transport, pace.PerSecond(10)), []string{server.URL, "no-scheme"}, 10, &out)
	if got := strings.ReplaceAll(out.String(), server.URL, ""); got != "200 /\n301 /old\n404 /gone\n" {
		t.Errorf("printed:\n%s", got)
	}
	if err == nil || !strings.Contains(err.Error(), "no-scheme") {
		t.Errorf("the bad URL gave %v", err)
	}
}
