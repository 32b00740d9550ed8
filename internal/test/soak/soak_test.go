// Package soak mixes every verb on the real clock for minutes:
//
//	go test ./internal/test/soak -v -timeout 0 -soak 5m
package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
)

var length = flag.Duration("soak", 0, "how long to soak; 0 skips it")

const (
	round   = 5 * time.Second
	workers = 6 // for each subject
	largest = 3 // permits in a call

	// No limit below grants more than burst + perSecond * t.
	burst, perSecond = 100, 500
)

// Each subject moves between the two limits of a pair.
var limitPairs = [][2]string{
	{"500/s burst 100", "400/s burst 80"},
	{"500/s smooth burst 97", "400/s smooth burst 97"},
	{"500/s warmup 1s burst 97", "400/s warmup 2s burst 97"},
	{"100/200ms", "80/200ms"},
	{"400 calls/s, 500/s burst 100", "300 calls/s, 400/s burst 100"},
}

func TestSoak(t *testing.T) {
	if *length == 0 {
		t.Skip("give -soak a length")
	}
	client := redistest.Start(t).Client()
	var subjects []*subject
	for _, texts := range limitPairs {
		var limits [2]pace.Limit
		for i, text := range texts {
			if err := limits[i].UnmarshalText([]byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		subjects = append(subjects, local(limits), keyed(limits), shared(client, limits))
	}

	var first usage
	for number := range int(max(*length/round, 3)) {
		ctx, stop := context.WithTimeout(t.Context(), round)
		var all sync.WaitGroup
		for i, s := range subjects {
			for worker := range workers {
				all.Go(func() { s.work(ctx, t, rand.New(rand.NewPCG(uint64(number), uint64(i*workers+worker)))) })
			}
		}
		all.Wait()
		stop()

		granted, nearest := 0, 0.0
		for _, s := range subjects {
			permits, share := s.ledger.audit()
			if share > 1 || permits < perSecond/2 {
				t.Errorf("%s: %d permits in the round, and %.1f%% of the bound in one span", s.name, permits, 100*share)
			}
			granted, nearest = granted+permits, max(nearest, share)
		}
		now := measure()
		t.Logf("round %d: %d permits, at most %.1f%% of the bound, %+v", number+1, granted, 100*nearest, now)
		if number < 2 {
			first = now // pools and tables have reached their size
		} else if now.goroutines > first.goroutines || now.heapKB > 2*first.heapKB {
			t.Errorf("grew from %+v to %+v", first, now)
		}
	}
}

type usage struct{ goroutines, heapKB int }

func measure() usage {
	time.Sleep(time.Second) // for the last refunds to reach Redis
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return usage{runtime.NumGoroutine(), int(stats.HeapAlloc / 1000)}
}

func (s *subject) work(ctx context.Context, t *testing.T, random *rand.Rand) {
	for ctx.Err() == nil {
		var err error
		switch roll, start := random.IntN(10_000), time.Now(); {
		case roll < 3:
			err = s.reset(t.Context())
			// Besides a full burst, those who had a place in line still pass.
			s.ledger.credit(start, burst+workers*largest)
		case roll < 20:
			err = s.Pause(t.Context(), time.Duration(random.IntN(30))*time.Millisecond)
		case roll < 100:
			err = s.setLimit(s.limits[roll%2])
		case roll < 300:
			err = s.status(t.Context())
		case roll < 1500:
			s.stranger(ctx, fmt.Sprint(random.Uint64()))
		case roll < 3000 && s.try != nil:
			if s.try(1) {
				s.ledger.debit(start, 1)
			}
		default:
			err = s.call(ctx, random)
		}
		if err != nil && !errors.Is(err, pace.ErrRefused) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}

// call acquires with some patience or other, and may give up, settle or cancel.
func (s *subject) call(ctx context.Context, random *rand.Rand) error {
	soon := func() time.Duration { return time.Duration(random.Int64N(int64(30 * time.Millisecond))) }
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	maxWait := time.Hour
	switch random.IntN(4) {
	case 0:
		maxWait = soon()
	case 1:
		defer time.AfterFunc(soon(), cancel).Stop()
	}
	start, n := time.Now(), random.IntN(largest+1)
	grant, err := s.AcquireWithin(waiting, n, maxWait)
	if err != nil {
		return err
	}
	switch ctx, actual := context.WithoutCancel(ctx), random.IntN(largest+1); random.IntN(8) {
	case 0:
		return grant.Cancel(ctx)
	case 1:
		s.ledger.debit(start, min(n, actual))
		return grant.Settle(ctx, actual)
	}
	s.ledger.debit(start, n)
	return nil
}
