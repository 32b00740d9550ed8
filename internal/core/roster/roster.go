// Package roster decides whose call goes next when tenants share one limit. Like
// the model it has no clock and no locks.
//
// Each tenant has a score: the permits that it was granted, over its weight. The
// next call is the oldest of the tenant whose score, with one more permit, would
// be the lowest. So scores rise together, and permits go in proportion to weights.
//
//	tenant  weight  score  with one more
//	a       1       7      8
//	b       4       7.5    7.75   <- b goes twice, then a
//
// Par is the score of a tenant that has had just its share. A newcomer starts
// there, so absence saves nothing up. A tenant with no call left rests until par
// reaches its score, and is then forgotten. Without that, one that makes its calls
// one at a time would always be new, and never pay for them.
//
// This is start-time fair queueing, with a permit as the packet that is compared.
package roster

import "math"

// spareResting is how many more tenants may rest than have calls. It covers those
// who are between two calls; past it, those who owe the least are forgotten.
const spareResting = 4096

// A Roster holds the calls of all tenants. T is whoever makes a call. The zero
// Roster is empty, and it is zero again whenever its last call has ended.
type Roster[T any] struct {
	tenants map[string]*tenant[T]
	ready   heap[T] // tenants with a call in line, the next to go first
	longest heap[T] // the same, the one with the most calls first
	resting heap[T] // tenants with no call, the lowest score first

	calls  int     // in line or out
	weight float64 // of the tenants that have calls
	par    float64
	turns  uint64 // numbers the tenants' arrivals in ready, to break ties
}

// A Call is in line from Join, is out from Next, and ends with Leave or Serve.
type Call[T any] struct {
	Caller  T
	Permits int

	tenant     *tenant[T]
	out        bool
	rank       rank // that it had when it went out
	prev, next *Call[T]
}

// An Account is what Settle needs to know about a call that was served.
type Account[T any] struct {
	tenant  *tenant[T]
	permits int
}

// Len returns how many calls are in line or out.
func (r *Roster[T]) Len() int { return r.calls }

// Ahead returns how many calls for permits a tenant has in line.
func (r *Roster[T]) Ahead(key string) int {
	if t := r.tenants[key]; t != nil {
		return t.paying
	}
	return 0
}

// Among returns how many equal callers would leave c the share that it has.
func (r *Roster[T]) Among(c *Call[T]) int {
	return int(min(math.Ceil(float64(c.tenant.calls)*r.weight/c.tenant.weight), math.MaxInt32))
}

// Join puts c last among its tenant's calls, and sets the tenant's weight. Rival
// is a call that is out, or nil; Join reports whether c should have gone before it.
func (r *Roster[T]) Join(c *Call[T], key string, weight int, rival *Call[T]) (outranks bool) {
	t := r.tenants[key]
	newcomer := t == nil
	if newcomer {
		t = r.enrol(key)
	}
	if t.calls > 0 {
		r.weight -= t.weight
	}
	t.weight = float64(weight)
	r.weight += t.weight
	c.tenant = t
	t.calls++
	r.calls++
	t.insert(c, t.last, nil)
	if t.first == c {
		r.rerank(t)
	}
	if newcomer {
		r.welcome(t, rival)
	}
	r.file(t)
	return rival != nil && t.calls == 1 && t.rank.before(rival.rank)
}

// welcome lets a newcomer's first call follow the best one that is waiting, however
// much heavier that is. It never ranks under par, or a stream of newcomers would
// hold everyone else back for ever.
func (r *Roster[T]) welcome(t *tenant[T], rival *Call[T]) {
	if best := r.ready.first(); best != nil {
		t.rank.score = min(t.rank.score, max(best.rank.score, r.par))
	}
	if rival != nil {
		t.rank.score = min(t.rank.score, max(rival.rank.score, r.par))
	}
}

// Next sends out the call whose turn it is, or returns nil if none is in line.
func (r *Roster[T]) Next() *Call[T] {
	t := r.ready.first()
	if t == nil {
		return nil
	}
	c := t.first
	t.remove(c)
	c.rank = t.rank
	t.setOut(c, true)
	r.rerank(t)
	r.file(t)
	return c
}

