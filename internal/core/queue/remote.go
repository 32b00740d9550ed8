package queue

import "math"

// Remote is a line whose limit is in a store that other processes share. It keeps
// its waiters in order, and the store's answers end their waits.
type Remote struct{ list backlog }

// Demand is what some waiters want together.
type Demand struct {
	Permits int64 // saturates
	Calls   int64 // the waiters that want any permits
	Waiters int64
}

// DemandOf returns the demand of one waiter for n permits.
func DemandOf(n int64) Demand { return Demand{n, min(n, 1), 1} }

// Plus returns the demand of both.
func (d Demand) Plus(e Demand) Demand {
	return Demand{d.Permits + min(e.Permits, math.MaxInt64-d.Permits), d.Calls + e.Calls, d.Waiters + e.Waiters}
}

// Minus returns what is left of d without e, which is a part of it.
func (d Demand) Minus(e Demand) Demand {
	return Demand{d.Permits - e.Permits, d.Calls - e.Calls, d.Waiters - e.Waiters}
}

// Join puts w last.
func (r *Remote) Join(w *Waiter) { r.list.push(w) }

// Leave takes w out, still waiting.
func (r *Remote) Leave(w *Waiter) { r.list.remove(w) }

// Finish takes w out and ends its wait.
func (r *Remote) Finish(w *Waiter, outcome Outcome) {
	r.list.remove(w)
	w.finish(outcome)
}

// First returns the first waiter, or nil.
func (r *Remote) First() *Waiter { return r.list.first }

// Last returns the last waiter, or nil.
func (r *Remote) Last() *Waiter { return r.list.last }

// Next returns the waiter behind w, or nil.
func (w *Waiter) Next() *Waiter { return w.next }

// Demand returns what all the waiters want.
func (r *Remote) Demand() Demand {
	permits, fits := r.list.permits.Int64()
	if !fits {
		permits = math.MaxInt64
	}
	return Demand{permits, int64(r.list.calls), int64(r.list.count)}
}
