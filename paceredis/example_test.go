package paceredis_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

// Each user may log in twice an hour, whichever process they reach.
func Example() {
	options, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(options)
	defer client.Close()

	logins := paceredis.New(client, "logins", pace.Window(2, time.Hour))
	for range 3 {
		grant, err := logins.For("alice").AcquireWithin(context.Background(), 1, 0)
		if refused, ok := errors.AsType[*pace.RefusedError](err); ok {
			fmt.Println("come back in", refused.RetryAfter.Round(time.Minute))
		} else if err != nil {
			log.Fatal(err) // paceredis.ErrUnavailable: neither granted nor refused
		} else {
			fmt.Println("welcome;", grant.Remaining, "left")
		}
	}
}

// Four workers share an API's quota. While Redis is away, each keeps to a quarter.
func ExampleFallback() {
	options, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(options)
	defer client.Close()
	ctx := context.Background()

	quota := paceredis.New(client, "llm", pace.Window(200_000, time.Minute),
		paceredis.Fallback(pace.Window(50_000, time.Minute)),
	).For("our-account")

	grant, err := quota.Acquire(ctx, 8000) // an estimate
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("granted without Redis:", grant.Fallback)
	if err := grant.Settle(ctx, 500); err != nil { // the true cost
		log.Print(err)
	}
}
