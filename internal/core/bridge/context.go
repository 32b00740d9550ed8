package bridge

import (
	"slices"
	"sync"
)

// GrantKey is where a context holds a *pace.Grant.
type GrantKey struct{}

// EstimateKey is where a context holds an *Estimate.
type EstimateKey struct{}

// An Estimate is the inside of a pace.Estimate. An attempt is one passage through
// a client adapter, or through several that are stacked.
type Estimate struct {
	Permits int

	mu     sync.Mutex
	inside int      // how many passages have begun and not ended
	last   []charge // of the last attempt
}

// An Adapter stands for one client adapter. Only its address matters.
type Adapter struct{ _ byte }

type charge struct {
	by    *Adapter
	grant Grant
}

// Begin starts a passage and returns its cost. It forgets earlier attempts.
func (e *Estimate) Begin() (permits int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.inside++; e.inside == 1 {
		e.last = nil
	}
	return e.Permits
}

// Keep notes the grant of a passage, in place of any other by the same adapter.
// Defer it: from then on another goroutine may settle the grant, so it cannot be copied.
func (e *Estimate) Keep(by *Adapter, grant Grant) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.last = append(slices.DeleteFunc(e.last, func(c charge) bool { return c.by == by }), charge{by, grant})
}

// End ends a passage.
func (e *Estimate) End() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inside--
}

// Grants returns the grants of the last attempt.
func (e *Estimate) Grants() (grants []Grant) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.last {
		grants = append(grants, c.grant)
	}
	return grants
}
