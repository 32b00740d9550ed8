// Api serves a greeting under plans with monthly quotas and a ceiling on them all.
// It shows customers what they have left, and locks a login out after five failures.
//
//	go run ./examples/api
//	curl -i -H 'X-Api-Key: free-key' localhost:8080/hello
//	curl -H 'X-Api-Key: free-key' localhost:8080/usage
//	curl -i -X POST -u demo:wrong localhost:8080/login
package main

import (
	"crypto/subtle"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

var (
	anonymous = pace.Window(20, time.Minute)
	free      = pace.All(pace.Window(60, time.Minute), pace.Calendar(1000, pace.Month, time.UTC))
	pro       = pace.All(pace.Window(600, time.Minute), pace.Calendar(100_000, pace.Month, time.UTC))
	override  = pace.All(pace.Bucket(pace.PerSecond(50), 100), pace.Calendar(5_000_000, pace.Month, time.UTC))
)

// api asks plans for the limit of an API key at each request, so a plan may change
// at any moment. The customer's usage follows.
func api(plans func(apiKey string) (pace.Limit, bool)) http.Handler {
	callers, ceiling := pace.NewKeyed(anonymous), pace.New(pace.Bucket(pace.PerSecond(200), 200))
	clientIP := pacehttp.ClientIP()
	caller := func(r *http.Request) pace.Key {
		apiKey := r.Header.Get("X-Api-Key")
		if plan, known := plans(apiKey); known {
			return callers.Under(plan).For(apiKey)
		}
		return callers.For(clientIP(r)) // an invented key must not buy a fresh quota
	}
	limited := pacehttp.Middleware(func(r *http.Request) pace.Acquirer { return pace.Chain(caller(r), ceiling) })

	mux := http.NewServeMux()
	mux.Handle("GET /hello", limited(http.HandlerFunc(hello)))
	mux.Handle("POST /login", limited(login()))
	mux.HandleFunc("GET /usage", func(w http.ResponseWriter, r *http.Request) {
		for _, part := range caller(r).Usage() {
			fmt.Fprintf(w, "%v: %d left, full in %v\n", part.Limit, part.Remaining, part.UntilFull.Round(time.Second))
		}
	})
	return mux
}

func hello(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }

// login charges each attempt before it checks the password, so that guesses
// sent together cannot outrun the count.
func login() http.Handler {
	attempts := pace.NewKeyed(pace.Window(5, 15*time.Minute))
	lockOut := pacehttp.Middleware(func(r *http.Request) pace.Acquirer {
		user, _, _ := r.BasicAuth()
		return attempts.For(user)
	}, pacehttp.PolicyName("login"), pacehttp.Headers(0)) // a reset would make their count stale

	return lockOut(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if !isPassword(user, password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="api"`)
			http.Error(w, "wrong user or password", http.StatusUnauthorized)
			return
		}
		attempts.For(user).Reset()
		fmt.Fprintln(w, "welcome")
	}))
}

// isPassword stands in for a store of password hashes.
func isPassword(user, password string) bool {
	return user == "demo" && subtle.ConstantTimeCompare([]byte(password), []byte("open-sesame")) == 1
}

// planOf stands in for a database, which can keep a limit as its text.
func planOf(apiKey string) (plan pace.Limit, known bool) {
	plan, known = map[string]pace.Limit{"free-key": free, "pro-key": pro, "acme-key": override}[apiKey]
	return plan, known
}

func main() {
	addr := flag.String("addr", "localhost:8080", "where to listen")
	flag.Parse()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving http://%s/hello", listener.Addr())
	server := &http.Server{Handler: api(planOf), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}
