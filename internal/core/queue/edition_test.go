package queue

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pace/pace/internal/core/model"
)

const hour = 3600_000 * ms

// mover is a key that is used under one limit after another.
type mover struct {
	Line
	t   *testing.T
	now int64
}

func newMover(t *testing.T, limit string) *mover {
	m := &mover{t: t}
	m.Begin(compile(t, limit), model.Rested, 0)
	return m
}

func (m *mover) under(limit string) *mover {
	m.MoveTo(compile(m.t, limit), NewEra(), m.now)
	return m
}

func (m *mover) take(n int64) Receipt {
	m.t.Helper()
	if !m.Try(n, m.now) {
		m.t.Fatalf("%d permits were refused", n)
	}
	return m.Receipt(n, m.now)
}

func (m *mover) wantLeft(want int64) {
	m.t.Helper()
	if got := m.Room(m.now).Remaining; got != want {
		m.t.Fatalf("%d are left, want %d", got, want)
	}
}

func TestUsageFollowsAMove(t *testing.T) {
	m := newMover(t, "10/day")
	m.take(10)
	m.under("30/day").wantLeft(20)
}

func TestIdleLineMovesAsANewOne(t *testing.T) {
	m := newMover(t, "1/s burst 1")
	m.take(1)
	m.now += hour
	m.under("1/s burst 30").wantLeft(30)
	if !m.Plain(m.now) {
		t.Fatal("it has kept an edition")
	}
}

func TestTakingTurnsRefillsNothing(t *testing.T) {
	for _, limit := range []string{"5/h", "5/h burst 5", "1/h smooth burst 4"} {
		for _, other := range []string{"unlimited", "1k/s", "1k/s burst 1k", "1k/s smooth"} {
			m, passed := newMover(t, limit), int64(0)
			for range 10 {
				passed += tries(&m.under(limit).Line, m.now)
				m.under(other)
				m.now += 2000 * ms
			}
			if passed != 5 {
				t.Errorf("%d passed under %s in turns with %s", passed, limit, other)
			}
		}
	}
}

func TestALimitThatHasRestedIsNotConvertedAgain(t *testing.T) {
	m := newMover(t, "10/day burst 10")
	m.take(10)
	m.under("100/s burst 10")
	for range 5 {
		m.now += 300 * ms
		m.under("10/day burst 10").wantLeft(0)
		m.under("100/s burst 10").take(1)
	}
}

func TestEditionCountsWhatOtherLimitsGrant(t *testing.T) {
	m := newMover(t, "10/h")
	m.take(1)
	grant := m.under("100/h").take(2)
	m.Settle(grant, 3, false, m.now)
	m.Pause(ms, 0)
	joinAt(&m.Line, 4, model.Never, 0)
	m.now = ms
	m.Advance(m.now)
	m.wantLeft(92)
	m.under("10/h").wantLeft(2)
}

func TestRefundReachesEveryEditionThatCountedTheGrant(t *testing.T) {
	m := newMover(t, "10/h")
	before := m.take(5)
	after := m.under("100/h").take(4)
	m.Settle(before, 2, false, m.now)
	m.Settle(after, 1, false, m.now)
	m.wantLeft(97)
	m.under("10/h").wantLeft(7)
}

func TestRefundSkipsAnEditionThatDidNotCountTheGrant(t *testing.T) {
	m := newMover(t, "10/h burst 10")
	old := m.take(10)
	m.under("100/h")
	m.now += ms
	m.Settle(m.take(10), 0, true, m.now) // the bucket had nothing left to count it with
	m.under("10/h burst 10").wantLeft(0)
	m.under("100/h").take(10)
	m.Settle(old, 0, true, m.now) // nor does a window start from what a bucket has used
	m.wantLeft(90)
}

func TestOverrunIsPaidInFullByTheLimitThatGranted(t *testing.T) {
	m := newMover(t, "1/h burst 1")
	grant := m.take(1)
	m.under("unlimited").Settle(grant, 5, false, m.now)
	m.now += 4 * hour
	m.under("1/h burst 1").wantLeft(0)
}

