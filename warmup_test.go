package pace_test

import (
	"math/big"
	"testing"
	"time"

	"github.com/pace/pace"
)

// refWarmUp counts coldness in permits, as Guava does, in exact fractions.
type refWarmUp struct {
	stable, period, storable *big.Rat // nanoseconds
	threshold, most, slope   *big.Rat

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

// acquire returns the time of the grant.
func (w *refWarmUp) acquire(n int, now time.Duration) time.Duration {
	if idle := minus(minus(ratio(now), w.storable), w.paidUntil); idle.Sign() > 0 {
		w.coldness = lesser(plus(w.coldness, times(idle, over(w.most, w.period))), w.most)
		w.paidUntil = plus(w.paidUntil, idle)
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
	limit := pace.WarmUp(rate, period).WithColdFactor(float64(coldFactor)).WithBurst(burst)
	return limit, newRefWarmUp(exact, period, coldFactor, burst), float64(burst) + float64(period)/interval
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
