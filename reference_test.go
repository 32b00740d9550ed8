package pace_test

import (
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/wide"
)

// The reference is a limiter written the plain way, for the property tests to
// compare with: balances are exact fractions that grow as time passes, a window
// is a list of grants, and a forecast plays a copy forward.

type refKind int

const (
	refSmooth refKind = iota
	refBucket
	refWindow
	refCalendar // a window whose grants expire at the next whole period
	refKinds
)

type refPart struct {
	kind    refKind
	perCall bool
	rate    *big.Rat // permits a nanosecond
	burst   *big.Rat // or a window's permits
	period  time.Duration

	balance *big.Rat // replaced, never changed, so that copies may share it
	log     []refEntry
	owed    int64 // of overruns that a window had no room for
}

type refEntry struct {
	at      time.Duration
	permits int64
	call    *refCall // nil for an overrun
}

func ratio[N ~int | ~int64](n N) *big.Rat { return big.NewRat(int64(n), 1) }
func plus(a, b *big.Rat) *big.Rat         { return new(big.Rat).Add(a, b) }
func minus(a, b *big.Rat) *big.Rat        { return new(big.Rat).Sub(a, b) }
func times(a, b *big.Rat) *big.Rat        { return new(big.Rat).Mul(a, b) }
func over(a, b *big.Rat) *big.Rat         { return new(big.Rat).Quo(a, b) }
func floor(a *big.Rat) *big.Rat           { return new(big.Rat).SetInt(new(big.Int).Div(a.Num(), a.Denom())) }
func ceiling(a *big.Rat) *big.Rat         { return minus(ratio(0), floor(minus(ratio(0), a))) }

func lesser(a, b *big.Rat) *big.Rat {
	if a.Cmp(b) < 0 {
		return a
	}
	return b
}

func greater(a, b *big.Rat) *big.Rat { return minus(plus(a, b), lesser(a, b)) }

// saturated rounds a down to an int64 of 0 or more.
func saturated(a *big.Rat) int64 {
	if a.Sign() < 0 {
		return 0
	}
	return floor(lesser(a, ratio(int64(math.MaxInt64)))).Num().Int64()
}

func later(t, d time.Duration) time.Duration { return t + min(d, forever-t) }

func (p *refPart) cost(n int) int64 {
	if p.perCall {
		return int64(min(n, 1))
	}
	return int64(n)
}

func (p *refPart) logs() bool { return p.kind == refWindow || p.kind == refCalendar }

// expiry returns when a grant stops counting. A history starts at a whole day.
func (p *refPart) expiry(granted time.Duration) time.Duration {
	if p.kind == refCalendar {
		granted = granted.Truncate(p.period)
	}
	return later(granted, p.period)
}

// room is the balance, or for a window what its log leaves.
func (p *refPart) room() *big.Rat {
	if !p.logs() {
		return p.balance
	}
	room := p.burst
	for _, e := range p.log {
		room = minus(room, ratio(e.permits))
	}
	if p.kind == refCalendar {
		room = greater(room, ratio(0))
	}
	return minus(room, ratio(p.owed))
}

// due returns when the part has n permits, which it can hold.
func (p *refPart) due(n int, now time.Duration) time.Duration {
	if !p.logs() {
		missing := minus(ratio(0), p.balance)
		if p.kind == refBucket {
			missing = plus(missing, ratio(p.cost(n)))
		}
		return later(now, time.Duration(saturated(ceiling(over(missing, p.rate)))))
	}
	w := *p
	for w.room().Cmp(ratio(p.cost(n))) < 0 && now != forever {
		now = p.expiry(w.log[0].at)
		w.expire(now)
	}
	return now
}

// expire drops the grants that no longer count. What is owed takes their room.
func (p *refPart) expire(now time.Duration) {
	for len(p.log) > 0 && now >= p.expiry(p.log[0].at) && now != forever {
		freed := p.expiry(p.log[0].at)
		for len(p.log) > 0 && p.expiry(p.log[0].at) == freed {
			p.log = p.log[1:]
		}
		p.repay(freed)
	}
}

func (p *refPart) repay(now time.Duration) {
	if p.owed == 0 {
		return
	}
	if paid := min(p.owed, saturated(plus(p.room(), ratio(p.owed)))); paid > 0 {
		p.owed, p.log = p.owed-paid, append(slices.Clip(p.log), refEntry{now, paid, nil})
	}
}

