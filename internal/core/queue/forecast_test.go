package queue

import (
	"math/rand/v2"
	"testing"

	"github.com/pace/pace/internal/core/model"
)

// spendSteps leaves a long line as many disturbances would: unable to pay for a walk.
func spendSteps(line *Line) { line.backlog.steps = 0 }

func TestWaitersWhoWillBeRefusedDoNotCountAgainstANewcomer(t *testing.T) {
	for _, limit := range []string{"1/ms burst 1", "1/ms", "1/ms burst 1, 1M/h"} {
		line, _ := busyLine(t, limit, 1)
		for i := range int64(5000) {
			join(line, (i+2)*ms)
		}
		spendSteps(line)
		line.Pause(6000*ms, 0) // only the first waiter can still be served
		const deadline = 6001 * ms
		if due := line.Forecast(1, 0); due <= deadline || line.Hopeless(due, deadline, 0) {
			t.Fatalf("%s: forecast %d, and hopeless or not stale", limit, due)
		}
		newcomer := join(line, deadline)
		line.Advance(6000 * ms)
		if line.Advance(deadline); newcomer.Outcome != Granted {
			t.Fatalf("%s: outcome %d", limit, newcomer.Outcome)
		}
	}
}

func TestLateWaitersInALongLineAreFoundOnceAWalkIsPaidFor(t *testing.T) {
	const waiters = 20 * stepsPerCall
	line, _ := busyLine(t, "1/ms burst 1", waiters-1)
	last := join(line, waiters*ms)
	spendSteps(line)
	line.Pause(2*ms, 0)
	for range 19 {
		if last.Outcome != Waiting {
			t.Fatal("a walk was made on credit")
		}
		line.Forecast(1, 0)
	}
	if last.Outcome != Late {
		t.Fatalf("outcome %d", last.Outcome)
	}
}

func TestLongLineWithDistantDeadlinesNeedsNoWalk(t *testing.T) {
	line, _ := busyLine(t, "1/ms burst 1", 0)
	for range 5000 {
		join(line, hour)
	}
	spendSteps(line)
	line.Pause(2*ms, 0)
	if due := line.Forecast(1, 0); due != 5002*ms || !line.Hopeless(due, due-1, 0) || line.backlog.plan.fresh {
		t.Fatalf("forecast %d, and not hopeless or walked", due)
	}
}

func TestForecastWithoutAWalkIsNeverTooLate(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, limit := range []string{"10/s", "10/s burst 9, 25/3s", "3 calls/s, 10/s smooth", "10/s warmup 9s, 20/s"} {
		line, _ := busyLine(t, limit, 0)
		line.Pause(ms, 0)
		var sleepers []*sleeper
		for range 1000 {
			sleepers = append(sleepers, joinAt(line, random.Int64N(10), model.Never, 0))
		}
		for _, i := range random.Perm(len(sleepers))[:50] {
			sleepers[i].leave(line)
			spendSteps(line)
			bound := line.Forecast(3, 0)
			if line.review(0); bound > line.Forecast(3, 0) {
				t.Fatalf("%s: %d without a walk, %d with one", limit, bound, line.Forecast(3, 0))
			}
		}
	}
}

func TestWaitersWhomTimeHasMadeLateDoNotCountAgainstANewcomer(t *testing.T) {
	for _, c := range []struct {
		why         string
		places, now int64
	}{{"a stall", 0, 50 * ms}, {"a wait for a place", 1, 9 * ms}} {
		line, _ := busyLine(t, "1/ms burst 1", 20)
		late := join(line, 21*ms)
		line.MaxInFlight = int(c.places)
		line.Occupy()
		line.Advance(c.now)
		if line.Forecast(1, c.now); late.Outcome != Late {
			t.Errorf("after %s the outcome is %d", c.why, late.Outcome)
		}
	}
}

func TestWaiterLetInOnALowerBoundDoesNotCountAgainstANewcomer(t *testing.T) {
	line, _ := busyLine(t, "10/s", 0)
	for range 1000 {
		joinAt(line, 6, model.Never, 0) // one a second, though their sum would take 600
	}
	joinAt(line, 10, 700_000*ms, 0)
	spendSteps(line)
	if due := line.Forecast(1, 0); line.Hopeless(due, due-1, 0) {
		t.Fatal("the forecast is taken for sure")
	}
}
