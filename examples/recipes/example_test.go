package recipes_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacefile"
	"github.com/pace/pace/pacehttp"
	"github.com/pace/pace/paceio"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example_paceTasks() {
	tasks := []func(){func() { fmt.Println("first") }, func() { fmt.Println("second") }}
	check(func() error {
		limiter := pace.New(pace.Smooth(pace.PerSecond(2)))
		for _, task := range tasks {
			if err := limiter.Wait(ctx); err != nil {
				return err
			}
			task()
		}
		return nil
	}())
	// Output:
	// first
	// second
}

func Example_limitBandwidth() {
	dst, src := os.Stdout, strings.NewReader("hello\n")

	limiter := pace.New(pace.Smooth(pace.PerSecond(5000)))
	_, err := io.Copy(paceio.NewWriter(ctx, dst, limiter), src)

	check(err)
	// Output: hello
}

func Example_warmACache() {
	serve := func() { fmt.Println("served") }

	warming := pace.WarmUp(pace.PerSecond(50_000), 10*time.Second)
	cache := pace.New(warming.WithStartRate(pace.PerSecond(500)))
	if cache.TryAcquire(1) {
		serve()
	}
	// Output: served
}

func Example_guardAnAPI() {
	mux := http.NotFoundHandler()

	clients, clientIP := pace.NewKeyed(pace.Window(100, time.Minute)), pacehttp.ClientIP()
	handler := pacehttp.Middleware(func(r *http.Request) pace.Acquirer {
		return clients.For(clientIP(r))
	})(mux)

	for i := range 101 {
		response := httptest.NewRecorder()
		if handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil)); i == 100 {
			fmt.Println(response.Code)
		}
	}
	// Output: 429
}

func Example_plans() {
	free := pace.Calendar(1000, pace.Month, time.UTC)
	pro := pace.Calendar(100_000, pace.Month, time.UTC)
	users := pace.NewKeyed(free)

	users.For("ada").TryAcquire(1000)
	fmt.Println(users.Under(pro).For("ada").Usage()[0].Remaining) // 99000
	// Output: 99000
}

func Example_lockOut() {
	const user, password = "ada", "guess"
	isPassword := func(_, password string) bool { return password == "open sesame" }

	attempts := pace.NewKeyed(pace.Window(5, 15*time.Minute))
	if attempts.For(user).TryAcquire(1) && isPassword(user, password) {
		attempts.For(user).Reset()
	}

	fmt.Println(attempts.For(user).Status().Remaining)
	// Output: 4
}

func Example_callAModelAPI() {
	callModel := func() (tokens int) { return 700 }
	check(func() error {
		limit := pace.All(pace.Window(500, time.Minute).PerCall(), pace.Window(200_000, time.Minute))
		quota := pace.New(limit, pace.MaxInFlight(20))

		defer func() { fmt.Println(quota.Usage()[1].Remaining) }()
		return ask(quota, callModel)
	}())
	// Output: 199300
}

func ask(quota *pace.Limiter, callModel func() int) error {
	grant, err := quota.Acquire(ctx, 4000) // the most that the call can cost
	if err != nil {
		return err
	}
	defer grant.Done()
	return grant.Settle(ctx, callModel())
}

func Example_crawl() {
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()

	hosts := pace.NewAdaptive(pace.PerSecond(1), pace.PerSecond(100))
	byHost := func(r *http.Request) pace.Pauser { return hosts.For(r.URL.Host) }
	client := &http.Client{Transport: pacehttp.NewTransport(nil, byHost)}

	response, err := client.Get(site.URL)
	check(err)
	defer response.Body.Close()
	fmt.Println(response.StatusCode)
	// Output: 404
}

func Example_shareAmongTenants() {
	const tenant = "acme"

	budget := pace.NewFair(pace.New(pace.Smooth(pace.PerSecond(100))))
	err := budget.For(tenant).Wait(ctx)

	fmt.Println(err)
	// Output: <nil>
}

func Example_shareAmongProcesses() {
	dir, err := os.MkdirTemp("", "recipe")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "api.pace")

	quota, err := pacefile.New(path, pace.Window(1000, 24*time.Hour))

	check(err)
	fmt.Println(quota.Wait(ctx))
	// Output: <nil>
}

func Example_inPlaceOfXTime() {
	var limiter interface{ Wait(context.Context) error } = pace.New(pace.Bucket(pace.PerSecond(10), 1))

	fmt.Println(limiter.Wait(ctx))
	// Output: <nil>
}
