package adaptive

import (
	"context"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/pace/pace"
)

// A gate holds a client's call back, and returns how to tell it of the answer.
type gate func(ctx context.Context) (report func(answer), err error)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func newLearned(start float64) pace.Learned {
	return pace.NewAdaptive(pace.PerSecond(start), pace.PerSecond(math.Inf(1))).For("upstream")
}

func paceGate(key pace.Learned) gate {
	return func(ctx context.Context) (func(answer), error) {
		grant, err := key.Acquire(ctx, 1)
		return func(a answer) {
			if a.ok {
				grant.Accepted()
			} else {
				grant.Throttled(seconds(a.retryAfter))
			}
		}, err
	}
}

// throttling is an error that the AWS SDK takes for a refusal.
type throttling struct{}

func (throttling) Error() string     { return "too many requests" }
func (throttling) ErrorCode() string { return "ThrottlingException" }

// awsGate has no starting rate: the SDK sets no limit until it is first refused.
// Each of its waiters polls for every token, so they take turns here, which passes
// the same calls for a small part of the CPU.
func awsGate() gate {
	mode, turn := retry.NewAdaptiveMode(), make(chan struct{}, 1)
	return func(ctx context.Context) (func(answer), error) {
		turn <- struct{}{}
		defer func() { <-turn }()
		release, err := mode.GetAttemptToken(&ticking{Context: ctx})
		return func(a answer) {
			var failure error
			if !a.ok {
				failure = throttling{}
			}
			_ = release(failure) // it always returns nil
		}, err
	}
}

// ticking lets a nanosecond pass before each sleep but the first. The SDK rounds its
// sleeps down, and would wait for the last fraction for ever on a virtual clock.
type ticking struct {
	context.Context
	slept bool
}

func (c *ticking) Done() <-chan struct{} {
	if c.slept {
		time.Sleep(time.Nanosecond)
	}
	c.slept = true
	return c.Context.Done()
}

// play runs a scenario in virtual time.
func play(t *testing.T, s scenario, newGate func(start float64) gate) *run {
	r := newRun(s)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		stage := stage{run: r, began: time.Now(), nextJob: make([]float64, s.clients)}
		var workers sync.WaitGroup
		for client := range s.clients {
			gate := newGate(s.start)
			stage.nextJob[client] = r.random.Float64() // clients do not start in step
			for range s.workers {
				workers.Go(func() { stage.work(ctx, client, gate) })
			}
		}
		time.Sleep(time.Duration(s.seconds) * time.Second)
		cancel()
		workers.Wait()
	})
	return r
}

// stage is what the workers of a run share.
type stage struct {
	began   time.Time
	mu      sync.Mutex
	run     *run
	nextJob []float64 // when each client has one
}

func (s *stage) now() float64 { return time.Since(s.began).Seconds() }

// work makes one call after another, and obeys each Retry-After that it gets.
func (s *stage) work(ctx context.Context, client int, gate gate) {
	for {
		time.Sleep(seconds(s.takeJob(client)))
		report, err := gate(ctx)
		if err != nil || s.now() >= float64(s.run.seconds) {
			return
		}
		s.mu.Lock()
		a := s.run.call(client, s.now())
		s.mu.Unlock()
		time.Sleep(seconds(a.latency))
		report(a)
		time.Sleep(seconds(a.retryAfter))
	}
}

// takeJob returns how long it is until the client's next job.
func (s *stage) takeJob(client int) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	due := max(now, s.nextJob[client])
	s.nextJob[client] = due + s.run.jobGap(due)
	return due - now
}