func (p *refPart) grant(call *refCall, now time.Duration) {
	permits := p.cost(call.n)
	p.balance = minus(p.balance, ratio(permits))
	if p.logs() && permits > 0 {
		p.log = append(slices.Clip(p.log), refEntry{now, permits, call})
	}
	call.lacked = append(call.lacked, p.inTicks(minus(p.burst, p.balance))/p.inTicks(ratio(1)))
	if !p.logs() {
		lack := greater(minus(p.burst, p.balance), ratio(permits))
		call.lasts = max(call.lasts, p.inTicks(lack)/p.inTicks(p.rate))
	}
}

// inTicks rounds as a receipt does, which holds a float.
func (p *refPart) inTicks(permits *big.Rat) float64 {
	return wide.FromBig(floor(times(permits, p.ticks())).Num()).Float()
}

// ticks is how many make a permit. A tick is the largest fraction of one that also
// measures a nanosecond's worth.
func (p *refPart) ticks() *big.Rat { return new(big.Rat).SetInt(p.rate.Denom()) }

func (p *refPart) overrun(permits int64, now time.Duration) {
	if p.balance = minus(p.balance, ratio(permits)); p.logs() {
		p.owed += permits
		p.repay(now)
	}
}

func (p *refPart) refund(permits int64, call *refCall, lacked float64, now time.Duration) {
	if !p.logs() {
		if call.lasts > 0 && float64(now-call.at) > call.lasts {
			return
		}
		rest := over(new(big.Rat).SetInt(wide.Round(max(lacked, 0)*p.inTicks(ratio(1))).Big()), p.ticks())
		rest = minus(greater(rest, ratio(p.cost(call.n))), times(p.rate, ratio(now-call.at)))
		p.balance = lesser(plus(p.balance, lesser(ratio(permits), greater(rest, ratio(0)))), p.burst)
	} else if i := slices.IndexFunc(p.log, func(e refEntry) bool { return e.call == call }); i >= 0 {
		p.log = slices.Clone(p.log)
		p.log[i].permits -= permits
		p.repay(now)
	}
}

// refCall is a call and, once ended is set, its answer.
type refCall struct {
	n        int
	deadline time.Duration

	ended      bool
	at         time.Duration
	err        error
	retryAfter time.Duration
	lacked     []float64 // by each part, just after the grant
	lasts      float64   // nanoseconds until the parts of that time had regained it
}

type reference struct {
	keyed       bool
	parts       []refPart
	now         time.Duration
	pausedUntil time.Duration
	waiters     []*refCall
	blurred     bool // see relieve
}

func (r *reference) begin(parts []refPart) {
	r.parts = slices.Clone(parts)
	for i := range r.parts {
		p := &r.parts[i]
		if p.balance, p.log, p.owed = p.burst, nil, 0; p.kind == refSmooth && !r.keyed {
			p.balance = ratio(0)
		}
	}
}

func (r *reference) held() bool { return len(r.waiters) > 0 || r.now < r.pausedUntil }

func (r *reference) idle() bool {
	return !r.held() && !slices.ContainsFunc(r.parts, func(p refPart) bool { return p.room().Cmp(p.burst) < 0 })
}

func (r *reference) tooLarge(n int) bool {
	return slices.ContainsFunc(r.parts, func(p refPart) bool { return p.kind != refSmooth && p.burst.Cmp(ratio(p.cost(n))) < 0 })
}

// due returns when a call for n permits passes, if nobody is ahead of it.
func (r *reference) due(n int) time.Duration {
	due := max(r.now, r.pausedUntil)
	for _, p := range r.parts {
		due = max(due, p.due(n, r.now))
	}
	return due
}

// runUntil lets time pass, and serves each waiter when it is due.
func (r *reference) runUntil(end time.Duration) {
	for len(r.waiters) > 0 && r.due(r.waiters[0].n) <= end {
		r.serve()
	}
	r.refill(end, nil)
}

// serve moves on to the first waiter's time and serves all who are due then.
func (r *reference) serve() {
	first := r.waiters[0].n
	due := r.due(first)
	// A part that the waiter waited for was ready a fraction of a nanosecond
	// earlier. What it gained since is kept, even beyond its burst.
	r.refill(due, func(p *refPart) bool { return p.due(first, r.now) == due && r.pausedUntil < due })
	for len(r.waiters) > 0 && r.due(r.waiters[0].n) == r.now {
		w := r.waiters[0]
		r.waiters = r.waiters[1:]
		for i := range r.parts {
			r.parts[i].grant(w, r.now)
		}
		w.ended, w.at = true, r.now
	}
	r.refill(due, nil)
}

