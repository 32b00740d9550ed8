package pacefile

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/shared"
)

const forever = pace.Forever

// machine is a computer with one state file, whose clocks run on a bubble's time.
type machine struct {
	*testing.T
	path   string
	boots  int
	booted time.Time
	wrong  time.Duration // by how much the wall clock is ahead
}

func onMachine(t *testing.T, test func(m *machine)) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "state")
	synctest.Test(t, func(t *testing.T) { test(&machine{T: t, path: path, booted: time.Now()}) })
}

func (m *machine) clock() reading {
	return reading{Boot: fmt.Sprint(m.boots), Uptime: int64(time.Since(m.booted)), Wall: time.Now().Add(m.wrong).UnixNano()}
}

func (m *machine) reboot() { m.boots, m.booted = m.boots+1, time.Now() }

func mustParse(t testing.TB, text string) pace.Limit {
	t.Helper()
	limit, err := pace.ParseLimit(text)
	if err != nil {
		t.Fatal(err)
	}
	return limit
}

func mustNew(t testing.TB, path, limit string) *Limiter {
	t.Helper()
	l, err := New(path, mustParse(t, limit))
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// process returns the limiter of a newly started process.
func (m *machine) process(limit string) *Limiter {
	l := mustNew(m, m.path, limit)
	l.store.clock = m.clock
	return l
}

func (m *machine) take(l *Limiter, n int) pace.Grant {
	m.Helper()
	grant, err := l.AcquireWithin(m.Context(), n, 0)
	if err != nil {
		m.Fatal(err)
	}
	return grant
}

func (m *machine) wantWait(l *Limiter, n int, want time.Duration) {
	m.Helper()
	_, err := l.AcquireWithin(m.Context(), n, 0)
	if refusal, ok := errors.AsType[*pace.RefusedError](err); !ok || refusal.RetryAfter != want {
		m.Fatalf("got %v; want a wait of %v", err, want)
	}
}

func describe(g pace.Grant, err error) string {
	if refusal, ok := errors.AsType[*pace.RefusedError](err); ok {
		return fmt.Sprintf("%+v", *refusal)
	}
	return fmt.Sprint(g.Waited, g.Remaining, g.Refill, g.Rate, g.Piece, errors.Is(err, pace.ErrTooLarge), err == nil)
}

func TestEveryKindAnswersAsInMemory(t *testing.T) {
	for seed, limits := range [][]string{
		{"3/s smooth", "7/s smooth burst 2"},
		{"30/s warmup 4s cold 5", "11/s warmup 2s"},
		{"7/3s burst 5", "9/s burst 8"},
		{"9/2s", "5/s"},
		{"3 calls/s, 17/4s, 6/s burst 6", "4 calls/s, 12/4s, 5/s burst 9"},
		{"unlimited", "5/s burst 5"},
	} {
		onMachine(t, func(m *machine) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			limit := limits[0]
			file, keyed := m.process(limit), pace.NewKeyed(mustParse(m, limit))
			memory := keyed.For("")
			var held [][2]pace.Grant
			for step := range 400 {
				n, maxWait := random.IntN(8), time.Duration(random.IntN(3))*300*time.Millisecond
				var got, want pace.Grant
				var gotErr, wantErr error
				var both sync.WaitGroup
				both.Go(func() { got, gotErr = file.AcquireWithin(m.Context(), n, maxWait) })
				want, wantErr = memory.AcquireWithin(m.Context(), n, maxWait)
				both.Wait()
				if describe(got, gotErr) != describe(want, wantErr) {
					m.Fatalf("%s, step %d: got %s (%v); want %s", limit, step, describe(got, gotErr), gotErr, describe(want, wantErr))
				}
				held = append(held, [2]pace.Grant{got, want})
				time.Sleep(time.Duration(random.Int64N(int64(400 * time.Millisecond))))
				pair, actual := &held[max(len(held)-1-random.IntN(4), 0)], random.IntN(8)
				var err error
				switch random.IntN(8) {
				case 0, 1:
					err = errors.Join(pair[0].Settle(m.Context(), actual), pair[1].Settle(m.Context(), actual))
				case 2:
					err = errors.Join(pair[0].Cancel(m.Context()), pair[1].Cancel(m.Context()))
				case 3:
					limit = limits[random.IntN(2)]
					err = errors.Join(keyed.SetLimit(mustParse(m, limit)), file.SetLimit(mustParse(m, limit)))
					m.want(fmt.Sprint(file.Status(m.Context())), fmt.Sprint(memory.Status(), nil))
				}
				if err != nil {
					m.Fatal(err)
				}
			}
		})
	}
}

