package pacehttp

import (
	"context"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/maxwait"
)

const (
	// maxSpacers is about a megabyte of them. Past it, one is dropped at random.
	maxSpacers = 4096
	// linger is how long a spacer outlasts the last sign that it is needed.
	linger = time.Second
)

// spacing keeps a client that has outrun a server to that server's rate.
//
// A pause alone cannot. When it ends, everyone who waited sends at once, to a
// server that has regained one permit, and all but one are refused.
//
// It learns nothing: it follows a rate that the server states, and only while that
// binds. Finding a rate that nobody states is [pace.Adaptive]'s job, and a limiter
// that does so is never spaced.
type spacing struct {
	count   atomic.Int32 // of spacers; spares the usual request the lock
	mu      sync.Mutex
	spacers map[routeKey]*spacer
}

// route is who shares a quota, as far as a client can tell.
type route struct {
	limiter pace.Pauser
	host    string
}

type routeKey struct {
	limiter any // its identity
	host    string
}

func (r route) key() (_ routeKey, usable bool) {
	identity := bridge.Identity(r.limiter)
	return routeKey{identity, r.host}, reflect.ValueOf(identity).Comparable()
}

// spacer lets a route's requests by at an even pace.
type spacer struct {
	even   *pace.Limiter
	key    routeKey
	policy policy
	lapses time.Time // guarded by spacing.mu
}

// behind is a request's limiter with a spacer before it.
type behind struct {
	spacer  *spacer
	limiter pace.Acquirer
}

// AcquireWithin is not a [pace.Chain]'s, whose refusal would hide which of the
// limiter's own links it came from.
func (b behind) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (pace.Grant, error) {
	turn, err := b.spacer.even.AcquireWithin(ctx, 1, maxWait)
	if err != nil {
		return pace.Grant{}, err
	}
	grant, err := b.limiter.AcquireWithin(ctx, n, maxwait.Left(maxWait, turn.Waited))
	if err != nil {
		_ = turn.Cancel(ctx) // cannot fail in memory
		return pace.Grant{}, err
	}
	grant.Waited += turn.Waited
	return grant, nil
}

// binds reports whether a response shows that the spacer is still needed. Its rate
// may have changed, or have been some other path's. Or the server has plenty again,
// as when a calendar month has just begun.
func (s *spacer) binds(header http.Header) bool {
	remaining, offered := s.policy.remainingIn(header)
	lasting := float64(remaining) * float64(s.policy.interval())
	return offered && (lasting <= float64(linger) || remaining <= int64(s.even.Status().Waiters)+1)
}

// find returns the route's spacer, or nil.
func (s *spacing) find(r route) *spacer {
	if s.count.Load() == 0 {
		return nil
	}
	key, usable := r.key()
	if !usable {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.spacers[key]
	if found != nil && time.Now().After(found.lapses) && found.even.Status().Waiters == 0 {
		s.remove(key)
		return nil
	}
	return found
}

// review ends a spacer that no longer binds.
func (s *spacing) review(used *spacer, header http.Header) {
	if used.binds(header) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = used.even.SetLimit(pace.Unlimited()) // frees its waiters; cannot fail
	if s.spacers[used.key] == used {
		s.remove(used.key)
	}
}

// prolong follows a sign that the route is outrunning its server. It starts a
// spacer if the advice calls for one whose gaps are within maxPause.
func (s *spacing) prolong(r route, a *advice, maxPause time.Duration) {
	key, usable := r.key()
	if !usable {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.spacers[key]
	if current == nil && a.trickles() && a.policy.interval() <= maxPause {
		current = s.add(key, a.policy)
	}
	if current != nil {
		_ = current.even.Pause(context.Background(), a.pause) // cannot fail in memory
		current.lapses = time.Now().Add(a.pause).Add(current.policy.interval()).Add(linger)
	}
}

func (s *spacing) add(key routeKey, p policy) *spacer {
	if s.spacers == nil {
		s.spacers = map[routeKey]*spacer{}
	}
	for other := range s.spacers {
		if len(s.spacers) < maxSpacers {
			break
		}
		s.remove(other)
	}
	even := pace.Smooth(pace.Per(float64(p.quota), p.window)).WithBurst(0)
	added := &spacer{even: pace.New(even), key: key, policy: p}
	s.spacers[key] = added
	s.count.Add(1)
	return added
}

func (s *spacing) remove(key routeKey) {
	delete(s.spacers, key)
	s.count.Add(-1)
}
