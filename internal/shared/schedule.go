package shared

import (
	"time"

	"github.com/pace/pace/internal/core/model"
)

// A line that waits must visit to learn what other processes have given back. It
// does so often while things move, and less as they stand still.
const (
	// The gap is this share of the time since the line was last served, so what it
	// learns late lengthens its wait by no more than that.
	gapShare = 8
	minGap   = int64(5 * time.Millisecond)
	// maxGap and TicketGrace together pass a dead process's turn on within a second.
	maxGap = int64(500 * time.Millisecond)
	// gapPerLine holds all the lines of a process to 500 such visits a second.
	gapPerLine = int64(2 * time.Millisecond)
	// gapPerProcess does the like for all the processes on one key, of which those
	// far back can wait longest.
	gapPerProcess = int64(50 * time.Microsecond)

	// longLineGap lets each visit of a long, fast line serve several. What it oversleeps
	// is made up, and is little beside its waiters' waits.
	longLineGap = int64(2 * time.Millisecond)

	// renewEvery lets two renewals fail before places lapse.
	renewEvery = PlaceLife / 4
	// retryEvery is how soon a line tries a store that has failed it.
	retryEvery = int64(100 * time.Millisecond)
)

// schedule is what a line knows of when to visit next.
type schedule struct {
	visitAt               int64 // Never if it has no ticket and no places
	placesLapse           int64 // until then the store may hold places of this line
	roundTrip, tripBefore int64 // of the last visit, and of the one before

	ticketed, noPlace bool
	firstDue, lastDue int64 // as the last answer had them
	ahead, processes  int64
	progress          int64 // when the line began, or was last served
	served            int   // by the last visit
	failing           bool  // the last visit failed
	failingSince      int64
	review            bool // its waiters may have become late
}

func (s *schedule) gap(lines, now int64) int64 {
	gap := min(max((now-s.progress)/gapShare, minGap), maxGap)
	return max(gap, lines*gapPerLine, s.ahead*max(minGap, s.processes*gapPerProcess))
}

// advance is a round trip, if that is more than lateness makes up for. One slow trip
// may be a new connection, so it takes two.
func (s *schedule) advance() int64 {
	if trip := min(s.roundTrip, s.tripBefore, maxGap); trip > model.Lateness/2 {
		return trip
	}
	return 0
}

// reschedule follows an answer. Times count from when the visit began, so the next
// reaches the store as the first waiter is due, however far away that is.
func (l *line) reschedule(v *Visit, now int64) {
	s := &v.Summary
	l.tripBefore, l.roundTrip = l.roundTrip, now-v.began
	l.visitAt, l.ahead, l.processes = model.Never, s.Ahead, s.Processes
	hadTicket := l.ticketed
	if l.setTicketed(s.Stamp != 0); !l.ticketed {
		return
	}
	wait := min(s.FirstWait, v.Gap)
	if wait > 0 && l.stamped.Demand().Waiters > maxListed {
		wait = max(wait, longLineGap)
	}
	l.visitAt = min(l.visitAt, v.began+wait)
	l.lastDue = model.After(now, s.LastWait)
	if l.noPlace = s.NoPlace; l.noPlace { // a place may come free at any time
		l.firstDue = now
		return
	}
	// If nobody was served and yet the line has slipped, another process has paused
	// the key or overrun.
	slipped := hadTicket && l.served == 0 && model.After(v.began, s.FirstWait)-l.firstDue > model.Lateness
	l.firstDue = model.After(now, s.FirstWait)
	if slipped && !v.reviewed {
		l.review, l.wanted = true, true
	}
}

// scheduleRenewal follows the grants of an answer.
func (l *line) scheduleRenewal(v *Visit) {
	if l.placesLapse = 0; l.places > 0 || v.Places > 0 {
		l.placesLapse = v.began + PlaceLife
	}
	if l.places > 0 {
		l.visitAt = min(l.visitAt, v.began+renewEvery)
	}
}

func (l *line) setTicketed(ticketed bool) {
	if ticketed && !l.ticketed {
		l.client.ticketed.Add(1)
	} else if l.ticketed && !ticketed {
		l.client.ticketed.Add(-1)
	}
	l.ticketed = ticketed
}

// retryLater follows a failure. A ticket that nobody needs lapses by itself.
func (l *line) retryLater(now int64) {
	l.setTicketed(l.stamped.First() != nil)
	l.visitAt = model.Never
	if l.ticketed {
		l.visitAt = min(now+l.gap(l.client.ticketed.Load(), now), l.firstDue)
	}
	if l.places > 0 {
		l.visitAt = min(l.visitAt, now+renewEvery/2)
	}
	if now < l.placesLapse { // others may be waiting for one that has come free
		l.visitAt = min(l.visitAt, now+maxGap)
	}
	l.visitAt = max(l.visitAt, now+retryEvery)
}
