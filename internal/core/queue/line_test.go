package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// These tests need what a fake clock cannot give: timers that fire late, and
// more waiters than is cheap in goroutines.

const ms = int64(time.Millisecond)

type sleeper struct {
	Waiter
	gone bool
}

func (*sleeper) Alarm(int64)  {}
func (*sleeper) Finished()    {}
func (s *sleeper) Gone() bool { return s.gone }

func compile(t *testing.T, limit string) *model.Rule {
	parts, err := spec.Parse(limit)
	if err != nil {
		t.Fatal(err)
	}
	return model.Compile(parts, nil)
}

func newLine(t *testing.T, limit string) *Line {
	line := new(Line)
	line.Begin(compile(t, limit), model.Fresh, 0)
	return line
}

// busyLine returns a line that has just granted one permit, and has waiters for one each.
func busyLine(t *testing.T, limit string, waiters int) (*Line, []*sleeper) {
	line, sleepers := newLine(t, limit), make([]*sleeper, waiters)
	line.Try(1, 0)
	for i := range sleepers {
		sleepers[i] = join(line, model.Never)
	}
	return line, sleepers
}

func join(line *Line, deadline int64) *sleeper { return joinAt(line, 1, deadline, 0) }

func joinAt(line *Line, n, deadline, now int64) *sleeper {
	s := new(sleeper)
	s.Waiter = Waiter{Caller: s, Permits: n, Deadline: deadline}
	line.Join(&s.Waiter, now)
	return s
}

func (s *sleeper) leave(line *Line) {
	s.gone = true
	line.Wake(&s.Waiter, 0)
}

var thousandASecond = []string{"1/ms smooth burst 0", "1/ms burst 1", "1/ms warmup 0s burst 0", "1/ms burst 1, 1M/h"}

func TestLateTimersDoNotLowerTheRate(t *testing.T) {
	for _, limit := range thousandASecond {
		line, _ := busyLine(t, limit, 2000)
		for now := int64(0); now <= 1000*ms; now += 10 * ms {
			line.Advance(now)
		}
		if served := 2000 - line.Waiters(); served != 1000 {
			t.Errorf("%s served %d in a second", limit, served)
		}
	}
}

func TestStalledProcessDoesNotWakeIntoAFlood(t *testing.T) {
	for _, limit := range thousandASecond {
		line, _ := busyLine(t, limit, 2000)
		line.Advance(1000 * ms)
		if served := 2000 - line.Waiters(); served != 1+10 {
			t.Errorf("%s served %d at once", limit, served)
		}
	}
}

func TestWindowCountsALateGrantWhenItIsMade(t *testing.T) {
	line, _ := busyLine(t, "1/100ms", 2)
	if due := line.Forecast(1, 0); due != 300*ms {
		t.Fatalf("a newcomer is due at %d", due)
	}
	line.Advance(105 * ms)
	line.Advance(205*ms - 1)
	if due := line.Forecast(1, 205*ms-1); line.Waiters() != 1 || due != 305*ms {
		t.Fatalf("%d wait, and a newcomer is due at %d", line.Waiters(), due)
	}
}

func TestLateTimerDoesNotChargeIntoAPause(t *testing.T) {
	line, _ := busyLine(t, "1/ms burst 1", 100)
	line.Pause(50*ms, 0)
	line.Advance(52 * ms)
	if served := 100 - line.Waiters(); served != 3 {
		t.Fatalf("served %d", served)
	}
}

func TestWaiterThatHasGoneButNotWokenTakesNothing(t *testing.T) {
	line, sleepers := busyLine(t, "1/ms burst 1", 2)
	sleepers[0].gone = true
	line.Advance(ms)
	if sleepers[0].Outcome != Abandoned || sleepers[1].Outcome != Granted {
		t.Fatalf("outcomes %d and %d", sleepers[0].Outcome, sleepers[1].Outcome)
	}
}

func TestWaiterMadeLateByATimerIsRefusedOnceItIsFirst(t *testing.T) {
	line, _ := busyLine(t, "1/100ms", 1)
	hasty := join(line, 200*ms)
	line.Advance(105 * ms)
	if hasty.Outcome != Late || hasty.RetryAfter != 100*ms {
		t.Fatalf("outcome %d, retry after %d", hasty.Outcome, hasty.RetryAfter)
	}
}

// The only work that is not constant is a walk along the line, which leaves a
// stale plan fresh. A walk after every cancellation would take 5,000 steps a waiter.
func TestCancellingALongLineTakesLinearTime(t *testing.T) {
	const waiters = 10_000
	shuffle := func(s []*sleeper) {
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
	}
	for _, c := range []struct {
		limit   string
		reorder func([]*sleeper)
	}{
		{"1/s burst 1", func([]*sleeper) {}},
		{"1/s burst 1", slices.Reverse[[]*sleeper]},
		{"1/s burst 1", shuffle},
		{"1/s", shuffle},
		{"1/s burst 1, 1M/h", shuffle},
	} {
		line, sleepers := busyLine(t, c.limit, waiters)
		c.reorder(sleepers)
		steps := 0
		for _, s := range sleepers[:waiters-1] {
			s.leave(line)
			if due := line.Forecast(1, 0); due < int64(line.Waiters()+1)*1000*ms {
				t.Fatalf("%s: a newcomer behind %d is promised %d", c.limit, line.Waiters(), due)
			}
			if line.backlog.plan.fresh {
				steps += line.Waiters()
			}
			if steps > 3*stepsPerCall*waiters {
				t.Fatalf("%s: %d steps, and %d still wait", c.limit, steps, line.Waiters())
			}
			join(line, model.Never).leave(line)
		}
		if due := line.Forecast(1, 0); due != 2000*ms {
			t.Fatalf("%s: a newcomer behind the last is due at %d", c.limit, due)
		}
	}
}

// A server that refuses many calls at once extends the pause with each.
func TestExtendingAPauseOverALongLineTakesLinearTime(t *testing.T) {
	const waiters = 5000
	for _, limit := range []string{"1/s burst 1", "1/s"} {
		line, _ := busyLine(t, limit, waiters-1)
		join(line, model.Never-1)
		steps := 0
		for i := range int64(waiters) {
			if line.Pause(5000*ms+i, 0); line.backlog.plan.fresh {
				steps += waiters
			}
			if steps > 2*stepsPerCall*waiters {
				t.Fatalf("%s: %d steps for %d pauses", limit, steps, i+1)
			}
		}
		if line.Advance(5000 * ms); line.Waiters() != waiters {
			t.Fatalf("%s: a waiter passed before the last pause ended", limit)
		}
	}
}

func TestWordStandsOnlyForALineOfItsEra(t *testing.T) {
	line := newLine(t, "1/s burst 5")
	packing := NewPacking(line.Rule, line.Era, 0)
	_, before := packing.Pack(line, 0)
	line.Reset(0)
	if _, after := packing.Pack(line, 0); !before || after {
		t.Fatalf("it fits before a reset: %v, and after: %v", before, after)
	}
}
