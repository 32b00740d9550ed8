package paceio

import (
	"context"
	"time"

	"github.com/pace/pace"
)

const (
	// keep is how long a stream may keep permits for its next calls. It is the
	// lateness that the guarantees allow any waiter.
	keep = 10 * time.Millisecond
	// fastestGrowth bounds what a stream asks for by what it last used, as a few
	// quick calls promise little. It takes a byte to a megabyte in five turns.
	fastestGrowth = 16
)

// pacer is the account of one direction of one stream: take permits, move the
// bytes, then say how many moved.
type pacer struct {
	turns turns
	// repeats says that the caller has come back before, and so may again.
	repeats bool

	granted, used int       // of the last grant
	excess        bool      // it was for far more than a turn
	grantedAt     time.Time // set only where needed: a lone stream reads no clock
	// refund gives back the rest of the grant once it may be kept no longer.
	// Only after stopping it may the stream use that rest.
	refund *time.Timer
}

func newPacer(limiter pace.Acquirer, opts []Option) pacer {
	if limiter == nil {
		limiter = pace.New(pace.Unlimited())
	}
	return pacer{turns: turns{limiter: limiter, bounds: boundsOf(opts)}}
}

// take waits until some of want bytes may move, and returns how many.
func (p *pacer) take(ctx context.Context, want int) (int, error) {
	if p.reclaim() {
		return min(want, p.granted-p.used), nil
	}
	granted, err := p.turns.acquire(ctx, max(want, p.appetite()))
	if err != nil {
		return 0, err
	}
	if !p.turns.alone() || granted > want {
		p.grantedAt = time.Now()
	}
	// If a line has formed meanwhile, the stream moves its turn and gives back the rest.
	// A line's length wavers, so less than double is not worth a refund.
	p.granted, p.used, p.excess = granted, 0, granted/2 > p.turns.size
	if p.excess {
		return min(want, p.turns.size), nil
	}
	return min(want, granted), nil
}

// appetite returns how much to ask for in a line, however small the call at hand.
// Taking turns call by call, a stream that writes 1 kB at a time would get a hundredth
// of what another gets with 100 kB. It is no more than the stream, at its last
// speed, will use well within keep, as a late refund may bring nothing back.
func (p *pacer) appetite() int {
	if p.turns.alone() || !p.repeats {
		return 0
	}
	growth := min(float64(keep/2)/float64(max(time.Since(p.grantedAt), 1)), fastestGrowth)
	return int(min(float64(p.used)*growth, float64(p.turns.size)))
}

// spend records that n of the bytes taken have moved. What is left of the grant
// goes back at once if the stream has stopped or took an excess, and else when keep has passed.
func (p *pacer) spend(ctx context.Context, n int, stopped bool) {
	if p.used += n; p.used == p.granted {
		return
	}
	grant, used := p.turns.last, p.used
	// A refund that fails only makes the limit stricter.
	settle := func() { _ = grant.Settle(context.WithoutCancel(ctx), used) }
	if left := keep - time.Since(p.grantedAt); stopped || p.excess || left <= 0 {
		settle()
	} else {
		p.refund = time.AfterFunc(left, settle)
	}
}

// reclaim reports whether permits are left from the last grant. If so, spend
// must follow.
func (p *pacer) reclaim() bool {
	refund := p.refund
	if refund == nil {
		return false
	}
	p.refund = nil
	return refund.Stop()
}

// endOr returns ctx's error, however the limiter has worded it, or else err.
func endOr(ctx context.Context, err error) error {
	if end := ctx.Err(); end != nil {
		return end
	}
	return err
}

// untilDone hides ctx's deadline. A limiter refuses at once what it cannot grant
// in time, but a stream times out at its deadline, and the limit may yet rise.
func untilDone(ctx context.Context) context.Context {
	if _, has := ctx.Deadline(); has {
		return noDeadline{ctx}
	}
	return ctx
}

type noDeadline struct{ context.Context }

func (noDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }
