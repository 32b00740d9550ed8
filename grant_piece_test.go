package pace_test

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/pace/pace"
)

func TestPieceIsLessInALongLine(t *testing.T) {
	for _, c := range []struct {
		limit          string
		callers, piece int
	}{
		{"1MB/s smooth", 1, 100_000},
		{"1MB/s smooth", 6, 100_000},
		{"1MB/s smooth", 100, 6000},
		{"1MB/s burst 8000", 100, 6000},
		{"1MB/s burst 8000", 10, 8000},
		{"10/s smooth", 100, 1},
		{"1MB/s smooth, 20 calls/s burst 1", 100, 50_000},
	} {
		for name, wrap := range map[string]func(*pace.Limiter) pace.Acquirer{
			"alone": func(l *pace.Limiter) pace.Acquirer { return l },
			"Chain": func(l *pace.Limiter) pace.Acquirer { return pace.Chain(l, pace.New(pace.Unlimited())) },
			"Fair":  func(l *pace.Limiter) pace.Acquirer { return pace.NewFair(l).For("a") },
		} {
			synctest.Test(t, func(t *testing.T) {
				limit, err := pace.ParseLimit(c.limit)
				if err != nil {
					t.Fatal(err)
				}
				l := pace.New(limit)
				_ = l.Pause(t.Context(), 1e9)
				acquirer, pieces := wrap(l), make([]int, c.callers)
				var callers sync.WaitGroup
				for i := range pieces {
					callers.Go(func() {
						grant, _ := acquirer.AcquireWithin(t.Context(), 1, pace.Forever)
						pieces[i] = grant.Piece
					})
				}
				callers.Wait()
				if got := slices.Min(pieces); got != c.piece {
					t.Errorf("%s, %d callers, %s: a piece of %d, want %d", c.limit, c.callers, name, got, c.piece)
				}
			})
		}
	}
}