// queueUp starts a waiter for each size, in order, and returns what became of each and when.
func (m *machine) queueUp(ctx context.Context, limit string, sizes ...int) (wait func() string) {
	began, ends := time.Now(), make([]string, len(sizes))
	var waiters sync.WaitGroup
	for i, n := range sizes {
		waiters.Go(func() {
			_, err := m.process(limit).AcquireWithin(ctx, n, forever)
			if ends[i] = time.Since(began).String(); err != nil {
				ends[i] += " " + err.Error()
			}
		})
		synctest.Wait()
	}
	return func() string {
		waiters.Wait()
		return fmt.Sprint(ends)
	}
}

func (m *machine) want(got, want string) {
	m.Helper()
	if got != want {
		m.Errorf("got %s; want %s", got, want)
	}
}

func TestSmallCallsDoNotOvertakeALargeOne(t *testing.T) {
	onMachine(t, func(m *machine) {
		const limit = "1/s burst 5"
		ends := m.queueUp(m.Context(), limit, 4, 5, 1, 1)
		m.wantWait(m.process(limit), 1, 7*time.Second)
		m.want(ends(), "[0s 4s 5s 6s]")
	})
}

func TestCancelledWaitersTakeNothingAndOthersMoveUp(t *testing.T) {
	onMachine(t, func(m *machine) {
		const limit = "1/10s burst 1"
		m.take(m.process(limit), 1)
		ctx, cancel := context.WithCancel(m.Context())
		cancelled, last := m.queueUp(ctx, limit, 1, 1), m.queueUp(m.Context(), limit, 1)
		cancel()
		m.want(cancelled(), "[0s context canceled 0s context canceled]")
		m.wantWait(m.process(limit), 1, 20*time.Second)
		m.want(last(), "[10s]")
	})
}

// visit returns a visit for one permit, by a waiter with the given stamp.
func visit(t testing.TB, limit string, stamp, maxWait int64) *shared.Visit {
	parts, err := spec.Parse(limit)
	if err != nil {
		t.Fatal(err)
	}
	return &shared.Visit{
		Limit: &shared.Limit{Rule: model.Compile(parts, nil), Encoded: spec.Format(parts), Since: time.Now()}, Gap: int64(500 * time.Millisecond),
		Steps: []shared.Step{{Verb: shared.Take, Demand: queue.DemandOf(1), MaxWait: maxWait, Stamp: stamp}},
	}
}

// look is one visit by a process that may never come back.
func (m *machine) look(l *Limiter, stamp int64) *shared.Visit {
	m.Helper()
	v := visit(m, l.Limit().String(), stamp, model.Never)
	if err := l.store.update(v); err != nil {
		m.Fatal(err)
	}
	return v
}

func TestDeadWaitersLapseButAStalledOneKeepsItsTurn(t *testing.T) {
	onMachine(t, func(m *machine) {
		const limit = "1/min"
		l, stalled := m.process(limit), m.process(limit)
		m.take(l, 1)
		stamp := m.look(stalled, 0).Summary.Stamp
		for range 20 {
			m.look(m.process(limit), 0)
		}
		last := m.queueUp(m.Context(), limit, 1)
		time.Sleep(time.Second)
		m.wantWait(l, 1, 119*time.Second)
		time.Sleep(58900 * time.Millisecond)
		time.Sleep(time.Duration(m.look(stalled, stamp).Summary.FirstWait))
		if step := m.look(stalled, stamp).Steps[0]; step.Verdict != shared.Granted {
			m.Errorf("the stalled waiter got %+v", step)
		}
		m.want(last(), "[2m0s]")
	})
}

func TestLateWakeUpCostsNothingButAStallEarnsNoFlood(t *testing.T) {
	onMachine(t, func(m *machine) {
		l := m.process("10/s smooth burst 0")
		m.take(l, 1)
		for _, c := range []struct{ slept, next time.Duration }{
			{103 * time.Millisecond, 97 * time.Millisecond},
			{300 * time.Millisecond, 90 * time.Millisecond},
		} {
			sleeper := m.process("10/s smooth burst 0")
			stamp := m.look(sleeper, 0).Summary.Stamp
			time.Sleep(c.slept)
			m.look(sleeper, stamp)
			m.wantWait(l, 1, c.next)
		}
	})
}

