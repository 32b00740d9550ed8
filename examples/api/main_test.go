package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// greetings returns how many of so many requests are served.
func greetings(api http.Handler, requests int, peer, key string) (served int) {
	for range requests {
		r, w := httptest.NewRequest(http.MethodGet, "/hello", nil), httptest.NewRecorder()
		r.RemoteAddr = peer + ":4000"
		r.Header.Set("X-Api-Key", key)
		if api.ServeHTTP(w, r); w.Code == http.StatusOK {
			served++
		}
	}
	return served
}

func TestEachCallerGetsItsPlan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := api(planOf)
		for _, c := range []struct {
			peer, key string
			want      int
		}{
			{"192.0.2.1", "", 20},
			{"192.0.2.1", "invented", 0},
			{"192.0.2.2", "", 20},
			{"192.0.2.1", "free-key", 60},
			{"192.0.2.3", "free-key", 0},
			{"192.0.2.1", "acme-key", 100},
		} {
			if got := greetings(api, 150, c.peer, c.key); got != c.want {
				t.Errorf("%s with the key %q: %d served, want %d", c.peer, c.key, got, c.want)
			}
		}
	})
}

func get(api http.Handler, path string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.Header.Set("X-Api-Key", "ada")
	api.ServeHTTP(w, r)
	return w
}

// The clock of a bubble starts with the year 2000.
func TestTheMonthsUsageFollowsAnUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan, served := free, 0
		api := api(func(string) (pace.Limit, bool) { return plan, true })
		for range 24 {
			served += greetings(api, 50, "192.0.2.1", "ada")
			time.Sleep(time.Hour)
		}
		if wait := get(api, "/hello").Header().Get("Retry-After"); served != 1000 || wait != fmt.Sprint(30*24*3600) {
			t.Errorf("%d served on the first of January, and then told to wait %s s", served, wait)
		}

		plan = pro
		greetings(api, 5, "192.0.2.1", "ada")
		const want = "600/min: 595 left, full in 1m0s\n100000/calendar month: 98995 left, full in 720h0m0s\n"
		if page := get(api, "/usage").Body.String(); page != want {
			t.Errorf("the usage page says\n%swant\n%s", page, want)
		}

		plan = free
		before := greetings(api, 1, "192.0.2.1", "ada")
		time.Sleep(30 * 24 * time.Hour)
		if after := greetings(api, 1, "192.0.2.1", "ada"); before != 0 || after != 1 {
			t.Errorf("back on the free plan, %d served in January and %d in February", before, after)
		}
	})
}

func TestTheCeilingHoldsAndCostsTheRefusedNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, crowd := api(planOf), 0
		for i := range 50 {
			crowd += greetings(api, 10, fmt.Sprint("192.0.2.", i), "")
		}
		during := greetings(api, 100, "192.0.2.99", "free-key")
		time.Sleep(time.Second)
		if after := greetings(api, 100, "192.0.2.99", "free-key"); crowd != 200 || during != 0 || after != 60 {
			t.Errorf("served %d of the crowd; of the free plan %d, and a second later %d", crowd, during, after)
		}
	})
}

func logIn(api http.Handler, user, password string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodPost, "/login", nil), httptest.NewRecorder()
	r.SetBasicAuth(user, password)
	api.ServeHTTP(w, r)
	return w
}

func TestFiveFailuresLockOutAndASuccessForgivesFour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := api(planOf)
		try := func(times int, user, password string, want int) {
			t.Helper()
			for range times {
				if w := logIn(api, user, password); w.Code != want {
					t.Fatalf("status %d, want %d; %v", w.Code, want, w.Header())
				}
			}
		}
		try(4, "demo", "wrong", http.StatusUnauthorized)
		try(1, "demo", "open-sesame", http.StatusOK)
		try(5, "demo", "wrong", http.StatusUnauthorized)
		try(1, "demo", "open-sesame", http.StatusTooManyRequests)
		try(1, "other", "wrong", http.StatusUnauthorized)
		time.Sleep(15 * time.Minute)
		try(1, "demo", "open-sesame", http.StatusOK)
	})
}

func TestAttemptsSentTogetherCannotOutrunTheLockOut(t *testing.T) {
	server := httptest.NewServer(api(planOf))
	defer server.Close()
	var checked atomic.Int32
	var attempts sync.WaitGroup
	for range 15 {
		attempts.Go(func() {
			resp, err := server.Client().Post(strings.Replace(server.URL, "//", "//demo:wrong@", 1)+"/login", "", nil)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if resp.StatusCode == http.StatusUnauthorized {
				checked.Add(1)
			}
		})
	}
	if attempts.Wait(); checked.Load() != 5 {
		t.Errorf("%d passwords were checked, want 5", checked.Load())
	}
}
