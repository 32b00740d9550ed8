package storetest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pace/pace"
)

// A Load is what the callers of one process do.
type Load struct {
	Callers int           // each makes one call after another
	Calls   int           // for each caller; 0 is until the load is stopped
	Every   time.Duration // if set, a further caller arrives this often and makes one call

	Permits int
	MaxWait time.Duration
	GiveUp  time.Duration // if set, a call is cancelled after this long
	Rest    time.Duration // after a refusal

	Work time.Duration // between a grant and its end
	Cost int           // if set, a grant is settled at this
	Keep bool          // a grant never ends, and so keeps its place in flight
}

// A Record tells of one granted call. It took effect between its two times, which
// are on the wall clock, as all processes of a machine share that.
type Record struct{ Asked, Granted int64 }

// Run offers the load until it is through or ctx ends, and calls record for each
// grant. It returns the first error that is neither a refusal nor a cancellation.
func (l Load) Run(ctx context.Context, limiterOf func(caller int) pace.Acquirer, record func(Record)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var callers sync.WaitGroup
	start := func(caller, calls int) {
		callers.Go(func() {
			limiter := limiterOf(caller)
			for made := 0; ctx.Err() == nil && (calls == 0 || made < calls); made++ {
				if err := l.call(ctx, limiter, record); err != nil {
					fail(failure{err})
				}
			}
		})
	}
	for caller := range l.Callers {
		start(caller, l.Calls)
	}
	for caller, next := l.Callers, time.Now(); l.Every > 0 && ctx.Err() == nil; caller++ {
		start(caller, 1)
		next = next.Add(l.Every)
		sleep(ctx, time.Until(next))
	}
	callers.Wait()
	f, _ := errors.AsType[failure](context.Cause(ctx))
	return f.error
}

// failure tells a call's error from the other reasons for a context to end.
type failure struct{ error }

func (l Load) call(ctx context.Context, limiter pace.Acquirer, record func(Record)) error {
	waiting := ctx
	if l.GiveUp > 0 {
		// Unlike a deadline, a cancellation cannot be foreseen.
		var cancel context.CancelFunc
		waiting, cancel = context.WithCancel(ctx)
		defer cancel()
		defer time.AfterFunc(l.GiveUp, cancel).Stop()
	}
	asked := time.Now()
	grant, err := limiter.AcquireWithin(waiting, l.Permits, l.MaxWait)
	switch {
	case errors.Is(err, pace.ErrRefused):
		sleep(ctx, l.Rest)
		return nil
	case errors.Is(err, context.Canceled) && waiting.Err() != nil:
		return nil
	case err != nil:
		return err
	}
	record(Record{asked.UnixNano(), time.Now().UnixNano()})
	sleep(ctx, l.Work)
	switch {
	case l.Cost > 0:
		return grant.Settle(context.WithoutCancel(ctx), l.Cost)
	case !l.Keep:
		grant.Done()
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

// A Log collects records. It is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	records []Record
}

// Add appends a record.
func (l *Log) Add(r Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = append(l.records, r)
}

// Records returns those added so far.
func (l *Log) Records() []Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.records)
}
