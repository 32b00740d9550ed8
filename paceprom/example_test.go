package paceprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pace/pace"
	"github.com/pace/pace/paceprom"
)

func Example() {
	registry := prometheus.NewRegistry()

	users := pace.NewKeyed(pace.Window(2, time.Minute))
	metrics := paceprom.New("api", paceprom.WatchKeyed(users))
	registry.MustRegister(metrics)

	choose := func(r *http.Request) pace.Acquirer {
		return paceprom.Wrap(metrics, users.For(r.Header.Get("X-Api-Key")))
	}

	request := &http.Request{Header: http.Header{"X-Api-Key": {"k1"}}}
	for range 3 {
		_, err := choose(request).AcquireWithin(context.Background(), 1, 0)
		fmt.Println("passed:", err == nil)
	}
	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, series := range families[0].GetMetric() {
		fmt.Println(families[0].GetName(), series.GetLabel()[1].GetValue(), series.GetCounter().GetValue())
	}
	// Output:
	// passed: true
	// passed: true
	// passed: false
	// pace_calls_total canceled 0
	// pace_calls_total error 0
	// pace_calls_total granted 2
	// pace_calls_total refused 1
	// pace_calls_total too_large 0
}
