package paceredis_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

func TestScriptAgreesWithGuava(t *testing.T) {
	r := newRig(t)
	file, err := os.ReadFile("../testdata/guava/traces.txt")
	must(t, err)
	_, body, _ := strings.Cut(strings.TrimSpace(string(file)), "\n\n")
	steps := 0
	for i, trace := range strings.Split(body, "\n\n") {
		r.run(t, fmt.Sprint(i), func(t *testing.T) {
			opening, rest, _ := strings.Cut(trace, "\n")
			keyed := beginLikeGuava(t, r, opening)
			for step := range strings.SplitSeq(rest, "\n") {
				followGuava(t, keyed, step)
				steps++
			}
		})
	}
	if steps < 5000 {
		t.Fatalf("only %d steps", steps)
	}
}

// scans reports whether line has the form, and reads its values if so.
func scans(line, form string, values ...any) bool {
	_, err := fmt.Sscanf(line, form, values...)
	return err == nil
}

func beginLikeGuava(t *testing.T, r *rig, line string) *paceredis.Keyed {
	var rate, cold float64
	var period time.Duration
	var burst int
	if scans(line, "warmup %g %d %g", &rate, &period, &cold) {
		return r.process(pace.WarmUp(pace.PerSecond(rate), period).WithColdFactor(cold).WithBurst(0))
	}
	hasBurst := scans(line, "smooth %g %d", &rate, &burst)
	limit := pace.Smooth(pace.PerSecond(rate))
	if hasBurst {
		limit = limit.WithBurst(burst)
	}
	// A new key is full and Guava starts empty, as the key is once a debt is paid.
	keyed := r.process(limit)
	take(t, keyed.For("k"), burst+int(math.Ceil(rate)))
	_, err := keyed.For("k").Acquire(t.Context(), 0)
	must(t, err)
	return keyed
}

func followGuava(t *testing.T, keyed *paceredis.Keyed, step string) {
	key, maxWait := keyed.For("k"), forever
	var n int
	var rate float64
	var span time.Duration
	switch {
	case scans(step, "sleep %d", &span):
		time.Sleep(span)
	case scans(step, "rate %g", &rate):
		must(t, keyed.SetLimit(keyed.Limit().WithRate(pace.PerSecond(rate))))
		statusOf(t, key) // or the key could expire under the old rate
	case scans(step, "acquire %d %d", &n, &span), scans(step, "try %d %d %d", &n, &maxWait, &span):
		grant, err := key.AcquireWithin(t.Context(), n, maxWait)
		if err != nil || (grant.Waited-span).Abs() > 2*time.Microsecond {
			t.Fatalf("%q: waited %d ns, error %v", step, grant.Waited, err)
		}
	case scans(step, "try %d %d refused", &n, &maxWait):
		_, err := key.AcquireWithin(t.Context(), n, maxWait)
		matches(t, err, pace.ErrRefused)
	default:
		t.Fatalf("unknown step %q", step)
	}
}
