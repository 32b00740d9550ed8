package storetest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/pace/pace"
)

// These tests run on the real clock of a busy machine. So a call that must wait
// is hours from its permits, and one that must not has stall to return.
const (
	ms  = time.Millisecond
	day = 24 * time.Hour

	// stall is longer than the machine ever keeps a test from running.
	stall = 20 * time.Second
	// moment is time enough for most things that must not happen to happen.
	moment = 150 * ms
)

// A scene is one behaviour's run on one store.
type scene struct {
	*testing.T
	store   *store
	servers []string
	pulse   *pulse      // nil in memory
	excused func() bool // whether a failure is the machine's; see [punctual]
	bounds  Bounds      // for the limiters that are made from now on

	// The state under test.
	began time.Time
	at    Address // if it is shared
	keys  Keys    // if it is a Key's
	first Limiter
}

// fresh returns a limiter on a new state.
func (s *scene) fresh(limit string) Limiter {
	s.Helper()
	s.began = time.Now()
	switch s.store {
	case aLimiter:
		s.first = NewLimiter(s.parse(limit), s.bounds)
	case aKey:
		s.keys = NewKeyed(s.parse(limit), s.bounds)
		s.first = s.keys.For("")
	default:
		s.at = s.newAddress()
		s.first = s.another(limit)
	}
	return s.first
}

// another returns the limiter that another process, with this limit, has on the
// same state. In memory that is the same key under this limit.
func (s *scene) another(limit string) Limiter {
	s.Helper()
	switch {
	case !s.store.inMemory():
		l, err := s.at.Open(s.parse(limit), s.bounds)
		s.must(err)
		return l
	case s.parse(limit) == s.first.Limit():
		return s.first
	}
	return s.keys.Under(s.parse(limit)).For("")
}

// pair returns two processes' limiters on a new state.
func (s *scene) pair(limit string) (here, there Limiter) { return s.fresh(limit), s.another(limit) }

// freshKeys returns a keyed limiter with no keys.
func (s *scene) freshKeys(limit string) Keys {
	s.began = time.Now()
	if s.store.inMemory() {
		return NewKeyed(s.parse(limit), s.bounds)
	}
	return s.newAddress().OpenKeys(s.parse(limit), s.bounds)
}

