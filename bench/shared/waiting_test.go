package shared

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/internal/test/storetest"
)

// A mock enforces one of a vendor's quotas, as calls arrive in order.
type mock func(at time.Duration) (served bool)

func windowMock(calls int) mock {
	var served []time.Duration
	return func(at time.Duration) bool {
		if len(served) >= calls && at-served[len(served)-calls] < time.Second {
			return false
		}
		served = append(served, at)
		return true
	}
}

func bucketMock(calls float64) mock {
	stored, last := calls, time.Duration(0)
	return func(at time.Duration) bool {
		stored, last = min(stored+calls*(at-last).Seconds(), calls), at
		if stored < 1 {
			return false
		}
		stored--
		return true
	}
}

// BenchmarkEstimates is a model API's quota with a second for its minute. Eight
// processes take five times what a call costs, and settle 50 ms later.
// The vendor counts a call when it arrives, so a Window has the margin that the docs advise.
func BenchmarkEstimates(b *testing.B) {
	const (
		processes, length = 8, 3500 * ms
		cost, fit         = 800, 200_000 / 800
	)
	for _, c := range []struct {
		name, limit string
		mock        func() mock
	}{
		{"window", "200k/1015ms", func() mock { return windowMock(fit) }},
		{"bucket", "200k/s burst 200k", func() mock { return bucketMock(fit) }},
		{"all", "500 calls/1015ms, 200k/1015ms", func() mock { return windowMock(fit) }}, // the tokens run out first
	} {
		for _, workers := range []int{64, 512} {
			sideBySide(b, fmt.Sprintf("%s,workers=%d", c.name, workers), func(b *testing.B) (all []figures) {
				load := storetest.Load{Callers: workers / processes, Permits: 5 * cost, MaxWait: pace.Forever, Work: 50 * ms, Cost: cost}
				arenas, began := race(b, c.limit, length, func(a *arena) { a.hire(processes, load) })
				inMemory := float64(len(grants(arenas[0].workers, began[0], length)))
				for i, a := range arenas {
					calls, serves, refused := grants(a.workers, began[i], length), c.mock(), 0.0
					for _, at := range calls {
						if !serves(at) {
							refused++
						}
					}
					all = append(all, figures{"calls": float64(len(calls)), "%memory": percent(len(calls), inMemory), "refused": refused})
				}
				return all
			})
		}
	}
}

// BenchmarkGivingUp offers twice the rate from eight processes, by callers who cancel after a second.
func BenchmarkGivingUp(b *testing.B) {
	const perSecond, seconds = 200, 5
	sideBySide(b, "twice-the-rate", func(b *testing.B) (all []figures) {
		load := storetest.Load{Every: 8 * time.Second / (2 * perSecond), Permits: 1, MaxWait: pace.Forever, GiveUp: time.Second}
		arenas, began := race(b, "200/s burst 1", seconds*time.Second, func(a *arena) { a.hire(8, load) })
		for i, a := range arenas {
			total, worst := 0, math.MaxInt
			for second := range time.Duration(seconds) {
				granted := len(grants(a.workers, began[i].Add(second*time.Second), time.Second))
				total, worst = total+granted, min(worst, granted)
			}
			all = append(all, figures{"%rate": percent(total, seconds*perSecond), "%rate-in-worst-second": percent(worst, perSecond)})
		}
		return all
	})
}

// BenchmarkFastLine saturates 10,000 a second with 200 waiters in four processes.
func BenchmarkFastLine(b *testing.B) {
	const settling, length = 300 * ms, time.Second
	for _, c := range [][2]string{{"burst=100", "10000/s burst 100"}, {"burst=1", "10000/s burst 1"}} {
		for _, store := range stores {
			b.Run(c[0]+"/"+store, func(b *testing.B) {
				a := newArena(b, store, storetest.Job{Limit: parse(b, c[1])})
				a.hire(4, storetest.Load{Callers: 50, Permits: 1, MaxWait: pace.Forever}).start()
				from := time.Now().Add(settling)
				time.Sleep(settling + length)
				a.stop()
				figures{"%rate": percent(len(grants(a.workers, from, length)), 10_000*length.Seconds())}.report(b)
			})
		}
	}
}

// BenchmarkLargeCall has one process ask for the whole burst again and again,
// while three keep small calls waiting and one keeps trying.
func BenchmarkLargeCall(b *testing.B) {
	const perSecond, large, length = 1000, 100, 2 * time.Second
	sideBySide(b, "among-small-ones", func(b *testing.B) (all []figures) {
		arenas, began := race(b, "1000/s burst 100", length, func(a *arena) {
			a.hire(1, storetest.Load{Callers: 1, Permits: large, MaxWait: pace.Forever})
			a.hire(3, storetest.Load{Callers: 32, Permits: 1, MaxWait: pace.Forever})
			a.hire(1, storetest.Load{Callers: 2, Permits: 1, Rest: ms})
		})
		for i, a := range arenas {
			// The longest that each process which waits went without a grant.
			var droughts [4]time.Duration
			for w := range droughts {
				last := time.Duration(0)
				for _, at := range append(grants(a.workers[w:w+1], began[i], length), length) {
					droughts[w], last = max(droughts[w], at-last), at
				}
			}
			permits := large*len(grants(a.workers[:1], began[i], length)) + len(grants(a.workers[1:], began[i], length))
			all = append(all, figures{
				"ms-longest-for-large": millis(droughts[0]),
				"ms-longest-for-small": millis(max(droughts[1], droughts[2], droughts[3])),
				"%rate":                percent(permits, large+perSecond*length.Seconds()),
			})
		}
		return all
	})
}

// BenchmarkKilledWaiter kills the process that is first in line, and times the
// one behind it from when the first was due. In memory the first is cancelled.
func BenchmarkKilledWaiter(b *testing.B) {
	const period = time.Second
	load := storetest.Load{Callers: 1, Calls: 1, Permits: 1, MaxWait: pace.Forever}
	for _, store := range stores {
		b.Run("first-in-line/"+store, func(b *testing.B) {
			a := newArena(b, store, storetest.Job{Limit: pace.Window(1, period)}).hire(2, load)
			due := time.Now().Add(period)
			check(b, a.limiter.Wait(b.Context()))
			for i, w := range a.workers {
				w.Go()
				redistest.Eventually(b, "it waits", func() bool { return a.waiters() > i })
			}
			time.Sleep(time.Until(due) - 20*ms) // any sooner, and its ticket has lapsed by then
			a.workers[0].Kill()
			redistest.Eventually(b, "the second passes", func() bool { return len(a.workers[1].Records()) > 0 })
			a.stop()
			figures{"ms-late": millis(time.Duration(a.workers[1].Records()[0].Granted - due.UnixNano()))}.report(b)
		})
	}
}
