package paceredis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

func TestStateFollowsAChangedLimit(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		from, to string
		taken    int
		want     pace.Status
	}{
		{"10/min burst 10", "10000/min burst 10000", 10, pace.Status{NextPermit: 6 * ms}},
		{"10/min", "10000/min", 10, pace.Status{Remaining: 9990}},
		{"10000/min burst 10000", "10/min burst 10", 10, pace.Status{Remaining: 10}},
		{"100/min", "10/h", 50, pace.Status{NextPermit: time.Hour}},
		{"0.01/s smooth burst 0", "100/s smooth burst 0", 1, pace.Status{NextPermit: 10 * ms}},
		{"10/s smooth", "100/s smooth", 5, pace.Status{Remaining: 51}},
		{"10/min", "10/min burst 10", 10, pace.Status{Remaining: 10}},
		{"10/s, 20/h", "20/h, 5 calls/s, 30/s", 8, pace.Status{Remaining: 5}},
		{"10/day", "100/s, 30/30day", 10, pace.Status{Remaining: 20}},
		{"10/day", "30/calendar month", 10, pace.Status{Remaining: 20}},
		{"10/calendar day", "30/calendar week in Asia/Tokyo", 10, pace.Status{Remaining: 20}},
		{"30/calendar month", "10/h", 25, pace.Status{NextPermit: time.Hour}},
		{"100/s smooth burst 0", "1/h smooth burst 0", 100, pace.Status{NextPermit: time.Second}},
		{"10/s, 20/h", "20/h, 30/s", 8, pace.Status{Remaining: 12}},
	} {
		r.run(t, "SetLimit from "+c.from+" to "+c.to, func(t *testing.T) {
			keyed := r.process(parse(t, c.from))
			take(t, keyed.For("k"), c.taken)
			must(t, keyed.SetLimit(parse(t, c.to)))
			equal(t, "limit", keyed.Limit(), parse(t, c.to))
			equal(t, "status", statusOf(t, keyed.For("k")), c.want)
		})
		r.run(t, "restart from "+c.from+" to "+c.to, func(t *testing.T) {
			take(t, r.key(t, c.from), c.taken)
			equal(t, "status", statusOf(t, r.key(t, c.to)), c.want)
		})
	}
}

func TestSetLimit(t *testing.T) {
	r := newRig(t)
	r.run(t, "to an equal or invalid limit changes nothing", func(t *testing.T) {
		limit := parse(t, "10/s burst 10")
		keyed, granted := r.process(limit), 0
		for range 101 {
			must(t, keyed.SetLimit(limit))
			equal(t, "an error", keyed.SetLimit(pace.Limit{}) != nil, true)
			for try(t, keyed.For("k"), 1) {
				granted++
			}
			time.Sleep(100 * ms)
		}
		equal(t, "grants", granted, 110)
	})
	r.run(t, "applies from when it was called", func(t *testing.T) {
		keyed := r.process(parse(t, "1/s burst 100"))
		take(t, keyed.For("k"), 100)
		time.Sleep(10 * time.Second)
		must(t, keyed.SetLimit(parse(t, "10/s burst 100")))
		time.Sleep(2 * time.Second)
		remaining(t, keyed.For("k"), 30)
	})
	r.run(t, "voids refunds if a meter moves in the receipt", func(t *testing.T) {
		keyed := r.process(parse(t, "9/s burst 9, 50/min burst 30"))
		grant := take(t, keyed.For("k"), 5)
		must(t, keyed.SetLimit(parse(t, "50/min burst 30")))
		remaining(t, keyed.For("k"), 25)
		must(t, grant.Cancel(t.Context()))
		remaining(t, keyed.For("k"), 25)
	})
	r.run(t, "through unlimited clears debt", func(t *testing.T) {
		keyed := r.process(parse(t, "2/s smooth"))
		take(t, keyed.For("k"), 1000)
		must(t, keyed.SetLimit(pace.Unlimited()))
		take(t, keyed.For("k"), 1000)
		must(t, keyed.SetLimit(parse(t, "2/s smooth")))
		remaining(t, keyed.For("k"), 3)
	})
}

func TestProcessesThatDisagree(t *testing.T) {
	r := newRig(t)
	r.run(t, "do not refill the key by taking turns", func(t *testing.T) {
		keys, granted := []paceredis.Key{r.key(t, "10/h"), r.key(t, "20/h burst 20"), r.key(t, "1/h smooth burst 5")}, 0
		for i := range 300 {
			if try(t, keys[i%3], 1) {
				granted++
			}
		}
		equal(t, "grants, which the largest limit allows or began too late to see", granted, 21)
	})
	for low, wait := range map[string]time.Duration{"1/s burst 10": time.Second, "1/s smooth": time.Minute, "10/h": time.Hour} {
		r.run(t, "leave no long debt under "+low, func(t *testing.T) {
			take(t, r.key(t, low), 1)
			take(t, r.key(t, "1G/h"), 1_000_000)
			equal(t, "status", statusOf(t, r.key(t, low)), pace.Status{NextPermit: wait})
		})
	}
	r.run(t, "are not locked out by one that has used up a lower limit", func(t *testing.T) {
		old, upgraded := r.key(t, "10/day burst 10"), r.key(t, "100/s burst 10")
		take(t, old, 10)
		try(t, upgraded, 1)
		for i := range 10 {
			time.Sleep(300 * ms)
			if i >= 5 {
				equal(t, "the old limit grants", try(t, old, 1), false)
			}
			take(t, upgraded, 1)
		}
	})
	r.run(t, "keep at most eight editions", func(t *testing.T) {
		for i := range 20 {
			take(t, r.key(t, fmt.Sprintf("%d/h burst 50", i+1)), 1)
		}
		state, _ := r.stored()
		equal(t, "size", len(state), 46+8*92+20*24)
		remaining(t, r.key(t, "1/h burst 50"), 30)
	})
}
