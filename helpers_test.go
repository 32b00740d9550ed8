package pace_test

import (
	"context"
	"errors"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

const (
	ms      = time.Millisecond
	second  = time.Second
	year    = 365 * 24 * time.Hour
	forever = time.Duration(math.MaxInt64)
)

// verbs is what a Limiter and a Key have in common.
type verbs interface {
	pace.Pauser
	Acquire(ctx context.Context, n int) (pace.Grant, error)
	TryAcquire(n int) bool
	Wait(ctx context.Context) error
	Reset()
	Usage() []pace.Usage
	Status() pace.Status
}

// subject is a Limiter or a Key under test.
type subject struct {
	verbs
	t        *testing.T
	setLimit func(pace.Limit) error
	start    time.Time
}

func newLimiter(t *testing.T, limit pace.Limit, opts ...pace.Option) *subject {
	l := pace.New(limit, opts...)
	return &subject{l, t, l.SetLimit, time.Now()}
}

func newKey(t *testing.T, limit pace.Limit, opts ...pace.Option) *subject {
	k := pace.NewKeyed(limit, append(opts, pace.MaxKeys(1000))...)
	return &subject{k.For("key"), t, k.SetLimit, time.Now()}
}

type maker func(text string, opts ...pace.Option) *subject

// onBoth runs a behaviour test on a fake clock, against a Limiter and a Key.
// Each is given time to fill, so that both start alike.
func onBoth(t *testing.T, test func(t *testing.T, newSubject maker)) {
	for name, build := range map[string]func(*testing.T, pace.Limit, ...pace.Option) *subject{"Limiter": newLimiter, "Key": newKey} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, func(text string, opts ...pace.Option) *subject {
					s := build(t, parse(t, text), opts...)
					time.Sleep(time.Hour)
					s.start = time.Now()
					return s
				})
			})
		})
	}
}

func raceDetectorIsOn() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func parse(t *testing.T, text string) pace.Limit {
	t.Helper()
	limit, err := pace.ParseLimit(text)
	must(t, err)
	return limit
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func is(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

func isNot(t *testing.T, err, target error) {
	t.Helper()
	if errors.Is(err, target) {
		t.Fatalf("error %v must not match %v", err, target)
	}
}

func says(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one that says %q", err, phrase)
		}
	}
}

func near(t *testing.T, what string, got, want, tolerance time.Duration) {
	t.Helper()
	if (got - want).Abs() > tolerance {
		t.Fatalf("%s: got %v, want %v within %v", what, got, want, tolerance)
	}
}

func refused(t *testing.T, err error) *pace.RefusedError {
	t.Helper()
	refusal, ok := errors.AsType[*pace.RefusedError](err)
	if !ok || !errors.Is(err, pace.ErrRefused) {
		t.Fatalf("got error %v, want a refusal", err)
	}
	return refusal
}

func retryAfter(t *testing.T, err error) time.Duration {
	t.Helper()
	return refused(t, err).RetryAfter
}

func within(t *testing.T, timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (s *subject) elapsed() time.Duration { return time.Since(s.start) }

func (s *subject) sleepUntil(d time.Duration) { time.Sleep(d - s.elapsed()) }

func (s *subject) set(text string) {
	s.t.Helper()
	must(s.t, s.setLimit(parse(s.t, text)))
}

func (s *subject) take(n int) *pace.Grant {
	s.t.Helper()
	grant, err := s.Acquire(s.t.Context(), n)
	must(s.t, err)
	return &grant
}

// drain takes single permits until one is refused, and returns how many it took.
func (s *subject) drain() (taken int) {
	for s.TryAcquire(1) {
		taken++
	}
	return taken
}

// refusal returns the RetryAfter of a call that will not wait and must not pass.
func (s *subject) refusal(n int) time.Duration {
	s.t.Helper()
	_, err := s.AcquireWithin(s.t.Context(), n, 0)
	return retryAfter(s.t, err)
}

func (s *subject) pause(d time.Duration) {
	s.t.Helper()
	must(s.t, s.Pause(s.t.Context(), d))
}

func (s *subject) wantRemaining(want int) {
	s.t.Helper()
	equal(s.t, "remaining", s.Status().Remaining, want)
}

// wantWaits takes one permit for each wait.
func (s *subject) wantWaits(want ...time.Duration) {
	s.t.Helper()
	var got []time.Duration
	for range want {
		got = append(got, s.take(1).Waited)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("waits: got %v, want %v", got, want)
	}
}

// call is an AcquireWithin in the background.
type call struct {
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	grant  pace.Grant
	err    error
	at     time.Duration
}

// join starts a call and returns once it has its answer or is in line.
func (s *subject) join(n int, maxWait time.Duration) *call {
	ctx, cancel := context.WithCancel(s.t.Context())
	c := &call{t: s.t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.grant, c.err = s.AcquireWithin(ctx, n, maxWait)
		c.at = s.elapsed()
	}()
	synctest.Wait()
	return c
}

// joinMany starts patient calls for one permit, in order.
func (s *subject) joinMany(count int) []*call {
	calls := make([]*call, count)
	for i := range calls {
		calls[i] = s.join(1, forever)
	}
	return calls
}

func (c *call) leave() {
	c.t.Helper()
	c.cancel()
	<-c.done
	is(c.t, c.err, context.Canceled)
}

// endsAt waits for the call and checks when and how it ended.
func (c *call) endsAt(at time.Duration, err error) {
	c.t.Helper()
	<-c.done
	is(c.t, c.err, err)
	equal(c.t, "time of the answer", c.at, at)
}
