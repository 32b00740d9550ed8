package paceio

import (
	"math"
	"time"

	"github.com/pace/pace"
)

const (
	// slowCall is more than a limiter in memory takes to answer, and less than
	// a round trip.
	slowCall = 20 * time.Microsecond
	// leeway is how much longer than its permits are worth a lone stream may wait.
	leeway = 1.25
	// shortRound is the wait beyond which turns shrink.
	shortRound = 2 * pieceTime
	// lease is how long a stream may keep permits for its next calls.
	lease = 10 * time.Millisecond
	// fastestGrowth bounds a turn by the one before, as a few quick calls
	// promise little.
	fastestGrowth = 16
)

// share keeps a stream's part of a limit independent of the size of its calls.
//
// A limiter serves calls in order, so one stream that writes 1 kB at a time
// would get a thousandth of what another gets with 1 MB. A stream that finds
// itself held up, by others or by round trips, therefore asks for a whole turn
// and spends it over several calls. A stream that is not held up asks for just
// what it moves, and one that does not wait reads no clock.
type share struct {
	timed     bool // recent calls were slow, so the next is worth timing
	heldUp    int  // from 0 to 3: rises with each call that its permits do not explain
	turn      int
	grantedAt time.Time // valid while timed
}

// crowded reports whether to go by turns. No one call decides: a slow one may
// be a late timer, and a quick one may have followed a small turn.
func (s *share) crowded() bool { return s.heldUp >= 2 }

// observe takes note of a grant of n permits, which followed one of before. If
// timed, it was asked for at the given time.
func (s *share) observe(grant *pace.Grant, asked time.Time, before, n, piece int) {
	s.grantedAt = time.Now()
	took := grant.Waited
	if s.timed {
		took = max(took, s.grantedAt.Sub(asked))
	}
	// Alone, a stream waits for the permits before (Smooth) or for these (Bucket).
	switch meanwhile := permitsIn(took, grant.Rate) / leeway; {
	case took <= slowCall || meanwhile <= float64(min(before, n)):
		s.heldUp = max(s.heldUp-1, 0)
	case meanwhile > float64(max(before, n)):
		s.heldUp = min(s.heldUp+1, 3)
	}
	s.timed = took > slowCall || s.heldUp > 0
	// Turns shrink as the line grows, so that nobody stalls for long. All in it
	// wait alike, and so agree on the size. Going halfway damps the feedback.
	aim := float64(piece) * float64(shortRound) / float64(max(grant.Waited, shortRound))
	s.turn = min(int(math.Ceil(math.Sqrt(float64(s.turn)*aim))), piece)
}

// appetite returns how much a stream that has moved used bytes since its last
// grant can be expected to move well within a lease.
func (s *share) appetite(used int, now time.Time) int {
	growth := min(float64(lease/2)/float64(max(now.Sub(s.grantedAt), 1)), fastestGrowth)
	return int(min(float64(used)*growth, float64(s.turn)))
}
