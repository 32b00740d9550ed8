package pace

import (
	"math/bits"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/sleeper"
)

// These tests look inside a Limiter, at what only a rare race would show from outside.

func withFastPath(limit Limit) *Limiter {
	l := New(limit)
	for range fastPathAfter {
		l.TryAcquire(0)
	}
	return l
}

// A caller reads the clock before it takes the lock, and may stall in between.
func TestLineNeverSeesTimeGoBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(Window(2, time.Minute))
		time.Sleep(time.Hour)
		l.TryAcquire(1)
		l.epoch = l.epoch.Add(time.Hour) // the next reading is an hour stale
		if grant, err := l.Acquire(t.Context(), 1); err != nil || grant.Refill != time.Minute {
			t.Fatalf("refill in %v, error %v", grant.Refill, err)
		}
	})
}

// The word of an old fast path would issue receipts of an era that has ended.
func TestResetOpensAFastPathOfTheNewEra(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := withFastPath(Bucket(Per(1, time.Hour), 10))
		l.Reset()
		if l.fast.Load().word.Load() == parked {
			t.Fatal("the fast path stays parked")
		}
		grant, err := l.Acquire(t.Context(), 4)
		if err != nil || grant.Cancel(t.Context()) != nil || l.Status().Remaining != 10 {
			t.Fatalf("error %v, and %d remain after the refund", err, l.Status().Remaining)
		}
	})
}

// At a permit a nanosecond a word counts permits, so a debt can land on any value.
func TestDebtAtTheEndOfTheWordsRangeIsKept(t *testing.T) {
	for _, debt := range []int64{model.Reserved - 1, model.Reserved, model.Reserved + 1} {
		synctest.Test(t, func(t *testing.T) {
			l := withFastPath(Smooth(Per(1, time.Nanosecond)).WithBurst(0))
			line, now := l.open(0)
			line.Try(debt, now)
			l.close(0, line, now)
			if word := l.fast.Load().word.Load(); word != min(debt, parked) {
				t.Errorf("a debt of %d is the word %d", debt, word)
			}
			if l.TryAcquire(1) || l.Status().NextPermit != time.Duration(debt) {
				t.Errorf("a debt of %d lasts %d", debt, l.Status().NextPermit)
			}
		})
	}
}

func TestNewLimitGetsAFastPathOnceItIsUsed(t *testing.T) {
	l := New(Window(100, time.Hour))
	for range 2 * fastPathAfter {
		l.TryAcquire(1)
	}
	if err := l.SetLimit(Bucket(PerSecond(1), 100)); err != nil {
		t.Fatal(err)
	}
	for range fastPathAfter {
		l.TryAcquire(1)
	}
	if l.fast.Load().word.Load() == parked {
		t.Fatal("the fast path stays parked")
	}
}

func TestPlaceFreedWhileTheFirstWaiterJoinsIsNotMissed(t *testing.T) {
	l := New(Window(10, time.Hour), MaxInFlight(1))
	grant, err := l.Acquire(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	line, now := l.open(0)
	joiner := sleeper.New(t.Context(), 1, model.Never)
	line.Join(&joiner.Waiter, now)
	grant.Done()
	if l.close(0, line, now); joiner.Outcome != queue.Granted {
		t.Fatalf("outcome %d", joiner.Outcome)
	}
}

func TestRefusalIsRememberedOnlyWhileItHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(Window(2, time.Millisecond/2))
		grant, _ := l.Acquire(t.Context(), 2) // if refused, the first try shows it
		if l.TryAcquire(1) || !l.TryAcquire(0) || l.TryAcquire(1) {
			t.Fatal("a full window passes only calls for nothing")
		}
		if grant.Cancel(t.Context()) != nil || !l.TryAcquire(2) || l.TryAcquire(1) {
			t.Fatal("the refund was missed")
		}
		if time.Sleep(time.Millisecond / 2); !l.TryAcquire(1) {
			t.Fatal("the next period was missed")
		}
	})
}

func TestLimiterIsAlignedToCacheLines(t *testing.T) {
	if size := reflect.TypeFor[Limiter]().Size(); bits.UintSize == 64 && size != 5*cacheLine {
		t.Fatalf("it takes %d bytes; change its padding", size)
	}
}

func TestRefusalIsNotRememberedForLong(t *testing.T) {
	l := New(Calendar(1, Month, nil))
	for l.TryAcquire(1) {
	}
	if ahead := l.emptyUntil.Load() - l.now(); ahead > longestRefusal {
		t.Fatalf("a clock that is set forward would go unnoticed for %v", time.Duration(ahead))
	}
}
