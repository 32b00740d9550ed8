package queue

import (
	"testing"

	"github.com/pace/pace/internal/core/model"
)

// tries returns how many calls for one permit pass at now.
func tries(line *Line, now int64) (passed int64) {
	for line.Try(1, now) {
		passed++
	}
	return passed
}

// wokenLate returns a line of a permit a millisecond whose only waiter has just been served.
func wokenLate(t *testing.T, limit string, late int64) (line *Line, now int64) {
	line, _ = busyLine(t, limit, 1)
	line.Advance(ms + late)
	return line, ms + late
}

func TestOneCallerWithLateTimersReachesTheRate(t *testing.T) {
	const timerStep, work, second = 1060_000, 150, 1000 * ms
	for limit, want := range map[string]int64{
		"30000/s burst 1": 30_000, "1M/s burst 1": 1e6, "1M/s smooth burst 0": 1e6, "1M/s smooth burst 1": 1e6,
		"30000/s warmup 1ms burst 0": 30_000, "30000/s burst 1, 1M/h": 30_000,
	} {
		line, granted := newLine(t, limit), int64(0)
		for now := int64(0); now < second/5; now, granted = now+work, granted+1 {
			if !line.Try(1, now) {
				s := joinAt(line, 1, model.Never, now)
				now += timerStep
				if line.Advance(now); s.Outcome != Granted {
					t.Fatalf("%s: outcome %d", limit, s.Outcome)
				}
			}
		}
		if rate := 5 * granted; rate < want*98/100 || rate > want+10 {
			t.Errorf("%s: %d a second", limit, rate)
		}
	}
}

func TestCreditIsOnlyTheTimeOverslept(t *testing.T) {
	for _, limit := range thousandASecond {
		for late, want := range map[int64]int64{0: 0, 3 * ms: 3, 500 * ms: 10} {
			line, now := wokenLate(t, limit, late)
			if plain := line.Plain(now); plain != (late == 0) {
				t.Errorf("%s, %d late: plain is %v", limit, late, plain)
			}
			if got := tries(line, now); got != want {
				t.Errorf("%s, %d late: %d pass", limit, late, got)
			}
			if got := tries(line, now+5*ms); got != 1 {
				t.Errorf("%s, %d late: %d pass once it has caught up and idled", limit, late, got)
			}
		}
	}
}

func TestCreditEnds(t *testing.T) {
	for name, end := range map[string]func(*Line, int64) int64{
		"idleness": func(_ *Line, now int64) int64 { return now + model.Lateness },
		"a pause":  func(l *Line, now int64) int64 { l.Pause(now+ms, now); return now + ms },
		"a reset":  func(l *Line, now int64) int64 { l.Reset(now); return now },
		"a change": func(l *Line, now int64) int64 {
			l.Apply(model.NewChange(l.Rule, compile(t, "2/ms burst 1")), now)
			return now
		},
	} {
		line, now := wokenLate(t, "1/ms burst 1", 8*ms)
		if got := tries(line, end(line, now)); got != 1 {
			t.Errorf("%d pass after %s", got, name)
		}
	}
}

func TestWaitingForAPlaceEarnsNoCredit(t *testing.T) {
	line, _ := busyLine(t, "1/ms burst 1", 0)
	line.MaxInFlight = 1
	line.Occupy()
	s := join(line, model.Never)
	line.Advance(8 * ms)
	line.Release(8 * ms)
	if got := tries(line, 8*ms); s.Outcome != Granted || got != 0 {
		t.Fatalf("outcome %d, and %d more pass", s.Outcome, got)
	}
}

func TestSettlingKeepsTheCredit(t *testing.T) {
	line, now := wokenLate(t, "1/ms burst 2", 0)
	s := joinAt(line, 2, model.Never, now)
	line.Advance(now + 8*ms)
	line.Settle(s.Receipt, 3, false, now+8*ms)
	if got := tries(line, now+8*ms); got != 6 {
		t.Fatalf("%d pass", got)
	}
}

func TestWaitingForThoseAheadEarnsNoCredit(t *testing.T) {
	line, _ := busyLine(t, "1/5ms", 1)
	joinAt(line, 0, model.Never, 0)
	if line.Advance(5 * ms); !line.Plain(5 * ms) {
		t.Fatal("nobody woke late, but there is a credit")
	}
}
