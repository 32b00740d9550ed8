package simulate

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
)

// Load is calls that arrive whether or not earlier ones have been answered.
type Load struct {
	Rate     pace.Rate     // while busy; finite
	Duration time.Duration // idle gaps included; above zero
	// If Idle is not zero, the load is on for Busy and off for Idle, in turn.
	Busy, Idle time.Duration
	// Random arrivals are a Poisson process. Others are evenly spaced from time 0.
	Random bool
	Seed   uint64
	// MaxWait is as for AcquireWithin.
	MaxWait time.Duration
}

// busyTime is how much of the duration has arrivals.
func (l Load) busyTime() time.Duration {
	if l.Idle == 0 {
		return l.Duration
	}
	cycle := time.Duration(model.After(int64(l.Busy), int64(l.Idle)))
	return l.Duration/cycle*l.Busy + min(l.Duration%cycle, l.Busy)
}

// gap is the mean of the nanoseconds between arrivals.
func (l Load) gap() float64 { return min(float64(l.Rate.Period())/l.Rate.Permits(), model.Never) }

// Calls returns about how many calls arrive.
func (l Load) Calls() float64 { return float64(l.busyTime()) / l.gap() }

// arrivals counts in busy time, and adds the idle gaps afterwards.
type arrivals struct {
	busy, idle int64
	gap, end   float64
	random     *rand.Rand // nil for even arrivals
	gaps       float64    // how many mean gaps have passed
}

func (l Load) arrivals() arrivals {
	a := arrivals{busy: int64(l.Busy), idle: int64(l.Idle), gap: l.gap(), end: float64(l.busyTime())}
	if l.Random {
		a.random = rand.New(rand.NewPCG(l.Seed, 0))
		a.gaps = a.random.ExpFloat64()
	} else if whole := math.Ceil(a.gap); (whole-a.gap)*l.Calls() < a.gap/2 {
		// At 3/s, some gaps would be a fraction of a nanosecond short, and a limit
		// of 3/s would refuse those calls. Round up where that loses no call.
		a.gap = whole
	}
	return a
}

func (a *arrivals) next() (at int64, ok bool) {
	busy := math.Round(a.gaps * a.gap)
	if busy >= a.end {
		return 0, false
	}
	if a.random == nil {
		a.gaps++
	} else {
		a.gaps += a.random.ExpFloat64()
	}
	if at = int64(busy); a.idle > 0 {
		at += at / a.busy * a.idle
	}
	return at, true
}

// trial offers a load to a limit. Two trials of the same pair go the same way.
type trial struct {
	arrivals arrivals
	limiter  *limiter
	maxWait  time.Duration
	err      error

	// The latest call.
	arrived, granted int64
	passed           bool
}

func (s Subject) newTrial(load Load) *trial {
	return &trial{arrivals: load.arrivals(), limiter: s.newLimiter(), maxWait: load.MaxWait}
}

// next makes the next call, and returns false at the end or on an error.
func (t *trial) next() (more bool) {
	if t.arrived, more = t.arrivals.next(); more {
		t.passed, t.err = t.limiter.acquire(t.arrived, t.maxWait)
		t.granted = t.limiter.now
	}
	return more && t.err == nil
}
