package pace_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pace/pace"
)

// Allow each account five logins in 15 minutes, and forgive them on success.
func ExampleKeyed() {
	logins := pace.NewKeyed(pace.Window(5, 15*time.Minute))

	for range 6 {
		fmt.Print(logins.For("ada").TryAcquire(1), " ")
	}
	logins.For("ada").Reset()
	fmt.Println(logins.For("ada").TryAcquire(1))
	// Output: true true true true true false true
}

// Usage follows a user from one plan to another.
func ExampleKeyed_Under() {
	free, pro := pace.Window(10, 24*time.Hour), pace.Window(30, 24*time.Hour)
	users := pace.NewKeyed(free)

	users.For("ada").TryAcquire(10)
	fmt.Println(users.Under(pro).For("ada").Status().Remaining)
	// Output: 20
}

func ExampleKey_Usage() {
	users := pace.NewKeyed(pace.All(pace.Window(60, time.Minute), pace.Calendar(1000, pace.Month, time.UTC)))
	users.For("ada").TryAcquire(3)

	for _, part := range users.For("ada").Usage() {
		fmt.Println(part.Remaining, "left of", part.Limit)
	}
	// Output:
	// 57 left of 60/min
	// 997 left of 1000/calendar month
}

// Each tenant may run two exports at a time.
func ExampleKeyed_InFlight() {
	ctx := context.Background()
	exports := pace.NewKeyed(pace.Window(100, time.Hour), pace.MaxInFlight(2))

	for _, tenant := range []string{"acme", "acme", "acme", "initech"} {
		grant, err := exports.For(tenant).AcquireWithin(ctx, 1, 0)
		defer grant.Done()
		fmt.Print(err == nil, " ")
	}
	fmt.Println(exports.InFlight())
	// Output: true true false true 3
}

// Each plan is one Keyed.
func ExampleKeyed_plans() {
	plans := map[string]*pace.Keyed{
		"free": pace.NewKeyed(pace.Window(100, 24*time.Hour)),
		"paid": pace.NewKeyed(pace.Bucket(pace.PerSecond(50), 500)),
	}
	fmt.Println(plans["free"].For("ada").Status().Remaining)
	fmt.Println(plans["paid"].For("grace").Status().Remaining)
	// Output:
	// 100
	// 500
}

// A limit for each user under one in total.
func ExampleChain() {
	ctx := context.Background()

	users := pace.NewKeyed(pace.Window(2, time.Minute))
	total := pace.New(pace.Window(3, time.Minute))
	for _, user := range []string{"ada", "ada", "ada", "grace", "grace"} {
		_, err := pace.Chain(users.For(user), total).AcquireWithin(ctx, 1, 0)
		fmt.Println(user, "refused:", errors.Is(err, pace.ErrRefused))
	}
	fmt.Println("grace has left:", users.For("grace").Status().Remaining)
	// Output:
	// ada refused: false
	// ada refused: false
	// ada refused: true
	// grace refused: false
	// grace refused: true
	// grace has left: 1
}
