package paceredis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace/internal/shared"
)

// once is a command that go-redis must not send again by itself, as only the script
// can tell whether it has run. It still follows a Cluster's redirections.
type once struct{ *redis.StringCmd }

func (once) NoRetry() bool { return true }

// A run is one execution of the script.
type run struct {
	visits     []*shared.Visit
	errs       []error // of each visit
	withSource bool
	cmd        once
}

const (
	// resendWithin is well inside the life of the script's marks.
	resendWithin = 2 * time.Second
	// spareAttempts are for what may go wrong besides the connections in the pool.
	spareAttempts = 4
	laterBy       = 20 * time.Millisecond
)

// send decides a batch, as a rule in one round trip, and returns each visit's error.
func (l *link) send(ctx context.Context, batch []*shared.Visit) []error {
	errs, sender, began := make([]error, len(batch)), l.caller, time.Now()
	sender.sequence = l.sequence.Add(1)
	runs := []*run{{visits: batch, errs: errs}}
	if len(batch) > 1 && !l.keyspace.isOne() {
		runs = runs[0].apart()
	}
	for attempts := 0; ; attempts-- {
		l.execute(ctx, runs, sender, len(batch) > 1 && l.single && l.keyspace.dueForTrial())
		again, later := l.triage(ctx, runs)
		if len(again) == 0 {
			return errs
		}
		if !sender.resent { // each connection in the pool may be dead
			sender.resent, attempts = true, int(l.client.PoolStats().TotalConns)+spareAttempts
		}
		if later {
			attempts = min(attempts, spareAttempts)
			time.Sleep(laterBy)
		}
		if runs = again; attempts == 0 || ctx.Err() != nil || time.Since(began) > resendWithin {
			return errs
		}
	}
}

// triage gives each visit its answers or its error, and returns the runs to send again.
func (l *link) triage(ctx context.Context, runs []*run) (again []*run, later bool) {
	failed := false
	for _, r := range runs {
		clear(r.errs)
		if err := l.read(r); err != nil {
			for i := range r.errs {
				r.errs[i] = err
			}
		}
		remedy := remedyFor(r.cmd.Err())
		failed = failed || r.cmd.Err() != nil && remedy != sendSource
		switch {
		case remedy == sendApart && len(r.visits) > 1:
			l.keyspace.disprove()
			again = append(again, r.apart()...)
		case remedy != giveUp && remedy != sendApart:
			r.withSource, later = r.withSource || remedy == sendSource, later || remedy == sendLater
			again = append(again, r)
		}
	}
	if failed && l.cluster != nil {
		l.cluster.ReloadState(ctx) // the client would learn of a failover only in a minute
	}
	return again, later
}

// apart returns a run for each visit of r.
func (r *run) apart() []*run {
	runs, space := make([]*run, len(r.visits)), make([]run, len(r.visits))
	for i := range runs {
		space[i] = run{visits: r.visits[i : i+1], errs: r.errs[i : i+1]}
		runs[i] = &space[i]
	}
	return runs
}

// execute leaves each run's reply or error in its command.
func (l *link) execute(ctx context.Context, runs []*run, sender caller, withTrial bool) {
	if r := runs[0]; len(runs) == 1 && !withTrial {
		l.prepare(ctx, r, sender)
		r.cmd.SetErr(l.client.Process(ctx, r.cmd))
		return
	}
	pipe := l.client.Pipeline()
	for _, r := range runs {
		l.prepare(ctx, r, sender)
		_ = pipe.Process(ctx, r.cmd) // only queues it
	}
	if withTrial {
		defer l.keyspace.try(ctx, pipe, l.prefix)()
	}
	_, err := pipe.Exec(ctx)
	for _, r := range runs {
		if r.cmd.Err() == nil && r.cmd.Val() == "" { // a pipeline that found no connection tells only its caller
			r.cmd.SetErr(err)
		}
	}
}

func (l *link) prepare(ctx context.Context, r *run, sender caller) {
	args := append(make([]any, 0, 4+len(r.visits)), "evalsha", digest, len(r.visits))
	if r.withSource {
		args[0], args[1] = "eval", source
	}
	for _, v := range r.visits {
		args = append(args, l.nameOf(v.Key))
	}
	r.cmd = once{redis.NewStringCmd(ctx, append(args, sender.encode(r.visits))...)}
	r.cmd.SetFirstKeyPos(3)
}

// read gives each visit of a run its answers or its error, or returns why none has any.
func (l *link) read(r *run) error {
	text, err := r.cmd.Result()
	if err != nil {
		return failure(err, l.single)
	}
	answers := reply{rest: text}
	for i, v := range r.visits {
		switch answers.read(v, l.caller) {
		case foreign:
			r.errs[i] = errForeign(l.nameOf(v.Key))
		case repeated:
			r.errs[i] = outage(errLostReply)
		}
	}
	if answers.truncated || answers.rest != "" {
		return outage(errGarbled)
	}
	return nil
}
