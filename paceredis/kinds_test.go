package paceredis_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

func TestEachKindGivesItsWaits(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		limit   string
		permits []int
		waits   []time.Duration // in ms
	}{
		{"2/s smooth", []int{1, 1, 1, 1, 1}, []time.Duration{0, 0, 0, 500, 500}},
		{"2/s smooth burst 0", []int{10, 1, 0, 1}, []time.Duration{0, 5000, 500, 0}},
		{"2/s warmup 4s", []int{1, 1, 1, 1, 1, 1, 1}, []time.Duration{0, 1375, 1125, 875, 625, 500, 500}},
		{"1/s warmup 0s", []int{1, 1, 1}, []time.Duration{0, 1000, 1000}},
		{"10/s burst 5", []int{5, 1, 5, 0}, []time.Duration{0, 100, 500, 0}},
		{"3/s", []int{2, 1, 1, 3}, []time.Duration{0, 0, 1000, 1000}},
		{"2 calls/s, 100/s burst 100", []int{1, 1, 100, 100}, []time.Duration{0, 0, 1000, 1000}},
		{"1 calls/s burst 1", []int{1000, 0, 1000}, []time.Duration{0, 0, 1000}},
		{"unlimited", []int{math.MaxInt, math.MaxInt, 1}, []time.Duration{0, 0, 0}},
	} {
		r.run(t, c.limit, func(t *testing.T) {
			processes := []paceredis.Key{r.key(t, c.limit), r.key(t, c.limit)}
			var waits []time.Duration
			for i, n := range c.permits {
				start := time.Now()
				grant, err := processes[i%2].Acquire(t.Context(), n)
				must(t, err)
				equal(t, "Waited", grant.Waited, time.Since(start))
				waits = append(waits, grant.Waited.Round(time.Microsecond)/ms)
			}
			if !slices.Equal(waits, c.waits) {
				t.Fatalf("waited %d ms, want %d", waits, c.waits)
			}
		})
	}
}

var everyKind = []string{"3/s smooth", "3/s warmup 2s", "3/s burst 4", "7/13s", "3 calls/s, 10/7s burst 9"}

func drain(t *testing.T, key paceredis.Key) {
	t.Helper()
	for range 100 {
		if !try(t, key, 1) {
			return
		}
	}
	t.Fatal("the key is not limited")
}

