package pace_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pace/pace"
)

// withPlaces runs test under limits of each kind that have permits to spare.
func withPlaces(t *testing.T, places int, test func(t *testing.T, s *subject)) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"unlimited", "1k/s smooth", "1k/s burst 100", "1k/s warmup 0s burst 100", "1k/s", "1k calls/s, 1k/s burst 100"} {
			test(t, newSubject(text, pace.MaxInFlight(places)))
		}
	})
}

func (s *subject) wantInFlight(want int) {
	s.t.Helper()
	equal(s.t, "in flight", s.Status().InFlight, want)
}

func TestEachEndOfAGrantFreesOnePlaceOnce(t *testing.T) {
	withPlaces(t, 5, func(t *testing.T, s *subject) {
		kept := s.take(1)
		for _, end := range []func(*pace.Grant) error{
			func(g *pace.Grant) error { g.Done(); return nil },
			func(g *pace.Grant) error { return g.Settle(t.Context(), 2) },
			func(g *pace.Grant) error { return g.Settle(t.Context(), 3) },
			func(g *pace.Grant) error { return g.Cancel(cancelled()) },
		} {
			grant := s.take(2)
			s.wantInFlight(2)
			must(t, end(grant))
			s.wantInFlight(1)
			must(t, end(grant))
			grant.Done()
			s.wantInFlight(1)
		}
		twin := *kept
		kept.Done()
		twin.Done()
		s.wantInFlight(0)
	})
}

func TestSettleAfterDoneStillActs(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("10/min", pace.MaxInFlight(1))
		grant := s.take(8)
		grant.Done()
		s.wantRemaining(2)
		must(t, grant.Settle(t.Context(), 3))
		s.wantRemaining(7)
	})
}

func TestTryAndWaitNeedAPlaceAndHoldNone(t *testing.T) {
	withPlaces(t, 1, func(t *testing.T, s *subject) {
		equal(t, "tries", s.TryAcquire(1) && s.TryAcquire(2), true)
		must(t, s.Wait(t.Context()))
		s.wantInFlight(0)

		grant := s.take(1)
		equal(t, "try", s.TryAcquire(1) || s.TryAcquire(0), false)
		equal(t, "status", s.Status(), pace.Status{InFlight: 1})
		time.AfterFunc(second, grant.Done)
		must(t, s.Wait(t.Context()))
		equal(t, "time", s.elapsed(), second)
		s.wantInFlight(0)
	})
}

func TestPlacesGoToWaitersInOrder(t *testing.T) {
	withPlaces(t, 2, func(_ *testing.T, s *subject) {
		for i, c := range s.joinMany(8) {
			c.endsAt(time.Duration(max(i-1, 0))*second, nil)
			if i > 0 {
				s.wantInFlight(2)
				time.Sleep(second)
				c.grant.Done()
			}
		}
	})
}

func TestPermitsAreTakenWhenThePlaceIs(t *testing.T) {
	onEachKind(t, func(_ *testing.T, s *subject) {
		first, line := s.take(1), s.joinMany(2)
		time.Sleep(time.Minute)
		first.Done()
		line[0].endsAt(time.Minute, nil)
		line[0].grant.Done()
		s.wantInFlight(0) // one who waits for a permit has no place yet
		line[1].endsAt(time.Minute+second, nil)
		s.wantInFlight(1)
	}, pace.MaxInFlight(1))
}

func TestWaitForAPlaceRunsToItsBoundAndSaysWhy(t *testing.T) {
	withPlaces(t, 1, func(t *testing.T, s *subject) {
		s.take(1)
		for _, maxWait := range []time.Duration{0, second} {
			_, err := s.AcquireWithin(t.Context(), 1, maxWait)
			equal(t, "time", s.elapsed(), maxWait)
			equal(t, "retry after", retryAfter(t, err), 100*ms)
			says(t, err, "MaxInFlight")
			isNot(t, err, context.DeadlineExceeded)
		}
		_, err := s.Acquire(within(t, second), 1)
		near(t, "time", s.elapsed(), 2*second, 1)
		says(t, refused(t, err), "MaxInFlight")
		is(t, err, context.DeadlineExceeded)

		s.join(1, forever).leave()
		equal(t, "status", s.Status(), pace.Status{InFlight: 1})
	})
}

// On the real clock the context has ended by the time that the waiter wakes.
func TestWaitForAPlaceSaysWhyAfterItsContextHasEnded(t *testing.T) {
	for _, build := range []builder{newLimiter, newKey} {
		s := build(t, parse(t, "unlimited"), pace.MaxInFlight(1))
		s.take(1)
		_, err := s.Acquire(within(t, 200*ms), 1)
		says(t, refused(t, err), "MaxInFlight")
	}
}

func TestCallWhosePermitsAreTooFarDoesNotWaitForAPlace(t *testing.T) {
	onEachKind(t, func(t *testing.T, s *subject) {
		s.take(1)
		hasty := s.join(1, second-1)
		hasty.endsAt(0, pace.ErrRefused)
		equal(t, "retry after", retryAfter(t, hasty.err), second)

		ahead := s.join(1, time.Minute)
		time.Sleep(5 * second)
		s.join(1, second-1).endsAt(5*second, pace.ErrRefused)
		behind := s.join(1, 2*second)
		behind.endsAt(7*second, pace.ErrRefused)
		ahead.leave()
	}, pace.MaxInFlight(1))
}

func TestPlacesOutliveResetSetLimitAndIdleness(t *testing.T) {
	withPlaces(t, 1, func(t *testing.T, s *subject) {
		grant := s.take(1)
		for _, change := range []func(){s.Reset, func() { s.set("5/s burst 5") }, func() { s.set("unlimited") }, func() { time.Sleep(year) }} {
			change()
			s.wantInFlight(1)
			equal(t, "try", s.TryAcquire(1), false)
		}
		must(t, grant.Cancel(t.Context()))
		equal(t, "try", s.TryAcquire(1), true)
	})
}

func TestPlacesAreNeitherExceededNorLost(t *testing.T) {
	const places = 3
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"1M/s burst 1k", "1k/s burst 2", "100/100ms"} {
			s := newSubject(text, pace.MaxInFlight(places))
			var working atomic.Int64
			together(100, func(d dice) {
				for range 20 {
					ctx, cancel := context.WithTimeout(t.Context(), pick(d, ms, 20*ms, year))
					grant, err := s.AcquireWithin(ctx, d.IntN(3), pick(d, 0, 10*ms, forever))
					if cancel(); err != nil {
						continue
					}
					if now := working.Add(1); now > places {
						t.Errorf("%s: %d calls in flight", text, now)
					}
					time.Sleep(pick(d, 0, ms))
					working.Add(-1)
					if d.IntN(2) == 0 {
						grant.Done()
					} else if err := grant.Settle(ctx, d.IntN(3)); err != nil {
						t.Error(err)
					}
				}
			})
			s.wantInFlight(0)
		}
	})
}
