package pace

import (
	"time"

	"github.com/pace/pace/internal/core/model"
)

// Usage is the state of one part of a limit at one moment.
type Usage struct {
	// Limit is the part.
	Limit Limit
	// Remaining is how many calls for one permit this part alone would let pass at
	// once. Unlike Status, it takes no account of waiters, a pause or places.
	Remaining int
	// UntilFull is how long until the part has regained all that was taken from it,
	// if nobody else calls.
	UntilFull time.Duration
}

func usage(s store, key uint64) []Usage {
	line, now := s.open(key)
	specs, left := line.Rule.Specs(), line.Rule.Usage(&line.State, now)
	s.close(key, line, now)
	parts := make([]Usage, len(specs))
	for i := range parts {
		parts[i] = Usage{limitOf(specs[i : i+1]), model.Narrow(left[i].Remaining), time.Duration(left[i].Whole)}
	}
	return parts
}
