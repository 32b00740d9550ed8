package pace_test

import (
	"fmt"
	"log"
	"time"

	"github.com/pace/pace"
)

func ExampleCalendar() {
	pacific, err := time.LoadLocation("America/Los_Angeles")
	if err != nil {
		log.Fatal(err)
	}
	quota := pace.New(pace.Calendar(1500, pace.Day, pacific))
	fmt.Println(quota.Limit())
	fmt.Println(quota.TryAcquire(1500), quota.TryAcquire(1501))
	// Output:
	// 1500/calendar day in America/Los_Angeles
	// true false
}

func ExampleUnit() {
	for _, unit := range []pace.Unit{pace.Week, pace.Month} {
		fmt.Println(unit, pace.Calendar(100, unit, nil).Rate())
	}
	// Output:
	// week 100/7day
	// month 100/30day
}

func ExampleLimit_WithStartRate() {
	limit := pace.WarmUp(pace.PerSecond(50_000), 10*time.Second).WithStartRate(pace.PerSecond(500))
	fmt.Println(limit)
	// Output: 50000/s warmup 10s from 500/s
}

func ExampleLimit_Parts() {
	plan := pace.All(pace.Bucket(pace.PerSecond(10), 20), pace.Window(5000, time.Hour))
	for _, part := range plan.Parts() {
		fmt.Println(part.Rate(), part.Burst())
	}
	fmt.Println("together:", plan.Rate(), plan.Burst())
	// Output:
	// 10/s 20
	// 5000/h 5000
	// together: 5000/h 20
}
