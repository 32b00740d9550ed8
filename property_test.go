package pace_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

var seeds = flag.Uint64("seeds", 60, "how many random histories each property test tries")

// dice makes random limits, sizes and times, spread over their orders of magnitude.
type dice struct{ *rand.Rand }

type builder func(*testing.T, pace.Limit, ...pace.Option) *subject

// forSeeds runs a property on a fake clock, against Limiters and Keys in turn.
func forSeeds(t *testing.T, property func(t *testing.T, d dice, build builder, keyed bool)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				property(t, dice{rand.New(rand.NewPCG(seed, 0))}, []builder{newLimiter, newKey}[seed%2], seed%2 == 1)
			})
		})
	}
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// upTo returns a number from 1 to most, as likely to have few digits as many.
func (d dice) upTo(most float64) int64 { return int64(math.Pow(max(most, 1), d.Float64()) + 0.5) }

func (d dice) size(most float64) int { return int(d.upTo(min(most, math.MaxInt32))) }

func (d dice) duration(most float64) time.Duration {
	return time.Duration(d.upTo(min(most, float64(5*year))))
}

// interval returns the nanoseconds for a permit, at from 1e12 a second to 1 a year.
func (d dice) interval() float64 { return float64(year) / math.Pow(1e3*float64(year), d.Float64()) }

// rate returns a rate with about the given interval, and its exact permits a nanosecond.
func (d dice) rate(interval float64) (pace.Rate, *big.Rat) {
	period := max(pick(d, second, time.Minute, d.duration(1e15)), time.Duration(min(interval, float64(year))))
	period = min(period, time.Duration(min(interval*1e12, float64(year))))
	permits := max(int64(float64(period)/interval), 1)
	if permits < 1000 && d.IntN(2) == 0 {
		return pace.Per(float64(10*permits+3)/10, period), big.NewRat(10*permits+3, 10*int64(period))
	}
	return pace.Per(float64(permits), period), big.NewRat(permits, int64(period))
}

// part returns a random limit of one kind, both for pace and for the reference.
func (d dice) part(kind refKind, perCall bool, interval float64) (limit pace.Limit, part refPart) {
	burst := d.size(pick(d, 5.0, 50, 1e9))
	rate, exact := d.rate(interval * (0.5 + d.Float64()))
	part = refPart{kind: kind, perCall: perCall, rate: exact, burst: ratio(burst)}
	switch {
	case kind == refWindow:
		part.period = max(time.Duration(min(interval*float64(burst), float64(year))), 1)
		limit, part.rate = pace.Window(burst, part.period), big.NewRat(int64(burst), int64(part.period))
	case kind == refCalendar:
		// A history keeps to one unit, as a calendar cannot tell when its grants were made.
		part.period, part.rate = time.Hour, big.NewRat(int64(burst), int64(time.Hour))
		limit = pace.Calendar(burst, pace.Hour, nil)
	case kind == refBucket:
		limit = pace.Bucket(rate, burst)
	case d.IntN(3) == 0:
		limit, part.burst = pace.Smooth(rate), times(exact, ratio(second))
	default:
		limit, part.burst = pace.Smooth(rate).WithBurst(burst-1), ratio(burst-1)
	}
	if perCall {
		limit = limit.PerCall()
	}
	return limit, part
}

// shape is the kinds of a limit's parts. No two are alike, and a Window and a
// Calendar count different things, so that SetLimit can pair them in only one way.
type shape []int

func (d dice) shape() shape {
	kinds := d.Perm(6)[:pick(d, 1, 1, 2, 3)]
	for i, kind := range kinds {
		if kinds[i] = kind%3 + kind/3*int(refKinds); refKind(kind%3) == refWindow && d.IntN(3) == 0 {
			kinds[i] += int(refCalendar - refWindow)
		}
	}
	return kinds
}

func (d dice) limit(kinds shape, interval float64) (pace.Limit, []refPart) {
	limits, parts := make([]pace.Limit, len(kinds)), make([]refPart, len(kinds))
	for i, kind := range kinds {
		limits[i], parts[i] = d.part(refKind(kind)%refKinds, refKind(kind) >= refKinds, interval)
	}
	return pace.All(limits...), parts
}

// duel does the same to a subject and to the reference.
type duel struct {
	dice
	*subject
	ref      reference
	kinds    shape
	limit    pace.Limit
	interval float64

	waiting, granted []pairedCall
	history          []string
}

type pairedCall struct {
	real *call
	ref  *refCall
}