func (r *reference) refill(end time.Duration, uncapped func(*refPart) bool) {
	for i := range r.parts {
		p := &r.parts[i]
		balance := plus(p.balance, times(p.rate, ratio(end-r.now)))
		if uncapped == nil || !uncapped(p) {
			balance = lesser(balance, p.burst)
		}
		p.balance = balance
		p.expire(end)
	}
	r.now = end
}

// forecast returns when a call for n permits would be served behind the waiters.
func (r reference) forecast(n int) time.Duration {
	last := &refCall{n: n}
	r.parts, r.waiters = slices.Clone(r.parts), append(slices.Clone(r.waiters), last)
	for i, w := range r.waiters[:len(r.waiters)-1] {
		r.waiters[i] = &refCall{n: w.n}
	}
	for !last.ended {
		if r.due(r.waiters[0].n) == forever {
			return forever
		}
		r.serve()
	}
	return last.at
}

func (r *reference) until(t time.Duration) time.Duration {
	if t == forever {
		return forever
	}
	return t - r.now
}

func (r *reference) acquire(n int, maxWait time.Duration) *refCall {
	call := &refCall{n: n, deadline: later(r.now, maxWait)}
	r.admit(call)
	return call
}

// admit puts calls in line, in order, except those that cannot be served in time.
func (r *reference) admit(calls ...*refCall) {
	var late []*refCall
	for _, call := range calls {
		switch {
		case r.tooLarge(call.n):
			call.ended, call.at, call.err = true, r.now, pace.ErrTooLarge
		case r.forecast(call.n) > call.deadline:
			late = append(late, call)
		default:
			r.waiters = append(r.waiters, call)
		}
	}
	r.runUntil(r.now)
	for _, call := range late {
		call.ended, call.at, call.err, call.retryAfter = true, r.now, pace.ErrRefused, r.until(r.forecast(call.n))
	}
}

// readmit follows whatever may have moved the waiters' times.
func (r *reference) readmit() {
	waiters := r.waiters
	r.waiters = nil
	r.admit(waiters...)
}

// relieve follows a refund or a waiter's leaving, which makes nobody later. The
// exception is rounding: when another part of an All becomes the one waited for,
// a time can slip by a nanosecond. If that passes a deadline, the history ends.
func (r *reference) relieve() {
	waiters := r.waiters
	r.readmit()
	r.blurred = len(r.parts) > 1 && slices.ContainsFunc(waiters, func(w *refCall) bool { return w.err != nil })
}

func (r *reference) settle(call *refCall, actual int, cancel bool) {
	for i := range r.parts {
		switch p := &r.parts[i]; {
		case p.perCall && !cancel:
		case actual > call.n:
			p.overrun(int64(actual-call.n), r.now)
		default:
			p.refund(p.cost(call.n-actual), call, call.lacked[i], r.now)
		}
	}
	if actual > call.n {
		r.readmit()
	} else {
		r.relieve()
	}
}

func (r *reference) wouldOweLong(parts []refPart) bool {
	for i, p := range parts {
		if r.parts[i].owed > 0 && min(r.parts[i].owed, saturated(times(ratio(r.parts[i].owed), over(p.rate, r.parts[i].rate)))) > 20*saturated(p.burst) {
			return true
		}
	}
	return false
}

// setLimit moves to parts of the same kinds, in the same order.
func (r *reference) setLimit(parts []refPart) {
	old, fresh := r.parts, r.keyed && r.idle()
	if r.begin(parts); fresh {
		return
	}
	for i := range r.parts {
		p, balance := &r.parts[i], old[i].balance
		if p.kind == refSmooth && balance.Sign() > 0 {
			balance = times(balance, over(p.burst, old[i].burst))
		}
		owed := ratio(old[i].owed)
		if slowdown := over(p.rate, old[i].rate); slowdown.Cmp(ratio(1)) < 0 { // which never lengthens a debt
			if owed = times(owed, slowdown); balance.Sign() < 0 {
				balance = times(balance, slowdown)
			}
		}
		p.balance, p.log = lesser(over(floor(times(balance, p.ticks())), p.ticks()), p.burst), old[i].log
		if p.expire(r.now); p.logs() {
			p.overrun(saturated(owed), r.now)
		}
	}
	r.readmit()
}

func (r *reference) status() pace.Status {
	remaining := int64(math.MaxInt)
	for _, p := range r.parts {
		room := p.room()
		if p.kind == refSmooth {
			room = plus(room, ratio(1))
		}
		remaining = min(remaining, saturated(room))
	}
	if r.held() {
		remaining = 0
	}
	return pace.Status{Remaining: int(remaining), NextPermit: r.until(r.forecast(1)), Waiters: len(r.waiters)}
}
