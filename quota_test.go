package pace_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestAllChargesEveryPartOrNone(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"10/h, 4/s burst 4", "4/s burst 4, 10/h"} {
			s := newSubject(text)
			s.take(4)
			for range 100 {
				equal(t, "try", s.TryAcquire(1), false)
			}
			s.join(4, forever).leave()
			equal(t, "wait for the bucket", s.take(4).Waited, second)
			equal(t, "wait for the window", s.refusal(3), time.Hour-second)
			equal(t, "wait for the last two", s.take(2).Waited, 500*ms)
		}
	})
}

func TestAllChargesAWaiterWhenItsLastPartIsReady(t *testing.T) {
	onBoth(t, func(_ *testing.T, newSubject maker) {
		s := newSubject("1/s burst 1, 2/min")
		for i, waiter := range s.joinMany(5) {
			waiter.endsAt([]time.Duration{0, 1, 60, 61, 120}[i]*second, nil)
		}
	})
}

func TestPerCallCountsCallsWhateverTheirSize(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		for _, text := range []string{"3 calls/min", "1 call/min burst 3", "1 call/min smooth burst 2"} {
			s := newSubject(text)
			for _, n := range []int{0, 1000, 0, math.MaxInt} {
				equal(t, text, s.TryAcquire(n), true)
			}
			s.wantRemaining(1)
			s.wantWaits(0, time.Minute)
		}
	})
}

func TestOnlyCancelRefundsPerCallParts(t *testing.T) {
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("5 calls/min, 1000/min")
		must(t, s.take(100).Settle(t.Context(), 0))
		must(t, s.take(100).Settle(t.Context(), 200))
		s.wantRemaining(3)
		must(t, s.take(100).Cancel(t.Context()))
		must(t, s.take(0).Cancel(t.Context()))
		s.wantRemaining(3)
	})
}

// meteredAPI allows 500 requests and 200,000 tokens in any minute.
type meteredAPI struct {
	mu                       sync.Mutex
	recent                   []spending
	tokens, refusals, served int
}

type spending struct {
	at      time.Duration
	permits int
}

func (api *meteredAPI) call(now time.Duration, tokens int) {
	api.mu.Lock()
	defer api.mu.Unlock()
	for len(api.recent) > 0 && now-api.recent[0].at >= time.Minute {
		api.tokens -= api.recent[0].permits
		api.recent = slices.Delete(api.recent, 0, 1)
	}
	if len(api.recent) == 500 || api.tokens+tokens > 200_000 {
		api.refusals++
		return
	}
	api.recent = append(api.recent, spending{now, tokens})
	api.tokens += tokens
	api.served += tokens
}

func TestWorkersWhoOverestimateUseAQuotaAndAreNeverRefused(t *testing.T) {
	const minutes, estimate = 20, 2000
	onBoth(t, func(t *testing.T, newSubject maker) {
		s := newSubject("500 calls/min, 200k/min")
		ctx := within(t, minutes*time.Minute)
		var api meteredAPI
		var workers sync.WaitGroup
		for i := range uint64(200) {
			workers.Go(func() {
				random := rand.New(rand.NewPCG(i, 0))
				for grant, err := s.Acquire(ctx, estimate); err == nil; grant, err = s.Acquire(ctx, estimate) {
					tokens := 100 + random.IntN(1000)
					api.call(s.elapsed(), tokens)
					time.Sleep(time.Duration(200+random.IntN(3000)) * ms)
					if err := grant.Settle(ctx, tokens); err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		equal(t, "refusals", api.refusals, 0)
		if used := float64(api.served) / (minutes * 200_000); used < 0.95 {
			t.Fatalf("only %.1f%% of the tokens were used", 100*used)
		}
	})
}
