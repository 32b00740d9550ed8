package paceio

import (
	"context"
	"time"

	"github.com/pace/pace"
)

// pacer is the account of one direction of one stream: take permits, move the
// bytes, then say how many moved.
type pacer struct {
	pieces pieces
	share  share
	// repeats says that the caller has come back before, and so may again.
	repeats bool

	grant         pace.Grant
	granted, used int
	// refund gives back the rest of the grant when its lease ends. Only after
	// stopping it may the stream use that rest.
	refund *time.Timer
}

func newPacer(limiter pace.Acquirer, opts []Option) pacer {
	if limiter == nil {
		limiter = pace.New(pace.Unlimited())
	}
	return pacer{pieces: pieces{limiter: limiter, bounds: boundsOf(opts)}, share: share{timed: true}}
}

// piece returns the most bytes to move next.
func (p *pacer) piece(ctx context.Context) (int, error) {
	if p.pieces.size == 0 {
		if err := p.pieces.probe(ctx); err != nil {
			return 0, endOr(ctx, err)
		}
		p.share.turn = p.pieces.size
	}
	if p.share.crowded() {
		return p.share.turn, nil
	}
	return p.pieces.size, nil
}

// take waits until some of want bytes may move, and returns how many.
func (p *pacer) take(ctx context.Context, want int) (int, error) {
	if p.reclaim() {
		return min(want, p.granted-p.used), nil
	}
	piece, err := p.piece(ctx)
	if err != nil {
		return 0, err
	}
	ask := min(want, piece)
	var asked time.Time
	if p.share.timed {
		if asked = time.Now(); p.share.crowded() && p.repeats {
			ask = max(ask, p.share.appetite(p.used, asked))
		}
	}
	granted, err := p.pieces.acquire(ctx, ask, &p.grant)
	if err != nil {
		return 0, endOr(ctx, err)
	}
	if p.share.timed || p.grant.Waited > 0 {
		p.share.observe(&p.grant, asked, p.used, granted, p.pieces.size)
	}
	p.granted, p.used = granted, 0
	return min(want, granted), nil
}

// spend records that n of the bytes taken have moved. What is left of the grant
// goes back at once if the stream has stopped, and else when the lease ends.
func (p *pacer) spend(ctx context.Context, n int, stopped bool) {
	if p.used += n; p.used == p.granted {
		return
	}
	grant, used := p.grant, p.used
	// A refund that fails only makes the limit stricter.
	settle := func() { _ = grant.Settle(context.WithoutCancel(ctx), used) }
	if left := lease - time.Since(p.share.grantedAt); stopped || left <= 0 {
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
