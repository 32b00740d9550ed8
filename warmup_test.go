package pace_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// refWarmUp counts coldness in permits, as Guava does, in exact fractions.
type refWarmUp struct {
	stable, period, storable *big.Rat // nanoseconds
	threshold, most, slope   *big.Rat

	growsTo *big.Rat // with a default burst, the most time that it stores once warm

	coldness, paidUntil *big.Rat
}

func newRefWarmUp(rate *big.Rat, period time.Duration, coldFactor, burst int) *refWarmUp {
	w := &refWarmUp{stable: over(ratio(1), rate), period: ratio(period), storable: over(ratio(burst), rate), paidUntil: ratio(0)}
	cold := times(w.stable, ratio(coldFactor))
	steep := over(times(ratio(2), w.period), plus(w.stable, cold))
	w.threshold = over(w.period, times(ratio(2), w.stable))
	w.most, w.slope = plus(w.threshold, steep), over(minus(cold, w.stable), steep)
	w.coldness = w.most
	return w
}

// triangle is the area between the price line and the stable price, up to the coldness.
func (w *refWarmUp) triangle() *big.Rat {
	side := minus(w.coldness, lesser(w.coldness, w.threshold))
	return over(times(times(side, side), w.slope), ratio(2))
}

// stores is the most idle time that it keeps.
func (w *refWarmUp) stores() *big.Rat {
	if w.growsTo == nil {
		return w.storable
	}
	return greater(w.storable, lesser(times(minus(w.most, w.coldness), w.stable), w.growsTo))
}

// acquire returns the time of the grant.
func (w *refWarmUp) acquire(n int, now time.Duration) time.Duration {
	if idle := minus(minus(ratio(now), w.stores()), w.paidUntil); idle.Sign() > 0 {
		w.coldness = lesser(plus(w.coldness, times(idle, over(w.most, w.period))), w.most)
		w.paidUntil = minus(ratio(now), w.stores())
	}
	granted, before := max(now, time.Duration(saturated(ceiling(w.paidUntil)))), w.triangle()
	w.coldness = minus(w.coldness, lesser(ratio(n), w.coldness))
	w.paidUntil = plus(w.paidUntil, plus(times(ratio(n), w.stable), minus(before, w.triangle())))
	return granted
}

// warmUp returns a random WarmUp, its reference and about its burst and ramp in permits.
func (d dice) warmUp(interval float64) (pace.Limit, *refWarmUp, float64) {
	rate, exact := d.rate(interval)
	// A period of a few nanoseconds would be cooled by rounding alone.
	period, coldFactor, burst := 20+d.duration(1000*max(interval, 1)), d.size(10), d.size(20)-1
	limit := pace.WarmUp(rate, period).WithColdFactor(float64(coldFactor))
	if d.IntN(2) == 0 || interval < 1e4 { // where 10 ms are too many permits to drain
		return limit.WithBurst(burst), newRefWarmUp(exact, period, coldFactor, burst), float64(burst) + float64(period)/interval
	}
	burst = int(saturated(times(exact, ratio(10*ms))))
	ref := newRefWarmUp(exact, period, coldFactor, burst)
	ref.growsTo = lesser(ratio(second), times(ratio(20), ref.stable))
	return limit, ref, float64(burst) + float64(period)/interval
}

func TestWarmUpPaysTheAreaUnderItsPriceLine(t *testing.T) {
	forSeeds(t, func(t *testing.T, d dice, build builder, keyed bool) {
		interval := d.interval()
		limit, ref, permits := d.warmUp(interval)
		s := build(t, limit)
		if keyed {
			ref.paidUntil = minus(ratio(0), ref.storable)
		}
		// Rounding of the curve is carried along by cooling, so a history is short.
		for step := 0; step < 30 && s.elapsed() < 100*year; step++ {
			if d.IntN(5) == 0 {
				time.Sleep(d.duration(2 * permits * interval))
			}
			n := d.size(min(permits/2, float64(year)/interval))
			want := ref.acquire(n, s.elapsed())
			s.take(n)
			near(t, limit.String(), s.elapsed(), want, 100+want/1e12)
		}
	})
}

