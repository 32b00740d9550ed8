// Package simulate times the simulator, for each call that it simulates. No peer
// has one; the nearest is a loop that gives x/time made-up times, and works out
// no timeline, percentiles or busiest period.
package simulate

import (
	"math"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/pace/pace"
	"github.com/pace/pace/bench/cli/binary"
	"github.com/pace/pace/internal/simulate"
)

const forever = time.Duration(math.MaxInt64)

var kinds = []struct {
	name  string
	limit pace.Limit
}{
	{"bucket", pace.Bucket(pace.PerSecond(1000), 100)},
	{"warmup", pace.WarmUp(pace.PerSecond(1000), time.Minute)},
	{"window", pace.Window(1000, time.Second)},
}

func eachKind(b *testing.B, prefix string, run func(*testing.B, simulate.Subject)) {
	for _, kind := range kinds {
		subject, err := simulate.NewSubject(kind.limit, 1, false, nil)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(prefix+kind.name+"/pace", func(b *testing.B) { run(b, subject) })
	}
}

func BenchmarkSimulateCaller(b *testing.B) {
	eachKind(b, "", func(b *testing.B, subject simulate.Subject) {
		for caller := subject.NewCaller(); b.Loop(); {
			if _, _, err := caller.Call(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("bucket/xtime", func(b *testing.B) {
		for limiter, now := rate.NewLimiter(1000, 100), time.Now(); b.Loop(); {
			now = now.Add(limiter.ReserveN(now, 1).DelayFrom(now))
		}
	})
}

// BenchmarkSimulateLoad offers twice what the limits allow.
func BenchmarkSimulateLoad(b *testing.B) {
	const gap = time.Second / 2000
	for _, mode := range []struct {
		prefix  string
		maxWait time.Duration
	}{{"waiting-", forever}, {"shedding-", 0}} {
		eachKind(b, mode.prefix, func(b *testing.B, subject simulate.Subject) {
			load := simulate.Load{Rate: pace.Per(1, gap), Duration: time.Duration(b.N) * gap, MaxWait: mode.maxWait}
			if report, err := subject.Offer(load, load.Duration/20, time.Second); err != nil || report.Offered != int64(b.N) {
				b.Fatalf("offered %d of %d: %v", report.Offered, b.N, err)
			}
		})
		b.Run(mode.prefix+"bucket/xtime", func(b *testing.B) {
			for limiter, now := rate.NewLimiter(1000, 100), time.Now(); b.Loop(); now = now.Add(gap) {
				if mode.maxWait == 0 {
					limiter.AllowN(now, 1)
				} else {
					limiter.ReserveN(now, 1).DelayFrom(now)
				}
			}
		})
	}
}

// BenchmarkSimulateCommand times whole runs of the program, output included.
func BenchmarkSimulateCommand(b *testing.B) {
	program := binary.Build(b)
	for _, calls := range []int{10, 10_000_000} {
		caller, load := "--calls "+strconv.Itoa(calls), "--duration 1h --load "+strconv.Itoa(calls)+"/h"
		for _, form := range [][2]string{{"table", caller}, {"json", caller + " --json"}, {"load-svg", load + " --svg load.svg"}} {
			b.Run(form[0]+"-"+strconv.Itoa(calls)+"-calls/pace", func(b *testing.B) {
				for b.Loop() {
					run := exec.Command(program, append([]string{"simulate", "--limit", "1000/s warmup 1min"}, strings.Fields(form[1])...)...)
					run.Dir = filepath.Dir(program)
					if err := run.Run(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
