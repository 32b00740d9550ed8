package storetest

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A process that is late for its look loses its ticket until it is back, and
// others go first meanwhile. A busy machine can do that to any process.

// heldUp is half the lateness that a ticket survives.
const heldUp = 125 * ms

// A pulse counts the times that the machine has held up the test, or its store.
type pulse struct{ missed atomic.Int64 }

// takePulse keeps asking the store about a state of its own.
func takePulse(s scene) *pulse {
	p, l := &pulse{}, s.fresh("1/s")
	var beating sync.WaitGroup
	beating.Go(func() {
		for ctx := s.Context(); ctx.Err() == nil; {
			start := time.Now()
			time.Sleep(heldUp / 4)
			_, _ = l.Status(ctx) // only its time matters
			if time.Since(start) > heldUp {
				p.missed.Add(1)
			}
		}
	})
	s.Cleanup(beating.Wait)
	return p
}

// punctual is for a test of order among processes, or of speed, which holds only
// while they are on time. If it fails when the pulse has missed a beat, it starts
// again, a few times. No test of how much is granted needs it.
func punctual(test func(*scene)) func(*scene) {
	return func(s *scene) {
		const retries = 4
		for range retries {
			if s.pulse != nil && s.attempt(test) {
				return
			}
		}
		test(s)
	}
}

// excuse is the panic that ends an attempt.
type excuse struct{}

func (s scene) attempt(test func(*scene)) (passed bool) {
	before := s.pulse.missed.Load()
	s.excused = func() bool {
		time.Sleep(heldUp) // for the beat that is under way
		return s.pulse.missed.Load() > before
	}
	defer func() {
		if cause := recover(); cause != nil && cause != (excuse{}) {
			panic(cause)
		}
	}()
	test(&s)
	return true
}

func (s *scene) Fatalf(format string, args ...any) {
	s.Helper()
	s.Fatal(fmt.Sprintf(format, args...))
}

func (s *scene) Fatal(cause any) {
	s.Helper()
	if s.excused != nil && s.excused() {
		s.Log("starting again, as the machine held it up: ", cause)
		panic(excuse{})
	}
	s.T.Fatal(cause)
}
