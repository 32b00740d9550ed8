package paceredis

import (
	"context"
	"sync"
	"time"
)

const (
	// maxBatch keeps one run of the script to a millisecond or two.
	maxBatch   = 256
	maxBacklog = 1 << 17

	// With two batches under way, the server works on one while the client works
	// on the other. More are sent only past those that seem stuck.
	usualCarriers = 2
	maxCarriers   = 8
	stuckAfter    = 50 * time.Millisecond
	linger        = 10 * time.Millisecond

	// With a fallback, a lane that has failed is shunned for as long as probes keep failing.
	probeEvery = 100 * time.Millisecond
	shunFor    = time.Second

	forgetAfter = time.Minute
)

// A lane gathers calls into batches. A call leaves at once if a carrier is free,
// and otherwise with all the others that arrive meanwhile. Carriers are
// goroutines that end soon after the calls do.
type lane struct {
	*link
	// carry must finish each call or pass it on.
	carry  func(context.Context, []*call) error
	recall chan struct{} // puts a lingering carrier back to work

	mu       sync.Mutex
	backlog  []*call
	carriers int       // at work
	started  time.Time // when a carrier last took a batch, or was made to
	heard    time.Time // when a batch last ended, or the lane ceased to be idle
	failure  error     // of the last batch
	tried    time.Time // when that was known, or last probed
}

func (l *link) newLane(carry func(context.Context, []*call) error) *lane {
	return &lane{link: l, carry: carry, recall: make(chan struct{}), heard: time.Now()}
}

func (l *lane) submit(c *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := c.posted
	if l.fallback != nil && c.verb == acquire && l.shunned(now) {
		c.finish(l.failure)
		if now.Sub(l.tried) < probeEvery {
			return
		}
		l.tried = now
		c = l.newCall(c.key, c.terms, request{verb: status})
	}
	l.dropOverdue()
	if len(l.backlog) >= maxBacklog {
		c.finish(errBacklog)
		return
	}
	l.backlog = append(l.backlog, c)
	if l.carriers == 0 {
		l.heard = now
	}
	if l.carriers < usualCarriers || l.carriers < maxCarriers && now.Sub(l.started) > l.patience() {
		l.carriers++
		l.started = now
		select {
		case l.recall <- struct{}{}:
		default:
			go l.serve()
		}
	}
}

// patience grows with the carriers that are stuck, so that some are still left
// to find a server that has come back on a new connection.
func (l *lane) patience() time.Duration { return stuckAfter << (l.carriers - usualCarriers) }

// shunned reports whether a call had better go to the fallback without trying.
func (l *lane) shunned(now time.Time) bool {
	if l.failure == nil && l.carriers > 0 && now.Sub(l.heard) >= l.timeout {
		l.failure, l.tried = l.errTimeout, now.Add(-probeEvery)
	}
	return l.failure != nil && now.Sub(l.tried) < shunFor
}

// dropOverdue keeps an outage from piling up calls that nobody waits for.
func (l *lane) dropOverdue() {
	for len(l.backlog) > 0 && l.backlog[0].lease.Err() != nil {
		l.backlog[0].finish(l.errTimeout)
		l.backlog[0], l.backlog = nil, l.backlog[1:]
	}
}

// serve is a carrier. Between spells of work it lingers, as a new goroutine would
// have to grow its stack again, which costs a fifth of a round trip.
func (l *lane) serve() {
	l.work()
	idle := time.NewTicker(linger)
	defer idle.Stop()
	for recalled := false; ; {
		select {
		case <-l.recall:
			l.work()
			recalled = true
		case <-idle.C:
			if !recalled {
				return
			}
			recalled = false
		}
	}
}

func (l *lane) work() {
	l.mu.Lock()
	for batch := l.take(); len(batch) > 0; batch = l.take() {
		l.mu.Unlock()
		// The batch is not any one caller's, so no caller's context can end it.
		failure := l.carry(batch[len(batch)-1].lease, batch)
		l.mu.Lock()
		l.record(failure)
	}
	l.carriers--
	l.mu.Unlock()
}

// carryAlone makes the caller its own carrier, if the lane is idle and well.
// Calls that arrive meanwhile get the other of the usual two.
func (l *lane) carryAlone(c *call) bool {
	l.mu.Lock()
	if l.carriers > 0 || l.failure != nil {
		l.mu.Unlock()
		return false
	}
	l.carriers, l.started, l.heard = 1, c.posted, c.posted
	l.mu.Unlock()

	var failure error
	defer func() { // even if one of the client's hooks panics, which the caller may survive
		l.mu.Lock()
		defer l.mu.Unlock()
		l.record(failure)
		l.carriers--
	}()
	failure = l.sendThrough(c.lease, c.lease.punctual, []*call{c})
	return true
}

// unused reports whether the lane has had nothing to do for a long time.
func (l *lane) unused() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.carriers == 0 && time.Since(l.heard) > forgetAfter
}

func (l *lane) record(failure error) {
	l.heard = time.Now()
	l.failure, l.tried = failure, l.heard
}

// take removes the next batch from the backlog.
func (l *lane) take() []*call {
	if len(l.backlog) == 0 {
		return nil
	}
	l.started = time.Now()
	l.dropOverdue()
	batch := make([]*call, 0, min(len(l.backlog), maxBatch))
	for len(l.backlog) > 0 && len(batch) < maxBatch {
		if c := l.backlog[0]; !c.needless() {
			if len(batch) > 0 && c.terms != batch[0].terms {
				break
			}
			batch = append(batch, c)
		}
		l.backlog[0], l.backlog = nil, l.backlog[1:]
	}
	return batch
}