func TestEditionLapsesWithItsOwnCallers(t *testing.T) {
	m := newMover(t, "10/h")
	m.take(1)
	m.under("unlimited")
	m.now = hour - 1
	m.take(5)
	if m.Plain(m.now) || m.Rested(m.now) != hour || m.Forgiven(m.now) == 0 {
		t.Fatal("it has lapsed early")
	}
	if m.now = hour; !m.Plain(m.now) || m.Forgiven(m.now) != 0 {
		t.Fatal("it has not lapsed")
	}
	m.under("10/h").wantLeft(10)
}

func TestLeastRecentlyUsedEditionIsDropped(t *testing.T) {
	m := newMover(t, "100/h")
	for i := range 20 {
		m.under("100/h").take(1)
		m.under(fmt.Sprint(101+i, "/h")).take(1)
	}
	if len(m.editions)+1 != maxEditions || m.indexOf(compile(t, "100/h")) < 0 || m.indexOf(compile(t, "114/h")) < 0 {
		t.Fatalf("it has %d editions, or not the latest", len(m.editions))
	}
}

func TestResetWipesEveryEdition(t *testing.T) {
	m := newMover(t, "10/h")
	m.take(10)
	m.under("20/h").Reset(m.now)
	m.under("10/h").wantLeft(10)
}

func TestApplyReplacesItsOwnEditionAlone(t *testing.T) {
	m := newMover(t, "10/h")
	own := m.Rule
	m.take(4)
	m.under("unlimited").Apply(model.NewChange(own, compile(t, "20/h")), m.now)
	m.take(1)
	m.under("20/h").wantLeft(15)

	m.under("30/h").Apply(model.NewChange(m.Rule, compile(t, "20/h")), m.now)
	if m.wantLeft(15); slices.ContainsFunc(m.Editions(m.now), func(e Edition) bool { return e.Rule.Largest == 30 }) {
		t.Fatal("the limit that was replaced is kept")
	}
}

func TestWaitersAndAPauseFollowAMove(t *testing.T) {
	m := newMover(t, "10/h")
	m.take(10)
	m.Pause(ms, 0)
	small, large := joinAt(&m.Line, 1, model.Never, 0), joinAt(&m.Line, 10, model.Never, 0)
	if m.under("5/s burst 5"); large.Outcome != TooLarge || small.Outcome != Waiting {
		t.Fatalf("outcomes %d and %d", large.Outcome, small.Outcome)
	}
	if m.under("unlimited").Advance(ms); small.Outcome != Granted {
		t.Fatalf("outcome %d", small.Outcome)
	}
}

func TestRefundSkipsAnEditionThatBeganAfterTheGrant(t *testing.T) {
	m, era := newMover(t, "1k/s"), Era{}
	old := m.take(5)
	m.now += 2000 * ms
	m.under("1/h burst 5").take(4)
	m.MoveTo(compile(t, "1k/s"), era, m.now)
	m.Settle(old, 0, true, m.now)
	m.under("1/h burst 5").wantLeft(1)
}

func TestResetOutlastsAMove(t *testing.T) {
	m := newMover(t, "10/h")
	old := m.take(10)
	m.under("20/h").Reset(m.now)
	m.MoveTo(compile(t, "10/h"), old.Era, m.now)
	m.take(3)
	m.Settle(old, 0, true, m.now)
	m.wantLeft(7)
}

func TestRefundSkipsAnEditionOfAnotherKind(t *testing.T) {
	m := newMover(t, "10/h")
	old := m.take(5)
	m.under("1/h burst 8").take(6)
	m.Settle(old, 0, true, m.now)
	m.wantLeft(2)
}

func TestUsageFollowsAMovePastALimitThatRemembersNothing(t *testing.T) {
	m := newMover(t, "10/day")
	m.take(10)
	m.under("1/h burst 5").under("30/day").wantLeft(20)
}

func TestLimitInForceIsNotConvertedAgainOnceItHasRested(t *testing.T) {
	m := newMover(t, "10/day burst 10")
	m.take(10)
	m.under("100/s burst 10").wantLeft(0)
	m.now += 1000 * ms
	m.under("100/s burst 10").wantLeft(10)
}