func TestEveryKindKeepsTheRules(t *testing.T) {
	r := newRig(t)
	for name, rule := range map[string]func(*testing.T, paceredis.Key){
		"RetryAfter is enough and no less is": func(t *testing.T, key paceredis.Key) {
			drain(t, key)
			time.Sleep(retryAfter(t, key, 2) - 1)
			equal(t, "RetryAfter", retryAfter(t, key, 2), 1)
			time.Sleep(time.Nanosecond)
			take(t, key, 2)
		},
		"maxWait is inclusive": func(t *testing.T, key paceredis.Key) {
			drain(t, key)
			wait := statusOf(t, key).NextPermit
			for _, tooShort := range []time.Duration{math.MinInt64, wait - 1} {
				equal(t, "RetryAfter", refusal(t, begin(t, key, 1, tooShort).end()).RetryAfter, wait)
			}
			begin(t, key, 1, wait).passesAfter(t, wait)
		},
		"a near deadline is refused at once": func(t *testing.T, key paceredis.Key) {
			drain(t, key)
			before := statusOf(t, key)
			ctx, cancel := context.WithTimeout(t.Context(), before.NextPermit)
			defer cancel()
			_, err := key.Acquire(ctx, 1)
			matches(t, refusal(t, err), context.DeadlineExceeded)
			equal(t, "status", statusOf(t, key), before)
		},
		"a call that is done or negative takes nothing": func(t *testing.T, key paceredis.Key) {
			before := statusOf(t, key)
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			_, err := key.Acquire(ctx, 1)
			matches(t, err, context.Canceled)
			_, err = key.Acquire(t.Context(), -1)
			equal(t, "an error", err != nil, true)
			equal(t, "status", statusOf(t, key), before)
		},
		"Remaining counts the calls that pass": func(t *testing.T, key paceredis.Key) {
			for left := statusOf(t, key).Remaining; left > 0; left-- {
				equal(t, "Remaining", take(t, key, 1).Remaining, left-1)
			}
			equal(t, "one more", try(t, key, 1), false)
		},
		"Cancel gives all back, once": func(t *testing.T, key paceredis.Key) {
			before := statusOf(t, key)
			first := take(t, key, 2)
			must(t, first.Cancel(t.Context()))
			equal(t, "status", statusOf(t, key), before)
			take(t, key, 2)
			before = statusOf(t, key)
			must(t, first.Cancel(t.Context()))
			equal(t, "status", statusOf(t, key), before)
		},
		"an overrun is debt": func(t *testing.T, key paceredis.Key) {
			must(t, take(t, key, 1).Settle(t.Context(), 100))
			equal(t, "a long wait", retryAfter(t, key, 1) >= 13*time.Second, true)
		},
		"Pause holds every call": func(t *testing.T, key paceredis.Key) {
			must(t, key.Pause(t.Context(), time.Minute))
			equal(t, "status", statusOf(t, key), pace.Status{NextPermit: time.Minute})
			equal(t, "RetryAfter", retryAfter(t, key, 0), time.Minute)
			begin(t, key, 1, forever).passesAfter(t, time.Minute)
		},
		"Reset forgets usage, pause and refunds": func(t *testing.T, key paceredis.Key) {
			asNew, old := statusOf(t, key), take(t, key, 2)
			drain(t, key)
			must(t, key.Pause(t.Context(), time.Hour))
			must(t, key.Reset(t.Context()))
			equal(t, "status", statusOf(t, key), asNew)
			drain(t, key)
			must(t, old.Cancel(t.Context()))
			remaining(t, key, 0)
		},
		"state expires when it is like new": func(t *testing.T, key paceredis.Key) {
			asNew := statusOf(t, key)
			state, _ := r.stored()
			equal(t, "stored by Status", state, "")
			first := *take(t, key, 1)
			drain(t, key)
			_, life := r.stored()
			equal(t, "a life within the longest period", life > 0 && life <= 13*time.Second, true)
			time.Sleep(life) // the last moment at which the server still has it
			equal(t, "status", statusOf(t, key), asNew)
			equal(t, "Refill", take(t, key, 1).Refill, first.Refill)
		},
		"the clock steps back an hour": func(t *testing.T, key paceredis.Key) {
			drain(t, key)
			before := statusOf(t, key)
			r.step.Store(int64(-time.Hour))
			equal(t, "status", statusOf(t, key), before)
			begin(t, key, 1, forever).passesAfter(t, before.NextPermit)
		},
	} {
		for _, limit := range everyKind {
			r.run(t, name+"/"+limit, func(t *testing.T) { rule(t, r.key(t, limit)) })
		}
	}
}

func TestQuotas(t *testing.T) {
	r := newRig(t)
	r.run(t, "a drained bucket of 6 a minute is refused until 10 s", func(t *testing.T) {
		key := r.key(t, "6/min burst 6")
		take(t, key, 6)
		for left := 10 * time.Second; left > 0; left -= 40 * ms {
			equal(t, "RetryAfter", retryAfter(t, key, 1), left)
			time.Sleep(40 * ms)
		}
		take(t, key, 1)
	})
	r.run(t, "All charges every part or none", func(t *testing.T) {
		key := r.key(t, "2 calls/min, 100/min")
		take(t, key, 60)
		equal(t, "60 more", try(t, key, 60), false)
		take(t, key, 40)
		_, err := key.Acquire(t.Context(), 101)
		matches(t, err, pace.ErrTooLarge)
	})
	r.run(t, "Settle leaves PerCall parts alone", func(t *testing.T) {
		key := r.key(t, "5 calls/min, 100/min")
		must(t, take(t, key, 100).Settle(t.Context(), 0))
		remaining(t, key, 4)
	})
	r.run(t, "Settle refunds the difference, even if its context is done", func(t *testing.T) {
		key := r.key(t, "10000/min burst 10000")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		must(t, take(t, key, 8000).Settle(ctx, 500))
		remaining(t, key, 9500)
	})
	r.run(t, "a refund never fills past the burst", func(t *testing.T) {
		key := r.key(t, "1/s burst 10")
		grant := take(t, key, 5)
		time.Sleep(4 * time.Second)
		must(t, grant.Cancel(t.Context()))
		remaining(t, key, 10)
	})
	r.run(t, "a window refunds only an entry that still counts", func(t *testing.T) {
		key := r.key(t, "1000/min")
		first := take(t, key, 999)
		time.Sleep(30 * time.Second)
		take(t, key, 1)
		time.Sleep(31 * time.Second)
		take(t, key, 999)
		must(t, first.Cancel(t.Context()))
		remaining(t, key, 0)
	})
	r.run(t, "a grant describes the tightest part", func(t *testing.T) {
		grant := take(t, r.key(t, "1000/s burst 1000, 5 calls/min"), 10)
		equal(t, "rate", grant.Rate, pace.Per(5, time.Minute))
		equal(t, "remaining, refill and piece", [3]int64{int64(grant.Remaining), int64(grant.Refill), int64(grant.Piece)}, [3]int64{4, int64(time.Minute), 100})
	})
	r.run(t, "a chain refunds the shared link", func(t *testing.T) {
		total := r.key(t, "100/min")
		chain := pace.Chain(total, pace.New(parse(t, "1/min")))
		for range 100 {
			_, _ = chain.AcquireWithin(t.Context(), 1, 0)
		}
		remaining(t, total, 99)
	})
}

