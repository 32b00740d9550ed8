package pacefile_test

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacefile"
)

func TestPieceIsLessInALongLine(t *testing.T) {
	l, err := pacefile.New(filepath.Join(t.TempDir(), "state"), pace.Smooth(pace.PerSecond(1e6)))
	if err != nil {
		t.Fatal(err)
	}
	if err := l.Pause(t.Context(), 2*time.Second); err != nil {
		t.Fatal(err)
	}
	pieces := make([]int, 100)
	var callers sync.WaitGroup
	for i := range pieces {
		callers.Go(func() {
			grant, _ := l.Acquire(t.Context(), 1)
			pieces[i] = grant.Piece
		})
	}
	callers.Wait()
	if got := slices.Min(pieces); got < 6000 || got > 50_000 {
		t.Errorf("a piece of %d, want 6000, or a few times that if callers came late", got)
	}
}
