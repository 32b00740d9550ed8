package pace_test

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// testdata/guava/README.md says how the traces were recorded.
func TestWaitsAgreeWithGuava(t *testing.T) {
	data, err := os.ReadFile("testdata/guava/traces.txt")
	must(t, err)
	cases := strings.Split(strings.TrimSpace(string(data)), "\n\n")[1:] // after the heading
	if len(cases) < 100 {
		t.Fatalf("only %d cases", len(cases))
	}
	for i, trace := range cases {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { replayGuava(t, trace) })
		})
	}
}

func replayGuava(t *testing.T, trace string) {
	var l *pace.Limiter
	for line := range strings.Lines(trace) {
		fields := strings.Fields(line)
		number := func(i int) float64 {
			f, err := strconv.ParseFloat(fields[i], 64)
			must(t, err)
			return f
		}
		switch fields[0] {
		case "smooth":
			limit := pace.Smooth(pace.PerSecond(number(1)))
			if len(fields) > 2 {
				limit = limit.WithBurst(int(number(2)))
			}
			l = pace.New(limit)
		case "warmup":
			l = pace.New(pace.WarmUp(pace.PerSecond(number(1)), time.Duration(number(2))).WithColdFactor(number(3)).WithBurst(0))
		case "sleep":
			time.Sleep(time.Duration(number(1)))
		case "rate":
			must(t, l.SetLimit(l.Limit().WithRate(pace.PerSecond(number(1)))))
		case "acquire", "try":
			maxWait, last, start := forever, len(fields)-1, time.Now()
			if fields[0] == "try" {
				maxWait = time.Duration(number(2))
			}
			grant, err := l.AcquireWithin(t.Context(), int(number(1)), maxWait)
			if fields[last] == "refused" {
				if !errors.Is(err, pace.ErrRefused) || time.Since(start) != 0 {
					t.Fatalf("%q: got %v after %v", line, err, time.Since(start))
				}
			} else if err != nil || grant.Waited != time.Since(start) || (grant.Waited-time.Duration(number(last))).Abs() > 2*time.Microsecond {
				t.Fatalf("%q: waited %d ns, error %v", line, grant.Waited, err)
			}
		default:
			t.Fatalf("unknown line %q", line)
		}
	}
}
