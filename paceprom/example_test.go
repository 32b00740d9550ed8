package paceprom_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
	"github.com/pace/pace/paceprom"
)

func Example() {
	clients := pace.NewKeyed(pace.Window(2, time.Minute))
	metrics := paceprom.New("api", paceprom.WatchKeyed(clients))
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics)

	clientIP := pacehttp.ClientIP()
	limit := pacehttp.Middleware(func(r *http.Request) pace.Acquirer {
		return paceprom.Wrap(metrics, clients.For(clientIP(r)))
	})

	request := httptest.NewRequest(http.MethodGet, "/", nil)
	for range 3 {
		limit(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), request)
	}
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, request)
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "pace_calls") || strings.HasPrefix(line, "pace_keys") {
			fmt.Print(line)
		}
	}
	// Output:
	// pace_calls_total{limiter="api",result="canceled"} 0
	// pace_calls_total{limiter="api",result="error"} 0
	// pace_calls_total{limiter="api",result="granted"} 2
	// pace_calls_total{limiter="api",result="refused"} 1
	// pace_calls_total{limiter="api",result="too_large"} 0
	// pace_keys{limiter="api"} 1
}
