package pacehttp

import (
	"context"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pace/pace"
)

const (
	maxSpacers = 4096
	// linger is how long a spacer outlasts the last sign that it is needed.
	linger = time.Second
)

// spacing keeps a client that has outrun a server to that server's rate.
//
// A pause alone cannot. When it ends, everyone who waited sends at once, to a
// server that has regained one permit, and all but one are refused.
type spacing struct {
	count   atomic.Int32 // of spacers; spares the usual request the lock
	mu      sync.Mutex
	spacers map[route]*spacer
}

// route is who shares a quota, as far as a client can tell.
type route struct {
	limiter pace.Pauser
	host    string
}

// usable reports whether r can be a map's key.
func (r route) usable() bool { return reflect.ValueOf(r.limiter).Comparable() }

type spacer struct {
	*pace.Limiter
	policy policy
	lapses time.Time // guarded by spacing.mu
}

// find returns the route's spacer, or nil.
func (s *spacing) find(r route) *spacer {
	if s.count.Load() == 0 || !r.usable() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.spacers[r]
	if found != nil && time.Now().After(found.lapses) && found.Status().Waiters == 0 {
		s.remove(r)
		return nil
	}
	return found
}

// review ends a spacer whose rate a response no longer offers: it has changed,
// or was that of some other path.
func (s *spacing) review(r route, used *spacer, header http.Header) {
	if used.policy.offeredIn(header) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = used.SetLimit(pace.Unlimited()) // frees its waiters; cannot fail
	if s.spacers[r] == used {
		s.remove(r)
	}
}

// prolong follows a sign that the route is outrunning its server. It starts a
// spacer if the advice calls for one.
func (s *spacing) prolong(r route, a *advice) {
	if !r.usable() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.spacers[r]
	if current == nil && a.trickles() {
		current = s.add(r, a.policy)
	}
	if current != nil {
		_ = current.Pause(context.Background(), a.pause) // cannot fail in memory
		current.lapses = time.Now().Add(a.pause).Add(current.policy.interval()).Add(linger)
	}
}

func (s *spacing) add(r route, p policy) *spacer {
	if s.spacers == nil {
		s.spacers = map[route]*spacer{}
	}
	for other := range s.spacers {
		if len(s.spacers) < maxSpacers {
			break
		}
		s.remove(other)
	}
	even := pace.Smooth(pace.Per(float64(p.quota), p.window)).WithBurst(0).PerCall()
	added := &spacer{Limiter: pace.New(even), policy: p}
	s.spacers[r] = added
	s.count.Add(1)
	return added
}

func (s *spacing) remove(r route) {
	delete(s.spacers, r)
	s.count.Add(-1)
}
