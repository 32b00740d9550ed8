package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"
	"time"

	"github.com/pace/pace"
)

// A task is the work on one item, once it has started.
type task interface {
	// wait returns when the task has ended. After a fatal end no more may start.
	wait() (failed bool, fatal error)
	signal(os.Signal)
}

// errNoMoreProcesses says that a task may yet start when another has ended.
var errNoMoreProcesses = errors.New("the system allows no more processes")

// A runner starts a task for each item, as its limiter and its jobs allow.
type runner struct {
	limiter pace.Acquirer
	jobs    int
	start   func(item) (task, error)
	ended   chan struct{} // holds a token if a task has ended since the last look

	mu                sync.Mutex
	running           map[position]task
	started, failed   int
	last, firstFailed position
}

func newRunner(limiter pace.Acquirer, jobs int, start func(item) (task, error)) *runner {
	return &runner{limiter: limiter, jobs: jobs, start: start, ended: make(chan struct{}, 1), running: map[position]task{}}
}

// run returns when every task that it started has ended. Its error is what
// stopped it early; that some tasks failed is not one.
func (r *runner) run(ctx context.Context, items iter.Seq2[item, error]) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var tasks sync.WaitGroup
	for it, err := range until(ctx, items) {
		var t task
		if err == nil {
			t, err = r.launch(ctx, it)
		}
		if err != nil {
			stop(err)
			break
		}
		tasks.Go(func() {
			failed, fatal := t.wait()
			if fatal != nil {
				stop(fatal) // before its job is free for another
			}
			r.noteEnd(it.position, failed)
		})
	}
	tasks.Wait()
	return context.Cause(ctx)
}

// until yields items until ctx is done, even if a read is then blocked.
func until(ctx context.Context, items iter.Seq2[item, error]) iter.Seq2[item, error] {
	type read struct {
		item item
		err  error
	}
	return func(yield func(item, error) bool) {
		reads := make(chan read, 16)
		go func() {
			defer close(reads)
			for it, err := range items {
				select {
				case reads <- read{it, err}:
				case <-ctx.Done():
					return
				}
			}
		}()
		for {
			select {
			case next, more := <-reads:
				if !more || !yield(next.item, next.err) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// launch starts one task. The permit comes last, when the item and a free job
// are at hand: permits taken ahead of either would be spent in a clump.
func (r *runner) launch(ctx context.Context, it item) (task, error) {
	for jobs := r.jobs; ; {
		for r.busy() >= jobs {
			select {
			case <-r.ended:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		grant, err := r.limiter.AcquireWithin(ctx, 1, pace.Forever)
		if err != nil {
			return nil, err
		}
		busy := r.busy()
		t, err := r.startUnlessStopped(ctx, it)
		if err == nil {
			return t, nil
		}
		// A permit that cannot be given back only makes others wait longer.
		_ = grant.Cancel(context.WithoutCancel(ctx))
		if busy == 0 || !errors.Is(err, errNoMoreProcesses) {
			return nil, err
		}
		jobs = busy
	}
}

// startUnlessStopped holds the lock throughout, so that a stop followed by
// signal misses no task.
func (r *runner) startUnlessStopped(ctx context.Context, it item) (task, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t, err := r.start(it)
	if err == nil {
		r.running[it.position], r.last = t, it.position
		r.started++
	}
	return t, err
}

func (r *runner) noteEnd(at position, failed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.running, at)
	if failed {
		if r.failed++; r.failed == 1 || at.number < r.firstFailed.number {
			r.firstFailed = at
		}
	}
	select {
	case r.ended <- struct{}{}:
	default:
	}
}

func (r *runner) busy() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.running)
}

// signal passes sig to the tasks that are running.
func (r *runner) signal(sig os.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.running {
		t.signal(sig)
	}
}

func (r *runner) progress(elapsed time.Duration) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprintf("%d started, %d running, %d failed, %v", r.started, len(r.running), r.failed, elapsed.Truncate(time.Second))
}

// verdict returns the error of a finished run, which says how far it got.
func (r *runner) verdict(stopped error) error {
	if r.started == 0 && stopped != nil {
		return fmt.Errorf("%w; no task was started", stopped)
	}
	failures := "none failed"
	if r.failed > 0 {
		failures = fmt.Sprintf("%d failed, the first at %v", r.failed, r.firstFailed)
	}
	switch {
	case stopped != nil:
		return fmt.Errorf("%w; %d started, up to %v; %s", stopped, r.started, r.last, failures)
	case r.failed > 0:
		return exitError{exitTaskFailed, fmt.Errorf("%d started; %s", r.started, failures)}
	}
	return nil
}
