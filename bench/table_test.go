package main

import (
	"strings"
	"testing"
)

func TestRatiosAreOfMediansAndToTheFastestPeer(t *testing.T) {
	races, err := readRaces(strings.NewReader(`
BenchmarkTry/one/slow-2       1  90 ns/op
BenchmarkTry/one/quick-peer-2 1  60 ns/op
BenchmarkTry/one/floor-2      1  16 ns/op
BenchmarkTry/one/pace-2       1  10 ns/op
BenchmarkTry/one/pace-2       1 500 ns/op
BenchmarkTry/one/pace-2       1  20 ns/op
BenchmarkRate/all/pace-a-2    1  99.5 %rate
`))
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(table(races)), " ")
	const want = "Try/one slow 90.0 ns quick-peer 60.0 ns floor 16.0 ns " +
		"pace 20.0 ns 3.00x as fast as quick-peer 1.25x the floor Rate/all pace-a 99.5 %rate"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
