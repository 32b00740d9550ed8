package paceredis

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/pace/pace/internal/shared"
)

// once is a command that go-redis must not send again by itself, as only the script
// can tell whether it has run. It still follows a Cluster's redirections.
type once struct{ *redis.StringCmd }

func (once) NoRetry() bool { return true }

// A run is one execution of the script.
type run struct {
	visits []*shared.Visit
	errs   []error // of each visit
	cmd    once
}

// send decides a batch in one round trip, and returns each visit's error.
func (l *link) send(ctx context.Context, batch []*shared.Visit) []error {
	errs := make([]error, len(batch))
	from := l.caller
	from.sequence = l.sequence.Add(1)
	runs := l.divide(batch, errs)
	l.execute(ctx, runs, from, false)

	// After these two errors nothing has run.
	var unknown []*run
	for _, r := range runs {
		switch err := r.cmd.Err(); {
		case err == nil:
		case redis.HasErrorPrefix(err, "NOSCRIPT"):
			unknown = append(unknown, r)
		case redis.HasErrorPrefix(err, "CROSSSLOT") && len(r.visits) > 1:
			l.sharded.Store(true) // one address with a Cluster behind it
			return l.send(ctx, batch)
		}
	}
	if len(unknown) > 0 {
		l.execute(ctx, unknown, from, true)
	}

	failed := false
	for _, r := range runs {
		if err := l.read(r); err != nil {
			failed = true
			for i := range r.errs {
				r.errs[i] = err
			}
		}
	}
	if failed && l.cluster != nil {
		l.cluster.ReloadState(ctx) // the client would learn of a failover only in a minute
	}
	return errs
}

// divide makes as few runs of a batch as the server allows.
func (l *link) divide(batch []*shared.Visit, errs []error) []*run {
	if !l.sharded.Load() {
		return []*run{{visits: batch, errs: errs}}
	}
	runs := make([]*run, len(batch))
	for i := range batch {
		runs[i] = &run{visits: batch[i : i+1], errs: errs[i : i+1]}
	}
	return runs
}

// execute leaves each run's reply or error in its command.
func (l *link) execute(ctx context.Context, runs []*run, from caller, withSource bool) {
	if r := runs[0]; len(runs) == 1 {
		l.prepare(ctx, r, from, withSource)
		r.cmd.SetErr(l.client.Process(ctx, r.cmd))
		return
	}
	pipe := l.client.Pipeline()
	for _, r := range runs {
		l.prepare(ctx, r, from, withSource)
		_ = pipe.Process(ctx, r.cmd) // only queues it
	}
	_, _ = pipe.Exec(ctx)
}

func (l *link) prepare(ctx context.Context, r *run, from caller, withSource bool) {
	args := append(make([]any, 0, 4+len(r.visits)), "evalsha", digest, len(r.visits))
	if withSource {
		args[0], args[1] = "eval", source
	}
	for _, v := range r.visits {
		args = append(args, l.nameOf(v.Key))
	}
	r.cmd = once{redis.NewStringCmd(ctx, append(args, from.encode(r.visits))...)}
	r.cmd.SetFirstKeyPos(3)
}

// read gives each visit of a run its answers or its error, or returns why none has any.
func (l *link) read(r *run) error {
	text, err := r.cmd.Result()
	if err != nil {
		if _, cause, unsupported := strings.Cut(err.Error(), "UNSUPPORTED "); unsupported {
			return errors.New("paceredis: this server can never run the script: " + cause)
		}
		return outage(err)
	}
	answers := reply{rest: text}
	for i, v := range r.visits {
		switch answers.read(v) {
		case foreign:
			r.errs[i] = errForeign(l.nameOf(v.Key))
		case repeated:
			r.errs[i] = outage(errLostReply)
		}
	}
	if answers.overrun || answers.rest != "" {
		return outage(errGarbled)
	}
	return nil
}
