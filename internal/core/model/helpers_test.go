package model

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/pace/pace/internal/core/spec"
)

const (
	ms     = int64(time.Millisecond)
	second = int64(time.Second)
	minute = int64(time.Minute)
	hour   = int64(time.Hour)
	day    = 24 * hour
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func compile(t testing.TB, text string, wall Wall) *Rule {
	t.Helper()
	parts, err := spec.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return Compile(parts, wall)
}

// key is a rule with its state and its time.
type key struct {
	*Rule
	t     testing.TB
	state State
	now   int64
}

func newKey(t testing.TB, text string, now int64) *key {
	t.Helper()
	k := &key{Rule: compile(t, text, nil), t: t, now: now}
	k.Begin(&k.state, Rested, now)
	return k
}

func (k *key) try(n int64) bool { return k.Try(&k.state, n, k.now) }

func (k *key) take(n int64) Receipt {
	k.t.Helper()
	if !k.try(n) {
		k.t.Fatalf("%s: %d permits were refused at %d", spec.Format(k.specs), n, k.now)
	}
	return k.Receipt(&k.state, n, k.now)
}

func (k *key) cancel(grant Receipt) { k.Refund(&k.state, grant, grant.Permits, true, k.now) }

func (k *key) remaining() int64 { return k.Room(&k.state, k.now).Remaining }

func (k *key) wait(n int64) int64 { return Until(k.Due(&k.state, n, k.now), k.now) }

func (k *key) set(text string) {
	change := NewChange(k.Rule, compile(k.t, text, nil))
	change.Apply(&k.state, Rested, k.now)
	k.Rule = change.To
}

func (k *key) clone() *key {
	clone := &key{Rule: k.Rule, t: k.t, now: k.now}
	clone.state.CopyFrom(&k.state)
	return clone
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// at reads a time such as 2024-02-29T23:00:00-08:00.
func at(t testing.TB, text string) int64 {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.UnixNano()
}
