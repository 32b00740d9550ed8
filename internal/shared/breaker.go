package shared

import (
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	probeEvery = 100 * time.Millisecond
	// A failure that no probe has confirmed for this long is forgotten.
	shunFor = time.Second
)

// A Breaker fails calls for permits at once while its store is failing, so that a
// fallback can decide them without waiting for a timeout each. Probes find out when
// the store is back.
type Breaker struct {
	Store Store

	mu      sync.Mutex
	failure error     // of the last visit
	tried   time.Time // when that was known, or last probed
}

// Post passes v on, or fails it.
func (b *Breaker) Post(v *Visit) {
	probe, failure := b.judge(v)
	if failure == nil {
		b.Store.Post(v)
		return
	}
	if probe {
		b.Store.Post(&Visit{Key: v.Key, Limit: v.Limit})
	}
	v.Finish(failure)
}

func (b *Breaker) judge(v *Visit) (probe bool, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure == nil || time.Since(b.tried) >= shunFor || onlyErrands(v) {
		return false, nil
	}
	if probe = time.Since(b.tried) >= probeEvery; probe {
		b.tried = time.Now()
	}
	return probe, b.failure
}

// onlyErrands reports whether v is something that no fallback could do in its place.
func onlyErrands(v *Visit) bool {
	return len(v.Steps) > 0 && !slices.ContainsFunc(v.Steps, func(s Step) bool { return s.Verb.Asks() })
}

// Note must be told how each visit that was passed on has ended.
func (b *Breaker) Note(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failure = nil; err != nil && errors.As(err, new(Outage)) {
		b.failure, b.tried = err, time.Now()
	}
}
