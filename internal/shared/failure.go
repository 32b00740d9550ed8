package shared

import (
	"errors"
	"slices"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

const (
	// outageGrace is how long past its turn, and past the first failure, a waiter goes
	// on waiting, so that a restart or a failover does not empty a long line.
	outageGrace = int64(time.Second)
	// busyRetry is the RetryAfter of a call that found the store locked.
	busyRetry = int64(time.Second)
)

// survive follows a visit that has no answers. It reads nothing that a store writes,
// as one that has timed out may still be writing.
func (l *line) survive(v *Visit, err error, now int64) {
	defer l.retryLater(now)
	if busy, ok := errors.AsType[Busy](err); ok {
		l.askAgain(v, busy.Err, now)
		return
	}
	outage, passes := errors.AsType[Outage](err)
	if passes {
		err = outage.Err
	}

	// Whatever came up meanwhile fails too. It would otherwise wait for one timeout
	// after another, and pile up. But a correction or a pause that was never sent cannot
	// act twice, and gets one try without its caller.
	var unsent []*errand
	for _, e := range l.changes {
		if passes && e.done != nil && e.view == nil && e.Verb != 0 {
			unsent = append(unsent, &errand{Step: e.Step})
		}
	}
	for _, e := range slices.Concat(v.errands(), l.changes, l.questions) {
		e.finish(err)
	}
	for first := l.newcomers.First(); first != nil; first = l.newcomers.First() {
		l.fail(waiterOf(first), err)
	}
	for _, w := range append(v.overdue, l.overdue...) {
		if w.waiting() {
			l.fail(w, err)
		}
	}
	l.changes, l.questions, l.overdue, l.wanted = unsent, nil, nil, len(unsent) > 0

	if !l.failing {
		l.failing, l.failingSince = true, now
	}
	for first := l.stamped.First(); first != nil; first = l.stamped.First() {
		w := waiterOf(first)
		if passes && now < model.After(max(w.expected, l.firstDue, l.failingSince), outageGrace) {
			break
		}
		l.fail(w, err)
	}
}

// askAgain follows a visit that was not decided. Only those who have no time left
// are turned away.
func (l *line) askAgain(v *Visit, cause error, now int64) {
	var changes, questions []*errand
	for _, e := range v.errands() {
		if e.question() {
			questions = append(questions, e)
		} else {
			changes = append(changes, e)
		}
	}
	l.changes, l.questions = append(changes, l.changes...), append(questions, l.questions...)
	for _, list := range []*queue.Remote{&l.stamped, &l.newcomers} {
		for next := list.First(); next != nil; {
			w := waiterOf(next)
			if next = next.Next(); w.Deadline <= now {
				l.refuse(w, busyRetry, l.emptyRoom(), false, cause)
			}
		}
	}
	l.wanted = l.hasErrands()
}

func (v *Visit) errands() []*errand {
	errands := v.riders
	for i := range v.Steps {
		if e := v.Steps[i].errand; e != nil {
			errands = append(errands, e)
		}
	}
	return errands
}