// PutBack undoes Next.
func (r *Roster[T]) PutBack(c *Call[T]) {
	t := c.tenant
	t.setOut(c, false)
	// Calls that were out together come back in any order.
	var prev *Call[T]
	next := t.first
	for next != nil && next.rank.turn != 0 && next.rank.turn < c.rank.turn {
		prev, next = next, next.next
	}
	t.insert(c, prev, next)
	t.rank = t.first.rank
	r.file(t)
}

// Leave ends a call that took nothing.
func (r *Roster[T]) Leave(c *Call[T]) {
	if t := c.tenant; c.out {
		t.setOut(c, false)
		t.rank = c.rank // the tenant has not had its turn
	} else {
		t.remove(c)
	}
	r.end(c)
	r.forget()
}

// Serve ends a call that is out, and charges its tenant.
func (r *Roster[T]) Serve(c *Call[T]) Account[T] {
	t := c.tenant
	// Par rises as if one permit were split among all, which keeps it moving when
	// only newcomers are served. It stays close to the score whose turn has come.
	r.par = min(max(r.par+1/r.weight, t.score), t.score+2/t.weight)
	r.forget() // not t itself, whose next call may be a moment away
	// A call for nothing counts as one permit, or its tenant could keep the turn.
	charge := max(c.Permits, 1)
	t.setOut(c, false)
	t.score += float64(charge) / t.weight
	r.end(c)
	return Account[T]{t, charge}
}

// Settle corrects a served call's charge to its actual cost.
func (r *Roster[T]) Settle(a Account[T], actual int) {
	t := r.tenants[a.tenant.key]
	switch {
	case r.calls == 0 || actual == a.permits:
		return
	case t != a.tenant && actual < a.permits: // the charge is forgotten already
		return
	case t == nil:
		r.forget()
		t = r.enrol(a.tenant.key)
		t.weight = a.tenant.weight
	}
	t.score += (float64(actual) - float64(a.permits)) / t.weight
	r.rerank(t)
	r.file(t)
}

// Surplus returns the call that should make way for one more of key's: the last
// of the tenant with the most in line. It is nil unless that evens them out.
func (r *Roster[T]) Surplus(key string) *Call[T] {
	own := 0
	if t := r.tenants[key]; t != nil {
		own = t.calls
	}
	if most := r.longest.first(); most != nil && most.calls > own+1 {
		return most.last
	}
	return nil
}

func (r *Roster[T]) enrol(key string) *tenant[T] {
	if r.tenants == nil {
		r.tenants = map[string]*tenant[T]{}
		r.ready.order, r.longest.order, r.resting.order = byRank, byCalls, byScore
	}
	t := &tenant[T]{key: key, score: r.par}
	r.tenants[key] = t
	return t
}

func (r *Roster[T]) end(c *Call[T]) {
	if r.calls--; r.calls == 0 {
		*r = Roster[T]{}
		return
	}
	t := c.tenant
	if t.calls--; t.calls == 0 {
		r.weight = max(r.weight-t.weight, 1) // huge weights round the small ones away
	}
	r.file(t)
}

// forget drops the resting tenants that owe nothing, or that are too many.
func (r *Roster[T]) forget() {
	for t := r.resting.first(); t != nil; t = r.resting.first() {
		if t.score > r.par && len(r.resting.tenants) < spareResting+len(r.ready.tenants) {
			return
		}
		r.resting.keep(t, false)
		delete(r.tenants, t.key)
	}
}

func (r *Roster[T]) rerank(t *tenant[T]) {
	r.turns++
	t.rank = rank{t.score + (t.permitsOut+1)/t.weight, r.turns}
}

// file puts a tenant that has changed where it now belongs.
func (r *Roster[T]) file(t *tenant[T]) {
	r.ready.keep(t, t.first != nil)
	r.longest.keep(t, t.first != nil)
	r.resting.keep(t, t.calls == 0)
}