func TestWindowNeverAdmitsMoreThanItsPermits(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		permits       int
		period, every time.Duration
	}{{17, 30 * time.Second, 500 * ms}, {700, 3 * time.Second, 4 * ms}} {
		limit := pace.Window(c.permits, c.period)
		r.run(t, limit.String(), func(t *testing.T) {
			key, general := r.process(limit).For("k"), paceredis.New(r.general, "general", limit).For("k")
			var granted []time.Time
			for start := time.Now(); time.Since(start) < 3*c.period; time.Sleep(c.every) {
				passed := try(t, key, 1)
				equal(t, "the general way", try(t, general, 1), passed)
				if passed {
					granted = append(granted, time.Now())
				}
			}
			for i := c.permits; i < len(granted); i++ {
				equal(t, "a period apart", granted[i].Sub(granted[i-c.permits]) >= c.period, true)
			}
			equal(t, "98% of the quota", len(granted)*100 >= 3*c.permits*98, true)
			state, life := r.stored()
			equal(t, "at most 770 entries", len(state) <= 174+16*770, true)
			equal(t, "kept for a period", life, granted[len(granted)-1].Add(c.period).Truncate(ms).Sub(time.Now().Truncate(ms)))
		})
	}
}

func TestExtremesSaturate(t *testing.T) {
	r := newRig(t)
	for _, limit := range []pace.Limit{
		pace.Smooth(pace.PerSecond(math.SmallestNonzeroFloat64)),
		pace.WarmUp(pace.PerSecond(1e-12), forever),
		pace.Bucket(pace.Per(1, forever), 1),
		pace.Window(1, forever),
	} {
		r.run(t, limit.String(), func(t *testing.T) {
			key := r.process(limit).For("k")
			must(t, take(t, key, 1).Settle(t.Context(), math.MaxInt))
			time.Sleep(24 * time.Hour)
			equal(t, "centuries to wait", retryAfter(t, key, 1) > forever/2, true)
			begin(t, key, 1, forever).leave(t)
		})
	}
	for _, limit := range []pace.Limit{
		pace.Smooth(pace.PerSecond(math.MaxFloat64)),
		pace.Smooth(pace.PerSecond(math.Inf(1))),
		pace.Bucket(pace.PerSecond(1e12), math.MaxInt),
		pace.Window(math.MaxInt, time.Second),
	} {
		r.run(t, limit.String(), func(t *testing.T) {
			key := r.process(limit).For("k")
			equal(t, "plenty left", take(t, key, math.MaxInt/2).Remaining > math.MaxInt/4, true)
			must(t, key.Pause(t.Context(), forever))
			equal(t, "RetryAfter", retryAfter(t, key, 1), forever)
		})
	}
}

func TestHugeOverrunOnALongLogIsPaidInFull(t *testing.T) {
	r := newTrialRig(t)
	r.run(t, "over many periods", func(t *testing.T) {
		key, local := r.key(t, "300/s"), pace.New(parse(t, "300/s"))
		for i := range 200 {
			time.Sleep(3 * ms)
			want, err := local.Acquire(t.Context(), 1)
			must(t, err)
			if got := take(t, key, 1); i == 199 {
				must(t, got.Settle(t.Context(), 1_000_000))
				must(t, want.Settle(t.Context(), 1_000_000))
			}
		}
		for _, idle := range []time.Duration{0, 700 * ms, 2500 * ms, 3000 * time.Second, 330 * time.Second, 400 * ms, 400 * ms} {
			time.Sleep(idle)
			must(t, key.Pause(t.Context(), 0)) // which writes the key
			equal(t, "status", statusOf(t, key), local.Status())
		}
	})
}
