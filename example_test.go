package pace_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/pace/pace"
)

// Start tasks at two a second.
func Example() {
	ctx := context.Background()

	limiter := pace.New(pace.Smooth(pace.PerSecond(2)))
	for task := range 3 {
		if _, err := limiter.Acquire(ctx, 1); err != nil {
			log.Fatal(err) // ctx has ended, or would before the permit comes
		}
		fmt.Println("task", task) // at 0, 0.5 and 1 s
	}
	// Output:
	// task 0
	// task 1
	// task 2
}

// Send 5,000 bytes a second by taking a permit for each byte. A packet of any
// size goes as soon as the earlier ones are paid for.
func Example_bytes() {
	ctx := context.Background()

	limiter := pace.New(pace.Smooth(pace.PerSecond(5000)))
	for _, packet := range [][]byte{make([]byte, 1500), make([]byte, 500), make([]byte, 9000)} {
		if _, err := limiter.Acquire(ctx, len(packet)); err != nil {
			log.Fatal(err)
		}
		fmt.Println("sent", len(packet)) // at 0, 0.3 and 0.4 s
	}
	// Output:
	// sent 1500
	// sent 500
	// sent 9000
}

// Give up at once when a permit cannot come in time.
func ExampleLimiter_AcquireWithin() {
	ctx := context.Background()
	limiter := pace.New(pace.Smooth(pace.Per(1, time.Hour)))
	limiter.TryAcquire(1)

	_, err := limiter.AcquireWithin(ctx, 1, 100*time.Millisecond)
	if refused, ok := errors.AsType[*pace.RefusedError](err); ok {
		fmt.Println("come back in", refused.RetryAfter.Round(time.Minute))
	}
	// Output: come back in 1h0m0s
}

// Bring a cold cache up to 50,000 requests a second over ten seconds, making
// requests wait.
func ExampleWarmUp() {
	ctx := context.Background()

	limiter := pace.New(pace.WarmUp(pace.PerSecond(50_000), 10*time.Second))
	start := time.Now()
	for range 2000 {
		if _, err := limiter.Acquire(ctx, 1); err != nil {
			log.Fatal(err)
		}
	}
	// Warm, these would take 40 ms.
	fmt.Println("held to the cold rate:", time.Since(start) > 100*time.Millisecond)
	// Output: held to the cold rate: true
}

// The same, but turning away the requests that the cache is not ready for.
func ExampleWarmUp_shedding() {
	limiter := pace.New(pace.WarmUp(pace.PerSecond(50_000), 10*time.Second))
	served, shed := 0, 0
	for start := time.Now(); time.Since(start) < 100*time.Millisecond || shed == 0; {
		if limiter.TryAcquire(1) {
			served++
		} else {
			shed++
		}
	}
	fmt.Println("served some:", served > 0, "- shed some:", shed > 0)
	// Output: served some: true - shed some: true
}

func ExampleLimiter_TryAcquire() {
	limiter := pace.New(pace.Bucket(pace.Per(10, time.Minute), 2))
	fmt.Println(limiter.TryAcquire(1), limiter.TryAcquire(1), limiter.TryAcquire(1))
	// Output: true true false
}

// Stay within an API's quota of calls and tokens, where a call's cost is known
// only afterwards.
func ExampleGrant_Settle() {
	ctx := context.Background()
	callAPI := func() (tokens int) { return 750 }

	limit, err := pace.ParseLimit("500 calls/min, 200k/min")
	if err != nil {
		log.Fatal(err)
	}
	quota := pace.New(limit)

	grant, err := quota.Acquire(ctx, 4000) // the most that the call can cost
	if err != nil {
		log.Fatal(err)
	}
	if err := grant.Settle(ctx, callAPI()); err != nil {
		log.Fatal(err)
	}

	fmt.Println(quota.TryAcquire(199_251), quota.TryAcquire(199_250))
	// Output: false true
}

// Hold everyone back when a server says so.
func ExampleLimiter_Pause() {
	limiter := pace.New(pace.Window(100, time.Minute))
	if err := limiter.Pause(context.Background(), time.Hour); err != nil {
		log.Fatal(err)
	}
	fmt.Println(limiter.TryAcquire(1), limiter.Status().NextPermit.Round(time.Minute))
	// Output: false 1h0m0s
}

func ExampleLimiter_SetLimit() {
	limiter := pace.New(pace.Window(5, time.Hour))
	limiter.TryAcquire(4)
	if err := limiter.SetLimit(pace.Window(10, time.Hour)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(limiter.Status().Remaining)
	// Output: 6
}

// Limits are read from JSON, YAML and flags as text.
func ExampleLimit_UnmarshalText() {
	var config struct{ Logins, Uploads pace.Limit }
	err := json.Unmarshal([]byte(`{"Logins": "5 per 15 minutes", "Uploads": "20 MB/s smooth"}`), &config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(config.Logins == pace.Window(5, 15*time.Minute))
	fmt.Println(config.Uploads == pace.Smooth(pace.PerSecond(20e6)))
	// Output:
	// true
	// true
}

// Allow 100 calls a minute, and two at a time.
func ExampleMaxInFlight() {
	ctx := context.Background()
	limiter := pace.New(pace.Window(100, time.Minute), pace.MaxInFlight(2))

	for range 2 {
		grant, err := limiter.Acquire(ctx, 1)
		if err != nil {
			log.Fatal(err)
		}
		defer grant.Done()
	}
	_, err := limiter.AcquireWithin(ctx, 1, 0)
	fmt.Println(err)
	// Output: pace: refused: too many calls are in flight (MaxInFlight); retry after 100ms
}

// Show what is left of each quota.
func ExampleUsage() {
	limiter := pace.New(pace.All(pace.Window(10, time.Hour), pace.Window(50, 24*time.Hour)))
	limiter.TryAcquire(3)
	for _, part := range limiter.Usage() {
		fmt.Printf("%v: %d left, full in %v\n", part.Limit, part.Remaining, part.UntilFull.Round(time.Hour))
	}
	// Output:
	// 10/h: 7 left, full in 1h0m0s
	// 50/day: 47 left, full in 24h0m0s
}
