package pace_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pace/pace"
)

// All tenants share 100 calls a second. While they compete, one that pays gets
// four times as many as one that does not.
func ExampleFair() {
	ctx := context.Background()
	budget := pace.NewFair(pace.New(pace.Smooth(pace.PerSecond(100))))

	grant, err := budget.For("acme").WithWeight(4).Acquire(ctx, 1)
	if err != nil {
		log.Fatal(err)
	}
	defer grant.Done()
	fmt.Println("granted from", grant.Rate)
	// Output: granted from 100/s
}

// Interactive calls go first, and the batch still moves.
func ExampleShare() {
	budget := pace.NewFair(pace.New(pace.Smooth(pace.PerSecond(100))))
	interactive, batch := budget.For("interactive").WithWeight(100), budget.For("batch")

	fmt.Println(batch.Wait(context.Background()), interactive.Wait(context.Background()))
	// Output: <nil> <nil>
}

// A client that is neither HTTP nor gRPC reports each answer itself.
func ExampleAdaptive() {
	ctx := context.Background()
	send := func() (tooFast bool, retryAfter time.Duration) { return false, 0 }
	hosts := pace.NewAdaptive(pace.PerSecond(50), pace.PerSecond(500))

	for range 3 {
		grant, err := hosts.For("mail.example.com").Acquire(ctx, 1)
		if err != nil {
			log.Fatal(err)
		}
		if tooFast, retryAfter := send(); tooFast {
			grant.Throttled(retryAfter)
		} else {
			grant.Accepted()
		}
	}
	fmt.Println("has grown:", hosts.For("mail.example.com").Rate().Permits() > 50)
	// Output: has grown: true
}

func ExampleLearned() {
	host := pace.NewAdaptive(pace.PerSecond(50), pace.PerSecond(500)).For("example.com")
	grant, err := host.Acquire(context.Background(), 1)
	if err != nil {
		log.Fatal(err)
	}
	grant.Throttled(time.Minute)

	_, err = host.AcquireWithin(context.Background(), 1, time.Second)
	fmt.Println("paused:", err != nil, "slower:", host.Rate().Permits() < 50)
	// Output: paused: true slower: true
}