func TestEveryAnswerIsTheReferences(t *testing.T) {
	forSeeds(t, func(t *testing.T, d dice, build builder, keyed bool) {
		u := &duel{dice: d, ref: reference{keyed: keyed}, kinds: d.shape(), interval: d.interval()}
		limit, parts := d.limit(u.kinds, u.interval)
		u.subject, u.limit = build(t, limit), limit
		u.ref.begin(parts)
		u.note("new %v", limit)
		defer func() {
			if t.Failed() {
				t.Log(strings.Join(u.history, "\n"))
			}
		}()
		moves := []func(){u.sleep, u.sleep, u.sleep, u.try, u.try, u.acquire, u.acquire, u.acquire, u.leave, u.settle, u.look, u.upset}
		for step := 0; step < 300 && u.ref.now < 150*year; step++ {
			if pick(d, moves...)(); u.ref.blurred {
				return
			}
			u.compareAnswers()
		}
	})
}

func (u *duel) note(format string, args ...any) {
	u.history = append(u.history, fmt.Sprintf("%d: %s", u.ref.now, fmt.Sprintf(format, args...)))
}

func (u *duel) permits() int {
	burst, _ := pick(u.dice, u.ref.parts...).burst.Float64()
	return pick(u.dice, 0, 1, 1, u.size(burst), u.size(burst), u.size(2*burst), int(min(burst, math.MaxInt32)))
}

// span returns a time that is likely to matter.
func (u *duel) span() time.Duration {
	next := min(u.ref.status().NextPermit, 5*year)
	return pick(u.dice, next, max(next-1, 0), u.duration(3*u.interval), u.duration(100*u.interval), u.duration(2*float64(next)))
}

func (u *duel) sleep() {
	d := u.span()
	if u.IntN(30) == 0 {
		d = pick(u.dice, u.duration(float64(year)), 20*year)
	}
	u.note("sleep %d", d)
	time.Sleep(d)
	u.ref.runUntil(u.ref.now + d)
}

func (u *duel) try() {
	n := u.permits()
	u.note("try %d", n)
	equal(u.t, "try", u.TryAcquire(n), u.ref.acquire(n, 0).err == nil)
}

func (u *duel) acquire() {
	n, maxWait := u.permits(), pick(u.dice, 0, u.span(), forever)
	if len(u.waiting) > 5 {
		maxWait = 0
	} else if !u.ref.tooLarge(n) && u.IntN(3) == 0 {
		maxWait = max(u.ref.until(u.ref.forecast(n))-time.Duration(u.IntN(2)), 0)
	}
	u.note("acquire %d within %d", n, maxWait)
	u.waiting = append(u.waiting, pairedCall{u.join(n, maxWait), u.ref.acquire(n, maxWait)})
}

func (u *duel) leave() {
	if len(u.waiting) == 0 {
		return
	}
	i := u.IntN(len(u.waiting))
	u.note("waiter %d leaves", i)
	c := u.waiting[i]
	c.real.cancel()
	c.ref.ended, c.ref.at, c.ref.err = true, u.ref.now, context.Canceled
	u.ref.waiters = slices.Delete(u.ref.waiters, i, i+1)
	u.ref.relieve()
}

func (u *duel) settle() {
	if len(u.granted) == 0 {
		return
	}
	i := max(len(u.granted)-u.size(5), 0)
	c := u.granted[i]
	u.granted = slices.Delete(u.granted, i, i+1)
	actual := u.permits()
	for _, p := range u.ref.parts {
		if p.logs() && !p.perCall { // the reference pays an overrun one period at a time
			actual = int(min(int64(actual), 5*saturated(p.burst)))
		}
	}
	if u.IntN(3) > 0 {
		u.note("settle %d of %d at %d", c.ref.n, c.ref.at, actual)
		must(u.t, c.real.grant.Settle(u.t.Context(), actual))
		u.ref.settle(c.ref, actual, false)
	} else {
		u.note("cancel %d of %d", c.ref.n, c.ref.at)
		must(u.t, c.real.grant.Cancel(u.t.Context()))
		u.ref.settle(c.ref, 0, true)
	}
}

func (u *duel) look() { equal(u.t, "status", u.Status(), u.ref.status()) }

