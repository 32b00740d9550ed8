package soak

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/storetest"
)

var stores = []string{"Limiter", "Key", "Redis", "file"}

// A state is one limit's, in one store.
type state struct {
	name   string
	limits [2]pace.Limit // it moves between these
	// limiters has one for each process. If the store has keys, the last is made by Under.
	limiters []storetest.Limiter
	keys     storetest.Keys // nil if it has none
}

func newState(t *testing.T, store, server string, texts [2]string, bounds storetest.Bounds) state {
	s := state{name: store + " " + texts[0]}
	for i, text := range texts {
		if err := s.limits[i].UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	switch store {
	case "Limiter":
		s.limiters = append(s.limiters, storetest.NewLimiter(s.limits[0], bounds))
	case "Key":
		s.keys = storetest.NewKeyed(s.limits[0], bounds, pace.MaxKeys(100))
		s.limiters = append(s.limiters, s.keys.For("busy"), s.keys.Under(s.limits[1]).For("busy"))
	case "Redis":
		at := storetest.Address{Servers: []string{server}, Name: s.name}
		s.keys = at.OpenKeys(s.limits[0], bounds)
		s.limiters = append(s.limiters, s.keys.For("busy"), at.OpenKeys(s.limits[0], bounds).For("busy"), s.keys.Under(s.limits[1]).For("busy"))
	case "file":
		at := storetest.Address{Name: filepath.Join(t.TempDir(), "state")}
		for range 2 {
			l, err := at.Open(s.limits[0], bounds)
			if err != nil {
				t.Fatal(err)
			}
			s.limiters = append(s.limiters, l)
		}
	}
	return s
}

// A subject is a state that is kept at its limit.
type subject struct {
	state
	places  int // 0 is no bound
	working atomic.Int32
	ledger  ledger
}

// stranger uses another key once.
func (s *subject) stranger(ctx context.Context, key string) error {
	if s.keys == nil {
		return nil
	}
	_, err := storetest.Try(ctx, s.keys.For(key), 1)
	return err
}

// meetStrangers fills whatever remembers recent keys, which a few rounds would not.
func (s *subject) meetStrangers(t *testing.T) {
	var callers sync.WaitGroup
	for caller := range 100 {
		callers.Go(func() {
			for key := range 100 {
				if err := s.stranger(t.Context(), fmt.Sprint(caller, key)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
}

// A wrapper puts something around a limiter, for the workers of one turn.
type wrapper struct {
	name string
	cost int // what a call takes whatever it asks for; 0 is what it asks
	wrap func(storetest.Limiter) (forWorker func(worker int) pace.Acquirer)
}

func forAll(a pace.Acquirer) func(int) pace.Acquirer { return func(int) pace.Acquirer { return a } }

var wrappers = []wrapper{
	{"itself", 0, func(l storetest.Limiter) func(int) pace.Acquirer { return forAll(l) }},
	{"Chain", 0, func(l storetest.Limiter) func(int) pace.Acquirer {
		return forAll(pace.Chain(pace.New(pace.Window(150, 200*time.Millisecond), pace.MaxInFlight(workers/2)), l))
	}},
	{"WithCost", 2, func(l storetest.Limiter) func(int) pace.Acquirer { return forAll(pace.WithCost(l, 2)) }},
	{"Fair", 0, func(l storetest.Limiter) func(int) pace.Acquirer {
		fair := pace.NewFair(l)
		return func(worker int) pace.Acquirer { return fair.For(fmt.Sprint(worker % 4)).WithWeight(1 + worker%4) }
	}},
	{"Adaptive", 0, func(l storetest.Limiter) func(int) pace.Acquirer {
		adaptive := pace.NewAdaptive(pace.PerSecond(perSecond), pace.PerSecond(4*perSecond), pace.MaxKeys(2))
		return func(worker int) pace.Acquirer { return pace.Chain(adaptive.For(fmt.Sprint(worker%3)), l) }
	}},
}
