package pace

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"time"

	"github.com/pace/pace/internal/core/bridge"
)

// An Adaptive finds a limit that nobody states, for each key apart: each host, or
// each account. It spaces a key's calls evenly, raises the rate while callers wait
// and the upstream serves them, and lowers it when the upstream refuses.
//
// It learns only from [Grant.Accepted] and [Grant.Throttled], which the clients in
// pacehttp and pacegrpc call by themselves. A key is forgotten after an idle hour.
//
// An Adaptive is safe for concurrent use, runs no goroutine and needs no closing.
// Make one with [NewAdaptive].
type Adaptive struct {
	start, ceiling Rate
	seed           maphash.Seed
	keys           adaptiveKeys
	options        []Option // for each key's Limiter
	hasPlaces      bool
}

// NewAdaptive returns a limiter whose keys begin at start, or at ceiling if that
// is lower, and never pass ceiling. An infinite ceiling is none. It accepts
// [MaxKeys], and for each key [MaxWaiters] and [MaxInFlight]. It panics if a rate
// is invalid or start is infinite.
func NewAdaptive(start, ceiling Rate, opts ...Option) *Adaptive {
	if err := start.rate.Validate(); err != nil {
		panic(fmt.Errorf("pace: invalid start: %w", err))
	}
	if err := ceiling.rate.Validate(); err != nil {
		panic(fmt.Errorf("pace: invalid ceiling: %w", err))
	}
	if ceiling.rate.Below(start.rate) {
		start = ceiling
	}
	if math.IsInf(start.perSecond(), 1) {
		panic(errors.New("pace: NewAdaptive needs a finite rate to start from, as in 2/s"))
	}
	opts = append([]Option{MaxKeys(defaultAdaptiveKeys)}, opts...)
	bounds := boundsOf("NewAdaptive", opts, "MaxKeys", "MaxWaiters", "MaxInFlight")
	a := &Adaptive{start: start, ceiling: ceiling, seed: maphash.MakeSeed(), options: []Option{MaxWaiters(bounds.waiters)}}
	if a.hasPlaces = bounds.inFlight > 0; a.hasPlaces {
		a.options = append(a.options, MaxInFlight(bounds.inFlight))
	}
	a.keys = adaptiveKeys{clock: clock{time.Now()}, max: bounds.keys, byHash: map[uint64]*adaptiveKey{}, create: a.newKey}
	return a
}

func (r Rate) perSecond() float64 { return r.Permits() / r.Period().Seconds() }

// For returns the limiter of one key. It stores nothing until that is used.
func (a *Adaptive) For(key string) Learned { return Learned{a, maphash.String(a.seed, key)} }

// A Learned is the limiter of one key of an [Adaptive]. It is a small value that
// may be kept, copied and compared. It has no Wait, as that gives no Grant to
// report to.
type Learned struct {
	adaptive *Adaptive
	hash     uint64
}

// Acquire waits for n permits, as [Limiter.Acquire] does.
func (l Learned) Acquire(ctx context.Context, n int) (Grant, error) {
	return l.AcquireWithin(ctx, n, Forever)
}

// AcquireWithin waits at most maxWait, as [Limiter.AcquireWithin] does, going by
// the present rate.
func (l Learned) AcquireWithin(ctx context.Context, n int, maxWait time.Duration) (grant Grant, err error) {
	if err := checkCall(ctx, n); err != nil {
		return grant, err
	}
	keys := &l.adaptive.keys
	k := keys.hold(l.hash)
	defer func() {
		if grant.traits&bridge.InFlight == 0 { // else the key is held until Done
			keys.letGo(k)
		}
	}()
	// A wait for a place is no sign that the rate is too low.
	noPlace := l.adaptive.hasPlaces && k.full()
	err = k.limiter.acquire(ctx, n, maxWait, &grant)
	if err != nil {
		if errors.Is(err, ErrRefused) && !noPlace {
			k.turnedAway.Store(true)
		}
		return grant, err
	}
	grant.issuer, grant.key = k, unhindered
	grant.traits |= bridge.Learns
	if k.turnedAway.Swap(false) || grant.Waited > 0 && !noPlace {
		grant.key = heldBack
	}
	return grant, nil
}

// Pause holds the key's calls for d, as [Limiter.Pause] does, and teaches nothing.
// After a refusal, [Grant.Throttled] pauses the key by itself.
func (l Learned) Pause(ctx context.Context, d time.Duration) error {
	k := l.adaptive.keys.hold(l.hash)
	defer l.adaptive.keys.letGo(k)
	return k.limiter.Pause(ctx, d)
}

// Rate returns the rate that the key has learned so far.
func (l Learned) Rate() Rate {
	k := l.adaptive.keys.find(l.hash)
	if k == nil {
		return l.adaptive.start
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return l.adaptive.rateOf(k.controller.Rate())
}

// rateOf returns the start and the ceiling as they were given, with no rounding.
func (a *Adaptive) rateOf(perSecond float64) Rate {
	switch perSecond {
	case a.start.perSecond():
		return a.start
	case a.ceiling.perSecond():
		return a.ceiling
	}
	return PerSecond(perSecond)
}