func TestWarmUpKeepsItsOwnPromises(t *testing.T) {
	forSeeds(t, func(t *testing.T, d dice, build builder, _ bool) {
		interval := min(d.interval(), float64(time.Hour))
		limit, _, permits := d.warmUp(interval)
		if rate, _ := d.rate(interval); d.IntN(3) == 0 {
			start := pace.Per(rate.Permits()/float64(d.size(1e6)), rate.Period())
			limit = pace.WarmUp(rate, d.duration(permits*interval)).WithStartRate(start).WithBurst(d.size(50))
		}
		s := build(t, limit)
		for range 20 {
			time.Sleep(d.duration(2 * permits * interval))
			remaining := s.Status().Remaining
			equal(t, limit.String()+": calls that passed", s.drain(), remaining)

			waiter := s.join(d.size(permits), forever)
			wait := s.refusal(1)
			time.Sleep(wait - 1)
			equal(t, limit.String()+": try just before RetryAfter", s.TryAcquire(1), false)
			time.Sleep(time.Nanosecond)
			equal(t, limit.String()+": try at RetryAfter", s.TryAcquire(1), true)
			<-waiter.done
		}
	})
}

// shed offers tries at a rate for a time, evenly or at random, and counts the grants.
func shed(s *subject, d dice, perSecond float64, even bool, span time.Duration) (granted float64) {
	for end := s.elapsed() + span; s.elapsed() < end; {
		if s.TryAcquire(1) {
			granted++
		}
		gap := float64(second) / perSecond
		if !even {
			gap *= d.ExpFloat64()
		}
		time.Sleep(time.Duration(gap))
	}
	return granted
}

func TestWarmUpThatShedsGetsWarm(t *testing.T) {
	for _, c := range []struct {
		rate   float64
		period time.Duration
	}{{2, 4 * second}, {2, 30 * second}, {10, 500 * ms}, {10, 10 * second}, {50, 5 * second}, {1000, second}, {50_000, 100 * ms}} {
		for _, load := range []float64{0.7, 1, 1.2, 3} {
			for _, even := range []bool{true, false} {
				synctest.Test(t, func(t *testing.T) {
					grants := func(limit pace.Limit) float64 {
						s, d := newLimiter(t, limit), dice{rand.New(rand.NewPCG(1, 2))}
						shed(s, d, load*c.rate, even, 10*c.period/time.Duration(max(1, c.rate/10_000)))
						return shed(s, d, load*c.rate, even, time.Duration(3000/c.rate*float64(second)))
					}
					limit := pace.WarmUp(pace.PerSecond(c.rate), c.period)
					if share := grants(limit) / grants(pace.Smooth(pace.PerSecond(c.rate))); share < 0.9 {
						t.Errorf("%v at a load of %v, even %v: %.2f of Smooth's grants", limit, load, even, share)
					}
				})
			}
		}
	}
}

func TestWarmedWarmUpPassesEveryTryBelowItsRate(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("10/s warmup 500ms")
		for i := range 50 {
			equal(t, "try", s.TryAcquire(1) || i < 10, true)
			time.Sleep(120 * ms)
		}
	})
}

func TestColdWarmUpGrantsNoMoreThanAWaiterGets(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, gap := range []time.Duration{ms, 30 * ms, 700 * ms} {
			var waited []time.Duration
			for waiter := newSubject("50/s warmup 5s"); waiter.elapsed() < 6*second; {
				waiter.take(1)
				waited = append(waited, waiter.elapsed())
			}
			s, granted := newSubject("50/s warmup 5s"), 0
			for ; s.elapsed() < 5*second; time.Sleep(gap) {
				granted += s.drain()
				equal(t, "no sooner than the waiter", s.elapsed() >= waited[granted-1], true)
			}
			time.Sleep(6 * second)
			equal(t, "burst once it has cooled", s.drain(), 1)
		}
	})
}

func TestStartRateClimbsInAStraightLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newLimiter(t, parse(t, "50000/s warmup 10s from 500/s"))
		for range 2 {
			start, granted := s.elapsed(), 0.0
			for s.elapsed() < start+12*second {
				s.take(50)
				// It had stored 10 ms if it has been idle.
				at := (s.elapsed() - start + min(start, 10*ms)).Seconds()
				ramp := min(at, 10)
				if want := 500*ramp + 4950*ramp*ramp/2 + 50000*(at-ramp); granted > 0 && math.Abs(granted-want) > 0.01 {
					t.Fatalf("%v permits in %v s, not %v", granted, at, want)
				}
				granted += 50
			}
			time.Sleep(11 * second)
		}
	})
}
