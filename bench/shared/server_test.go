//go:build unix

package shared

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/internal/test/storetest"
)

// BenchmarkCrowd measures what waiters in four processes cost the server: its
// longest script, from their arrival on, and its share of a core once all wait.
// In memory the share is this process's.
func BenchmarkCrowd(b *testing.B) {
	const processes = 4
	for _, c := range []struct {
		name, limit string
		job         storetest.Job
		load        storetest.Load
		length      time.Duration
		allWait     func(*arena) bool
	}{
		{
			"100000-waiters-1-key", "100/s burst 1", storetest.Job{Bounds: storetest.Bounds{MaxWaiters: 200_000}},
			storetest.Load{Callers: 100_000 / processes, Permits: 1, MaxWait: pace.Forever}, 2 * time.Second,
			func(a *arena) bool { return a.waiters() > 99_900 },
		},
		{
			"10000-keys-1-waiter", "1/min", storetest.Job{OwnKeys: true},
			storetest.Load{Callers: 10_000 / processes, Permits: 1, MaxWait: pace.Forever}, 6 * time.Second,
			func(a *arena) bool { return len(grants(a.workers, time.Unix(0, 0), pace.Forever)) >= 10_000 },
		},
	} {
		for _, store := range []string{inMemory, inRedis} {
			b.Run(c.name+"/"+store, func(b *testing.B) {
				c.job.Limit = parse(b, c.limit)
				a, length := newArena(b, store, c.job).hire(processes, c.load), c.length
				if store == inMemory {
					length = 500 * ms // nothing there comes in rounds
				}
				a.start()
				redistest.Eventually(b, "all wait", func() bool { time.Sleep(50 * ms); return c.allWait(a) })
				time.Sleep(200 * ms) // for the last to join
				before := a.cpuTime()
				time.Sleep(length)
				f := figures{"%core": 100 * (a.cpuTime() - before).Seconds() / length.Seconds()}
				if store == inRedis {
					f["ms-longest-script"] = millis(a.longestScript())
				}
				for _, w := range a.workers {
					w.Kill()
				}
				f.report(b)
			})
		}
	}
}

func (a *arena) cpuTime() time.Duration {
	if a.server != nil {
		used, err := storetest.ServerTime(a.b.Context(), a.job.At.Client())
		check(a.b, err)
		return used
	}
	var usage syscall.Rusage
	check(a.b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// longestScript is by the wall clock, so it includes any time for which the system set the server aside.
func (a *arena) longestScript() (longest time.Duration) {
	entries, err := a.server.Client().SlowLogGet(a.b.Context(), -1).Result()
	check(a.b, err)
	for _, entry := range entries {
		longest = max(longest, entry.Duration)
	}
	return longest
}

// BenchmarkCeiling has four processes try a ceiling of 50,000 a second, from below it and from above.
func BenchmarkCeiling(b *testing.B) {
	const processes, ceiling, settling, length = 4, 50_000, 300 * ms, time.Second
	for _, limit := range [][2]string{{"bucket", "50000/s burst 5000"}, {"window", "50000/s"}} {
		for _, offered := range []int{40_000, 75_000} {
			for _, store := range []string{inMemory, inRedis} {
				b.Run(fmt.Sprintf("%s,offered=%d/%s", limit[0], offered, store), func(b *testing.B) {
					a := newArena(b, store, storetest.Job{Limit: parse(b, limit[1])})
					a.hire(processes, storetest.Load{Every: processes * time.Second / time.Duration(offered), Permits: 1}).start()
					time.Sleep(settling)
					before, from := a.scripts(), time.Now()
					time.Sleep(length)
					trips, took := a.scripts()-before, time.Since(from)
					a.stop()
					figures{
						"trips/s/process": float64(trips) / processes / took.Seconds(),
						"%possible":       percent(len(grants(a.workers, from, took)), float64(min(offered, ceiling))*took.Seconds()),
					}.report(b)
				})
			}
		}
	}
}

// scripts returns how many the server has run. On one key, each is a round trip.
func (a *arena) scripts() (total int) {
	if a.server == nil {
		return 0
	}
	stats := a.server.Client().InfoMap(a.b.Context(), "commandstats")
	check(a.b, stats.Err())
	for _, command := range []string{"cmdstat_evalsha", "cmdstat_eval"} {
		var calls int
		_, _ = fmt.Sscanf(stats.Item("Commandstats", command), "calls=%d", &calls) // absent before its first use
		total += calls
	}
	return total
}
