package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/storetest"
)

// A worker makes random calls on a subject, through one of its limiters.
type worker struct {
	*subject
	limiter storetest.Limiter
	wrapped pace.Acquirer
	cost    int // as in wrapper
	random  *rand.Rand
}

func (s *subject) hire(around wrapper, newRandom func() *rand.Rand) (hired []worker) {
	for _, l := range s.limiters {
		forWorker := around.wrap(l)
		for range workers / len(s.limiters) {
			hired = append(hired, worker{s, l, forWorker(len(hired)), around.cost, newRandom()})
		}
	}
	return hired
}

func unexpected(err error) bool {
	return err != nil && !errors.Is(err, pace.ErrRefused) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

func (w worker) work(ctx context.Context, t *testing.T) {
	for ctx.Err() == nil {
		var err error
		switch roll, start := w.random.IntN(10_000), time.Now(); {
		case roll < 3:
			err = w.limiter.Reset(t.Context())
			// Besides a full burst, those who were in line still pass.
			w.ledger.credit(start, burst+workers*largest)
		case roll < 20:
			err = w.limiter.Pause(t.Context(), w.soon())
		case roll < 100:
			err = w.limiter.SetLimit(w.limits[roll%2])
		case roll < 200:
			_, err = w.limiter.Status(t.Context())
		case roll < 300:
			_, err = w.limiter.Usage(t.Context())
		case roll < 1500:
			err = w.stranger(ctx, fmt.Sprint(w.random.Uint64()))
		case roll < 2500:
			var granted bool
			if granted, err = storetest.Try(ctx, w.limiter, 1); granted {
				w.ledger.debit(start, 1)
			}
		case roll < 3000:
			if err = w.limiter.Wait(ctx); err == nil {
				w.ledger.debit(start, 1)
			}
		default:
			err = w.call(ctx)
		}
		if unexpected(err) {
			t.Errorf("%s: %v", w.name, err)
		}
	}
}

func (w worker) soon() time.Duration {
	return time.Duration(w.random.Int64N(int64(30 * time.Millisecond)))
}

// call acquires with some maxWait or other, and may give up, settle or cancel.
func (w worker) call(ctx context.Context) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	maxWait := time.Hour
	switch w.random.IntN(4) {
	case 0:
		maxWait = w.soon()
	case 1:
		defer time.AfterFunc(w.soon(), cancel).Stop()
	}
	start, n := time.Now(), w.random.IntN(largest+1)
	grant, err := w.wrapped.AcquireWithin(waiting, n, maxWait)
	if err != nil {
		return err
	}
	defer grant.Done()
	if err := w.use(&grant); err != nil {
		return err
	}
	switch ctx, actual := context.WithoutCancel(ctx), w.random.IntN(largest+1); w.random.IntN(8) {
	case 0:
		return grant.Cancel(ctx)
	case 1:
		w.ledger.debit(start, cmp.Or(w.cost, min(n, actual)))
		return grant.Settle(ctx, actual)
	}
	w.ledger.debit(start, cmp.Or(w.cost, n))
	return nil
}

// use does a grant's work, and reports on it.
func (w worker) use(grant *pace.Grant) error {
	defer w.working.Add(-1)
	if working := int(w.working.Add(1)); w.places > 0 && working > w.places {
		return fmt.Errorf("%d calls are in flight", working)
	}
	switch roll := w.random.IntN(2000); {
	case roll == 0:
		grant.Throttled(w.soon())
	case roll < 400:
		time.Sleep(w.soon() / 4)
	default:
		grant.Accepted()
	}
	return nil
}