func TestTicketsAreBounded(t *testing.T) {
	v := visit(t, "1/s", 0, model.Never)
	s, _ := load(nil, 1, v.Limit, reading{})
	for i := range int64(shared.MaxTickets) {
		s.Tickets = append(s.Tickets, ticket{Process: 2 + i, Head: 1, All: queue.DemandOf(1)})
	}
	if decide(s, process{id: 1, maxWaiters: shared.DefaultMaxWaiters}, v); v.Steps[0].Verdict != shared.QueueFull {
		t.Errorf("got %+v", v.Steps[0])
	}
}

func TestCallsThatCannotSucceedTakeNothing(t *testing.T) {
	onMachine(t, func(m *machine) {
		l := m.process("2/s")
		m.take(l, 1)
		soon, cancel := context.WithTimeout(m.Context(), time.Second)
		if _, err := l.AcquireWithin(soon, 2, forever); !errors.Is(err, pace.ErrRefused) || !errors.Is(err, context.DeadlineExceeded) {
			m.Errorf("with a near deadline: %v", err)
		}
		cancel()
		if _, err := l.AcquireWithin(soon, 1, forever); !errors.Is(err, context.Canceled) {
			m.Errorf("when cancelled: %v", err)
		}
		if _, err := l.AcquireWithin(m.Context(), -1, 0); err == nil {
			m.Error("granted -1")
		}
		grant := m.take(l, 1)
		if err := grant.Cancel(soon); err != nil {
			m.Error(err)
		}
		m.take(l, 1)
	})
}

func TestSetLimitReachesThoseWhoWait(t *testing.T) {
	onMachine(t, func(m *machine) {
		l := m.process("1/h burst 3")
		m.take(l, 3)
		errs := make(chan error)
		for _, n := range []int{1, 3} {
			go func() {
				_, err := l.Acquire(m.Context(), n)
				errs <- err
			}()
			synctest.Wait()
		}
		began := time.Now()
		m.want(fmt.Sprint(l.SetLimit(mustParse(m, "1/s burst 2")), <-errs, <-errs, time.Since(began)), fmt.Sprint(nil, pace.ErrTooLarge, nil, time.Second))
	})
}

func TestTakingTurnsWithOtherLimitsGivesNoFreshStart(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.take(m.process("1/h"), 1)
		m.take(m.process("unlimited"), 1)
		m.wantWait(m.process("1/h"), 1, time.Hour)

		time.Sleep(time.Hour)
		m.take(m.process("9/s, 2/day"), 1)
		m.take(m.process("9/s"), 1)
		m.wantWait(m.process("9/s, 2/day"), 1, 24*time.Hour)
	})
}

func TestAHigherLimitIsNotLockedOutByOneThatIsUsedUp(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.take(m.process("10/day burst 10"), 10)
		m.wantWait(m.process("100/s burst 10"), 1, 10*time.Millisecond)
		for range 5 {
			time.Sleep(300 * time.Millisecond)
			m.take(m.process("100/s burst 10"), 1)
		}
	})
}

func TestAChangeOfDirectoryStartsNoNewQuota(t *testing.T) {
	t.Chdir(t.TempDir())
	l := mustNew(t, "quota", "1/day")
	if err := l.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	if _, err := l.AcquireWithin(t.Context(), 1, 0); !errors.Is(err, pace.ErrRefused) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestRefundDoesNotReachAFileMadeAnew(t *testing.T) {
	onMachine(t, func(m *machine) {
		l := m.process("1/h burst 1")
		old := m.take(l, 1)
		time.Sleep(time.Second)
		if err := os.Remove(m.path); err != nil {
			m.Fatal(err)
		}
		m.take(l, 1)
		if err := old.Cancel(m.Context()); err != nil {
			m.Fatal(err)
		}
		m.wantWait(l, 1, time.Hour)
	})
}

func TestOnlyARebootConsultsTheWallClock(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		step   time.Duration
		reboot bool
		want   time.Duration
	}{
		"step forward":           {year, false, 40 * time.Minute},
		"step back":              {-year, false, 40 * time.Minute},
		"reboot":                 {0, true, 40 * time.Minute},
		"reboot to an old clock": {-30 * year, true, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			onMachine(t, func(m *machine) {
				m.take(m.process("1/h"), 1)
				time.Sleep(15 * time.Minute)
				if m.wrong = c.step; c.reboot {
					m.reboot()
				}
				time.Sleep(5 * time.Minute)
				m.wantWait(m.process("1/h"), 1, c.want)
				m.wrong = 0
				time.Sleep(c.want - 1)
				m.wantWait(m.process("1/h"), 1, 1)
			})
		})
	}
}