// upset pauses, resets or changes the limit.
func (u *duel) upset() {
	switch u.IntN(5) {
	case 0, 1:
		d := u.span()
		u.note("pause %d", d)
		u.pause(d)
		u.ref.pausedUntil = max(u.ref.pausedUntil, u.ref.now+d)
		u.ref.readmit()
	case 2:
		if u.ref.keyed {
			return // a key forgets its resets once it is dropped
		}
		u.note("reset")
		u.Reset()
		u.ref.begin(u.ref.parts)
		u.ref.pausedUntil, u.granted = 0, nil
		u.ref.readmit()
	default:
		u.interval = pick(u.dice, u.interval, u.interval, u.dice.interval())
		// The reference pays what is owed one period at a time.
		if limit, parts := u.dice.limit(u.kinds, u.interval); limit != u.limit && !u.ref.wouldOweLong(parts) {
			u.note("set %v", limit)
			u.limit = limit
			must(u.t, u.setLimit(limit))
			u.ref.setLimit(parts)
		}
	}
}

// compareAnswers checks that the same calls have ended, and in the same way.
func (u *duel) compareAnswers() {
	synctest.Wait()
	u.waiting = slices.DeleteFunc(u.waiting, func(c pairedCall) bool {
		select {
		case <-c.real.done:
			equal(u.t, fmt.Sprintf("the reference also ended the call for %d (%v)", c.ref.n, c.real.err), c.ref.ended, true)
		default:
			equal(u.t, fmt.Sprintf("the reference ended the call for %d (%v)", c.ref.n, c.ref.err), c.ref.ended, false)
			return false
		}
		c.real.endsAt(c.ref.at, c.ref.err)
		if c.ref.err == nil {
			u.granted = append(u.granted, c)
		} else if errors.Is(c.ref.err, pace.ErrRefused) {
			equal(u.t, "retry after", retryAfter(u.t, c.real.err), c.ref.retryAfter)
		}
		return true
	})
}

// The bound needs no reference: it is checked on the grants alone.
func TestNoSpanExceedsTheBound(t *testing.T) {
	forSeeds(t, func(t *testing.T, d dice, build builder, _ bool) {
		interval := d.interval()
		limit, parts := d.limit(d.shape(), interval)
		s := build(t, limit)
		time.Sleep(pick(d, 0, 40*year))
		burst, _ := parts[0].burst.Float64()
		calls, sizes := make([]*call, 60), make([]int, 60)
		for i := range calls {
			sizes[i] = pick(d, 1, d.size(burst))
			calls[i] = s.join(sizes[i], pick(d, 0, 100*year))
			if d.IntN(4) == 0 {
				calls[d.IntN(i+1)].cancel()
			}
			time.Sleep(pick(d, 0, d.duration(min(interval*burst, float64(year)))))
		}
		var grants []spending // in order of time, as nobody overtakes
		for i, c := range calls {
			if <-c.done; c.err == nil {
				grants = append(grants, spending{c.at, sizes[i]})
			}
		}
		for _, p := range parts {
			for i := range grants {
				p.checkSpansFrom(t, grants[i:])
			}
		}
	})
}

func (p *refPart) checkSpansFrom(t *testing.T, grants []spending) {
	var sum int64
	for _, last := range grants {
		span, counted := last.at-grants[0].at, sum
		sum += p.cost(last.permits)
		if p.kind != refSmooth { // where the last call pays later
			counted = sum
		}
		bound := plus(p.burst, times(p.rate, ratio(span+1))) // grant times are rounded up
		switch p.kind {
		case refWindow:
			bound = times(p.burst, ratio(span/p.period+1))
		case refCalendar:
			bound = times(p.burst, ratio(last.at/p.period-grants[0].at/p.period+1))
		default:
		}
		if span < 0 || ratio(counted).Cmp(bound) > 0 {
			t.Fatalf("%d permits in %v; the bound is %s", counted, span, bound.FloatString(3))
		}
	}
}

func TestRemainingGrowsExactlyAtRefill(t *testing.T) {
	forSeeds(t, func(t *testing.T, d dice, build builder, _ bool) {
		interval := min(d.interval(), float64(time.Hour))
		limit, _ := d.limit(d.shape(), interval)
		if d.IntN(2) == 0 {
			limit, _, _ = d.warmUp(interval)
		}
		s := build(t, limit)
		for range 50 {
			time.Sleep(pick(d, 0, d.duration(50*interval)))
			grant := s.take(1)
			equal(t, limit.String()+": remaining", s.Status().Remaining, grant.Remaining)
			if grant.Refill > 0 && grant.Remaining < math.MaxInt {
				time.Sleep(grant.Refill - 1)
				equal(t, limit.String()+": remaining just before", s.Status().Remaining, grant.Remaining)
				time.Sleep(time.Nanosecond)
				equal(t, limit.String()+": remaining has grown", s.Status().Remaining > grant.Remaining, true)
			}
		}
	})
}
