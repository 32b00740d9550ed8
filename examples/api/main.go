// Api serves a greeting under free and paid plans, a limit for each anonymous
// address and a ceiling on them all, and locks a login out after five failures.
//
//	go run ./examples/api
//	curl -i -H 'X-Api-Key: free-key' localhost:8080/hello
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

func main() {
	addr := flag.String("addr", "localhost:8080", "where to listen")
	flag.Parse()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving http://%s/hello", listener.Addr())
	server := &http.Server{Handler: withPlans(routes()), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

// withPlans limits each caller by its plan, and all of them together.
func withPlans(next http.Handler) http.Handler {
	anonymous := pace.NewKeyed(pace.Window(20, time.Minute))
	free := pace.NewKeyed(pace.Window(60, time.Minute))
	paid := pace.NewKeyed(pace.Bucket(pace.PerSecond(50), 100))
	total := pace.New(pace.Bucket(pace.PerSecond(200), 200))

	plans := map[string]*pace.Keyed{"free-key": free, "paid-key": paid} // stands in for a database
	clientIP := pacehttp.ClientIP()

	return pacehttp.Middleware(func(r *http.Request) pace.Acquirer {
		key := r.Header.Get("X-Api-Key")
		if plan, known := plans[key]; known {
			return pace.Chain(plan.For(key), total)
		}
		// An invented key must not buy a fresh quota.
		return pace.Chain(anonymous.For(clientIP(r)), total)
	})(next)
}

func routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	mux.Handle("POST /login", login())
	return mux
}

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
