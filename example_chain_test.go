package pace_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacehttp"
)

func ExampleLinks() {
	users, total := pace.NewKeyed(pace.Window(1, time.Hour)), pace.New(pace.Window(2, time.Hour))
	names := []string{"the user's limit", "the total"}
	for _, user := range []string{"ann", "ann", "bob", "cy"} {
		_, err := pace.Chain(users.For(user), total).AcquireWithin(context.Background(), 1, 0)
		if refused, ok := errors.AsType[*pace.RefusedError](err); ok {
			fmt.Println(user, "is over", names[refused.Link])
		}
	}
	// Output:
	// ann is over the user's limit
	// cy is over the total
}

// A prompt's length is known before the call, and the answer's only after it.
func ExampleWithCost() {
	ctx := context.Background()
	input, output := pace.New(pace.Window(30_000, time.Minute)), pace.New(pace.Window(8000, time.Minute))

	grant, err := pace.Chain(pace.WithCost(input, 1200), output).Acquire(ctx, 4000)
	if err != nil {
		log.Fatal(err)
	}
	if err := grant.Settle(ctx, 300); err != nil {
		log.Fatal(err)
	}
	fmt.Println(input.Status().Remaining, output.Status().Remaining)
	// Output: 28800 7700
}

func ExampleEstimate() {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()
	tokens := pace.New(pace.Window(8000, time.Minute))
	client := &http.Client{Transport: pacehttp.NewTransport(nil, func(*http.Request) pace.Pauser { return tokens })}

	ctx, estimate := pace.WithEstimate(context.Background(), 4000)
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, api.URL, nil)
	resp, err := client.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(tokens.Status().Remaining)
	if err := estimate.Settle(ctx, 300); err != nil {
		fmt.Println(err)
	}
	fmt.Println(tokens.Status().Remaining)
	// Output:
	// 4000
	// 7700
}
