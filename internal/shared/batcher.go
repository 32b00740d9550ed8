package shared

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxBatch bounds the steps of a batch, which keeps one run of a script to a
	// few milliseconds even if each is on a key that has waiters.
	maxBatch = 128
	// MaxBacklog bounds the visits that wait to be sent.
	MaxBacklog = 1 << 17

	// With two batches under way, the server works on one while the client works
	// on the other. More are sent only past those that seem stuck.
	usualCarriers = 2
	// MaxCarriers bounds the batches under way, and so the goroutines.
	MaxCarriers = 8
	stuckAfter  = 50 * time.Millisecond
	// linger is how long a carrier waits for more work. A new goroutine would have
	// to grow its stack again, which costs a fifth of a round trip.
	linger = 10 * time.Millisecond
)

// A Batcher gathers visits into batches. A visit leaves at once if a carrier is
// free, and otherwise with all the others that come meanwhile. Carriers are
// goroutines that end soon after the visits do.
//
// It also keeps the timeout, as a client that is reading a socket heeds no context.
type Batcher struct {
	BatcherConfig
	recall chan struct{} // puts a lingering carrier back to work

	mu       sync.Mutex
	backlog  []*Visit
	underway []*batch
	carriers int       // at work
	started  time.Time // when a carrier last took a batch, or was made to
	watchdog *time.Timer
	watching bool
}

// BatcherConfig is what a Batcher does with its batches.
type BatcherConfig struct {
	// Send fills in a batch's answers and returns each visit's error, in order. Its
	// context ends once all of them have timed out.
	Send    func(context.Context, []*Visit) []error
	Timeout time.Duration
	// Outage words a failure of the Batcher's own.
	Outage func(cause error) error
	// Finish is told how each visit ended, once.
	Finish func(*Visit, error)
}

type batch struct {
	visits []*Visit
	cancel context.CancelFunc
}

// NewBatcher returns a Batcher that runs nothing until it is used.
func NewBatcher(config BatcherConfig) *Batcher {
	return &Batcher{BatcherConfig: config, recall: make(chan struct{})}
}

// Post sends v with the next batch.
func (b *Batcher) Post(v *Visit) {
	now := time.Now()
	if v.posted.IsZero() { // one Batcher may pass a visit on to another
		v.posted = now
	}
	if !b.admit(v, now) {
		b.Finish(v, b.Outage(fmt.Errorf("%d keys have calls waiting to be sent", MaxBacklog)))
	}
}

func (b *Batcher) admit(v *Visit, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.backlog) >= MaxBacklog {
		return false
	}
	v.over = false
	b.backlog = append(b.backlog, v)
	b.watch(v)
	// Each stuck carrier doubles the wait for the next, so that some are still left
	// to find a server that has come back on a new connection.
	if b.carriers < usualCarriers || b.carriers < MaxCarriers && now.Sub(b.started) > stuckAfter<<(b.carriers-usualCarriers) {
		b.carriers++
		b.started = now
		select {
		case b.recall <- struct{}{}:
		default:
			go b.carry()
		}
	}
	return true
}

// Unused reports whether the Batcher has had nothing to do for d.
func (b *Batcher) Unused(d time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.carriers == 0 && time.Since(b.started) > d
}

// carry is a carrier.
func (b *Batcher) carry() {
	idle := time.NewTimer(linger)
	defer idle.Stop()
	// The timer is set once for many batches: setting it wakes another thread.
	for worked := true; ; {
		if worked {
			b.work()
		}
		select {
		case <-b.recall:
			worked = true
			continue
		case <-idle.C:
		}
		if !worked {
			return
		}
		worked = false
		idle.Reset(linger)
	}
}

func (b *Batcher) work() {
	for {
		ctx, taken := b.take()
		if taken == nil {
			return
		}
		errs := b.send(ctx, taken.visits)
		taken.cancel()
		timedOut := b.land(taken)
		for i, v := range taken.visits {
			if !slices.Contains(timedOut, v) {
				b.Finish(v, errs[i])
			} else if errs[i] == nil {
				v.giveBackAll()
			}
		}
	}
}

// send turns a panic, as in one of a client's hooks, into a failure. No caller could
// recover it on a carrier.
func (b *Batcher) send(ctx context.Context, visits []*Visit) (errs []error) {
	defer func() {
		if cause := recover(); cause != nil {
			errs = slices.Repeat([]error{b.Outage(fmt.Errorf("the client panicked: %v", cause))}, len(visits))
		}
	}()
	return b.Send(ctx, visits)
}

// take removes the next batch from the backlog, or else ends its carrier's work.
func (b *Batcher) take() (context.Context, *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := 0
	for steps := 0; count < len(b.backlog) && steps < maxBatch; count++ {
		steps += max(len(b.backlog[count].Steps), 1)
	}
	if count == 0 {
		b.carriers--
		return nil, nil
	}
	// A batch is no one caller's, so no caller's context can end it.
	ctx, cancel := context.WithCancel(context.Background())
	taken := &batch{slices.Clone(b.backlog[:count]), cancel}
	b.drop(count)
	b.underway, b.started = append(b.underway, taken), time.Now()
	return ctx, taken
}

func (b *Batcher) drop(count int) {
	clear(b.backlog[:count])
	if count == len(b.backlog) && count <= maxBatch {
		b.backlog = b.backlog[:0]
	} else {
		b.backlog = b.backlog[count:]
	}
}

// land takes a batch from the watchdog, and returns the visits that it had ended.
func (b *Batcher) land(taken *batch) (timedOut []*Visit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.underway = slices.DeleteFunc(b.underway, func(other *batch) bool { return other == taken })
	for _, v := range taken.visits {
		if v.over {
			timedOut = append(timedOut, v)
		}
	}
	return timedOut
}

// watch makes sure that the watchdog wakes for v. One that is set already is set
// for an earlier visit.
func (b *Batcher) watch(v *Visit) {
	if b.watching {
		return
	}
	b.watching = true
	if left := b.Timeout - time.Since(v.posted); b.watchdog == nil {
		b.watchdog = time.AfterFunc(left, b.expire)
	} else {
		b.watchdog.Reset(left)
	}
}

// expire is the watchdog. It ends the visits that have timed out.
func (b *Batcher) expire() {
	var expired []*Visit
	var oldest *Visit // of those left
	ends := func(v *Visit) bool {
		if !v.over && time.Since(v.posted) >= b.Timeout {
			v.over, expired = true, append(expired, v)
		} else if !v.over && (oldest == nil || v.posted.Before(oldest.posted)) {
			oldest = v
		}
		return v.over
	}
	b.mu.Lock()
	for _, taken := range b.underway {
		if !slices.ContainsFunc(taken.visits, func(v *Visit) bool { return !ends(v) }) {
			taken.cancel()
		}
	}
	count := 0
	for count < len(b.backlog) && ends(b.backlog[count]) {
		count++
	}
	b.drop(count)
	if b.watching = false; oldest != nil {
		b.watch(oldest)
	}
	b.mu.Unlock()

	for _, v := range expired {
		b.Finish(v, b.Outage(fmt.Errorf("no answer within %v", b.Timeout)))
	}
}