func (s *scene) parse(text string) pace.Limit {
	s.Helper()
	limit, err := pace.ParseLimit(text)
	s.must(err)
	return limit
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T comparable](s *scene, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// isLeftOf reports whether got is what is left by now of a span that began during the scene.
func (s *scene) isLeftOf(got, span time.Duration) bool {
	// A Window counts a grant that was leased until the lease has ended.
	return span-time.Since(s.began)-ms <= got && got <= span+leaseLife+ms
}

func (s *scene) leftOf(what string, got, span time.Duration) {
	s.Helper()
	if !s.isLeftOf(got, span) {
		s.Fatalf("%s: got %v, want %v less at most the %v that have passed", what, got, span, time.Since(s.began))
	}
}

// eventually waits for what another process, or another goroutine, is doing.
// The check returns "" when that has happened, and else what is wrong.
func (s *scene) eventually(check func() (wrong string)) {
	s.Helper()
	for start, nap := time.Now(), ms; ; nap = min(2*nap, 100*ms) {
		late := time.Since(start) > stall+longestGap
		if wrong := check(); wrong == "" {
			return
		} else if late {
			s.Fatalf("after %v: %s", time.Since(start), wrong)
		}
		time.Sleep(nap)
	}
}

func unless(right bool, format string, args ...any) string {
	if right {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

// take gets n permits with no wait.
func (s *scene) take(l pace.Acquirer, n int) *pace.Grant {
	s.Helper()
	grant, err := l.AcquireWithin(s.Context(), n, 0)
	if err != nil {
		s.Fatalf("%sa call for %d: %v", label(l), n, err)
	}
	return &grant
}

func (s *scene) try(l Limiter, n int) bool {
	s.Helper()
	granted, err := Try(s.Context(), l, n)
	s.must(err)
	return granted
}

// refusal returns the answer to a call for n permits with no wait.
func (s *scene) refusal(l pace.Acquirer, n int) pace.RefusedError {
	s.Helper()
	_, err := l.AcquireWithin(s.Context(), n, 0)
	return s.asRefusal(fmt.Sprintf("%sa call for %d", label(l), n), err)
}

func (s *scene) asRefusal(what string, err error) pace.RefusedError {
	s.Helper()
	refusal, ok := errors.AsType[*pace.RefusedError](err)
	if !ok || !errors.Is(err, pace.ErrRefused) {
		s.Fatalf("%s: got error %v, want a refusal", what, err)
	}
	return *refusal
}

// refusedFor checks that a call for n permits is told to come back after what is left of span.
func (s *scene) refusedFor(l pace.Acquirer, n int, span time.Duration) {
	s.Helper()
	s.leftOf(fmt.Sprintf("%sRetryAfter for %d", label(l), n), s.refusal(l, n).RetryAfter, span)
}

func label(l pace.Acquirer) string {
	if settable, ok := l.(Settable); ok {
		return "under " + settable.Limit().String() + ": "
	}
	return ""
}

func (s *scene) status(l Limiter) pace.Status {
	s.Helper()
	status, err := l.Status(s.Context())
	s.must(err)
	return status
}

func (s *scene) usage(l Limiter) []pace.Usage {
	s.Helper()
	usage, err := l.Usage(s.Context())
	s.must(err)
	return usage
}

func (s *scene) remains(l Limiter, want int) {
	s.Helper()
	equal(s, label(l)+"Remaining", s.status(l).Remaining, want)
}

// comesToRemain is remains for a limiter that must first notice what another has done.
func (s *scene) comesToRemain(l Limiter, want int) {
	s.Helper()
	s.eventually(func() string {
		got := s.status(l).Remaining
		return unless(got == want, "%s%d remain, want %d", label(l), got, want)
	})
}

func (s *scene) comesToCount(l Limiter, waiters int) {
	s.Helper()
	s.eventually(func() string {
		got := s.status(l).Waiters
		return unless(got == waiters, "%d waiters, want %d", got, waiters)
	})
}

func (s *scene) settle(g *pace.Grant, actual int) { s.Helper(); s.must(g.Settle(s.Context(), actual)) }
func (s *scene) cancel(g *pace.Grant)             { s.Helper(); s.must(g.Cancel(s.Context())) }
func (s *scene) reset(l Limiter)                  { s.Helper(); s.must(l.Reset(s.Context())) }
func (s *scene) setLimit(l Limiter, limit string) { s.Helper(); s.must(l.SetLimit(s.parse(limit))) }

func (s *scene) pause(l pace.Pauser, d time.Duration) { s.Helper(); s.must(l.Pause(s.Context(), d)) }

// A call is under way in a goroutine of its own.
type call struct {
	s      *scene
	n      int
	giveUp context.CancelFunc
	ended  chan struct{}
	grant  pace.Grant
	err    error
}

func (s *scene) begin(l pace.Acquirer, n int, maxWait time.Duration) *call {
	ctx, cancel := context.WithCancel(s.Context())
	c := &call{s: s, n: n, giveUp: cancel, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		c.grant, c.err = l.AcquireWithin(ctx, n, maxWait)
	}()
	s.Cleanup(func() { <-c.ended })
	return c
}

// queue returns a call that has joined the line, and will wait for ever.
func (s *scene) queue(l Limiter, n int) *call {
	s.Helper()
	return s.queueWithin(l, n, pace.Forever)
}

// queueWithin needs a line that stands still, and that l knows the whole of.
func (s *scene) queueWithin(l Limiter, n int, maxWait time.Duration) *call {
	s.Helper()
	before := s.status(l).Waiters
	c := s.begin(l, n, maxWait)
	s.eventually(func() string {
		c.stillWaits()
		return unless(s.status(l).Waiters > before, "Status does not count the call for %d", n)
	})
	return c
}

func (c *call) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *call) stillWaits() {
	c.s.Helper()
	if c.hasEnded() {
		c.s.Fatalf("the call for %d should wait, but has ended with error %v", c.n, c.err)
	}
}

// keepWaiting gives calls a moment in which to end, and checks that none does.
func (s *scene) keepWaiting(calls ...*call) {
	s.Helper()
	time.Sleep(moment)
	for _, c := range calls {
		c.stillWaits()
	}
}

func (c *call) end() error {
	c.s.Helper()
	select {
	case <-c.ended:
	case <-time.After(stall + longestGap):
		c.s.Fatalf("the call for %d still waits", c.n)
	}
	return c.err
}

func (c *call) passes() *pace.Grant {
	c.s.Helper()
	c.s.must(c.end())
	return &c.grant
}

func (c *call) failsWith(want error) {
	c.s.Helper()
	if err := c.end(); !errors.Is(err, want) {
		c.s.Fatalf("the call for %d: got error %v, want %v", c.n, err, want)
	}
}

func (c *call) isRefused() pace.RefusedError {
	c.s.Helper()
	return c.s.asRefusal(fmt.Sprint("the call for ", c.n), c.end())
}

func (c *call) leaves() {
	c.s.Helper()
	c.giveUp()
	c.failsWith(context.Canceled)
}

// offer runs a load on l until it is through or length has passed.
func (s *scene) offer(l Limiter, load Load, length time.Duration) []Record {
	s.Helper()
	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	defer time.AfterFunc(length, stop).Stop()
	var granted Log
	s.must(load.Run(ctx, func(int) pace.Acquirer { return l }, granted.Add))
	return granted.Records()
}
