package pacefile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

func TestGuardsAFreedPlaceIsKeptForAWaiterElsewhere(t *testing.T) {
	onMachine(t, func(m *machine) {
		process := func() *Limiter {
			l, err := New(m.path, pace.Unlimited(), MaxInFlight(1))
			m.want(fmt.Sprint(err), "<nil>")
			l.store.clock = m.clock
			return l
		}
		holder, waited := process(), make(chan error, 1)
		grant := m.take(holder, 1)
		go func() { waited <- process().Wait(m.Context()) }()
		synctest.Wait()
		grant.Done()
		later, err := holder.AcquireWithin(m.Context(), 1, 0)
		later.Done()
		m.want(fmt.Sprint(<-waited), "<nil>")
		if !errors.Is(err, pace.ErrRefused) {
			m.Errorf("a later call got %v; want a refusal", err)
		}
	})
}

func TestGuardsALeaseCostsAShortWindowLittle(t *testing.T) {
	onMachine(t, func(m *machine) {
		l := m.process("100000/100ms")
		for range 100 {
			m.take(l, 1)
		}
		time.Sleep(101 * time.Millisecond)
		status, err := l.Status(m.Context())
		m.want(fmt.Sprint(err), "<nil>")
		m.want(fmt.Sprint(status.Remaining), "100000")
	})
}

func TestGuardsARefundOutlastsAStuckLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	l := mustNew(t, path, "10/day")
	grant, err := l.Acquire(t.Context(), 10)
	if err != nil {
		t.Fatal(err)
	}
	stuck, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := lock(stuck, true); err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(lockWait*3/2, func() { release(stuck) })
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	defer stop()
	if err := grant.Settle(ctx, 4); err != nil {
		t.Fatal(err)
	}
	if status, err := l.Status(ctx); err != nil || status.Remaining != 6 {
		t.Fatalf("got %+v, %v; want 6 remaining", status, err)
	}
}

func TestGuardsALineUnderASlowLimitDoesNotHoldUpAFastOne(t *testing.T) {
	onMachine(t, func(m *machine) {
		slow := m.process("1/min burst 1")
		m.take(slow, 1)
		for range 20 {
			go func() { _ = slow.Wait(m.Context()) }() // it outlasts the test
		}
		synctest.Wait()
		grant, err := m.process("100/s burst 10").AcquireWithin(m.Context(), 1, time.Second)
		m.want(fmt.Sprint(grant.Waited, err), "10ms <nil>")
	})
}
