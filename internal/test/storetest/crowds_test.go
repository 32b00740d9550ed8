package storetest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace"
)

func TestCrowds(t *testing.T) {
	runInTurn(t, group{[]*store{aKey, aFile, aNode}, crowds}, group{[]*store{aNode}, crowdsOnAServer})
}

// crowd returns when callers wait for n permits each. They leave when it is dispersed.
func (s *scene) crowd(l Limiter, callers, n int) (disperse func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var all sync.WaitGroup
	for range callers {
		all.Go(func() { _, _ = l.Acquire(ctx, n) })
	}
	s.comesToCount(l, callers)
	return func() {
		cancel()
		all.Wait()
	}
}

var crowds = []behaviour{
	{"one who stays when ten thousand leave is next", func(s *scene) {
		s.bounds.MaxWaiters = 20_000
		l := s.fresh("10/s burst 1")
		s.pause(l, time.Hour) // so that the crowd can be counted
		disperse := s.crowd(l, 10_000, 1)
		stays := s.queue(l, 1)
		s.reset(l)
		disperse()
		stays.passes()
	}},
}

var crowdsOnAServer = []behaviour{
	{"a long line costs the server no more than a short one", func(s *scene) {
		const settles = 10
		l := s.fresh("500 calls/h, 200k/h")
		var grants []*pace.Grant
		for range settles {
			grants = append(grants, s.take(l, 200_000/settles))
		}
		defer s.crowd(l, 16_000, 4000)()
		before := s.serverTime()
		for _, grant := range grants {
			s.settle(grant, 200_000/settles-1)
			time.Sleep(100 * ms)
		}
		// This is time on the processor, which a busy machine does not stretch.
		if each := (s.serverTime() - before) / settles; each > 5*ms {
			s.Fatalf("the server works %v for each Settle", each)
		}
		if size := s.at.Client().MemoryUsage(s.Context(), "pace:"+s.at.Name+":").Val(); size == 0 || size > 4000 {
			s.Fatalf("the key takes %d bytes", size)
		}
	}},
}

func (s *scene) serverTime() time.Duration {
	used, err := ServerTime(s.Context(), s.at.Client())
	s.must(err)
	return used
}
