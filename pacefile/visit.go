package pacefile

import (
	"math"
	"slices"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/shared"
)

// A visitor is a visit in hand. The Redis script's visit.lua is its twin.
type visitor struct {
	*state
	process
	from  int64  // calls are judged as of then, so that a late visit costs nothing
	stamp int64  // for newcomers
	mine  ticket // the waiters that it leaves

	waiters                int64 // of all processes
	placesUsed, placesMine int64
}

// decide takes a visit's steps in order, and then gives it its ticket or its lease.
func decide(s *state, p process, visit *shared.Visit) {
	v := visitor{state: s, process: p, from: s.Now - s.Overslept, placesMine: visit.Places, placesUsed: visit.Places + s.readPlaces(p.id)}
	var firstDue int64
	if v.stamp, firstDue = s.readTickets(p.id); firstDue <= s.Now {
		v.from = min(v.from, max(firstDue-1, s.Now-model.Lateness)) // due is rounded up
	}
	for _, t := range s.Tickets {
		v.waiters += t.All.Waiters
	}

	latest := int64(1)
	for i := range visit.Steps {
		switch step := &visit.Steps[i]; step.Verb {
		case shared.Take, shared.Pass:
			if latest = max(min(step.Stamp, v.stamp), latest); step.Stamp == 0 {
				latest = v.stamp
			}
			v.ask(step, latest)
		case shared.Behind:
			v.join(step.Demand, latest, 0, s.Now) // if all before them were served, the process comes back at once
		case shared.Status:
			v.describe(step, shared.Granted, v.nextPermit())
		case shared.Usage:
			step.Usage = s.line.Rule.Usage(&s.line.State, s.Now)
		default:
			v.amend(step)
		}
	}

	visit.Summary = shared.Summary{Waiters: v.waiters, Places: v.placesUsed}
	if v.placesMine > 0 {
		s.Places = append(s.Places, places{p.id, v.placesMine, s.Now + shared.PlaceLife})
	}
	if v.ticketed() {
		v.leaveTicket(visit)
	} else if v.waiters == 0 && visit.Lease.Permits > 0 {
		v.lease(visit.Lease, &visit.Summary)
	}
}

func (v *visitor) ticketed() bool { return v.mine.All.Waiters > 0 }

// forecast returns the soonest that a call can pass behind all who have earlier
// stamps, and how many those are.
func (v *visitor) forecast(n, stamp int64) (due, waiters int64) {
	ahead, _ := v.owed(stamp)
	ahead = ahead.Plus(v.mine.All)
	if due = v.line.DueBehind(ahead, n, v.from); v.ticketed() && v.mine.Due != model.Never {
		due = max(due, v.mine.Due)
	}
	return due, ahead.Waiters
}

func (v *visitor) nextPermit() int64 {
	due, _ := v.forecast(1, v.stamp)
	return max(model.Until(due, v.Now), 0)
}

func (v *visitor) placeFor(ahead int64) bool {
	return v.maxInFlight == 0 || v.placesUsed+ahead < v.maxInFlight
}

func (v *visitor) room() model.Room { return v.line.Rule.Room(&v.line.State, v.Now) }

// describe answers a call that took nothing.
func (v *visitor) describe(step *shared.Step, verdict shared.Verdict, wait int64) {
	step.Verdict, step.Wait, step.Room = verdict, wait, v.room()
	if v.waiters > 0 || v.line.Held(v.Now) || !v.placeFor(0) {
		step.Room.Remaining, step.Room.Refill = 0, v.nextPermit()
	}
}

func (v *visitor) ask(step *shared.Step, stamp int64) {
	queueFull := step.Stamp == 0 && (v.waiters >= v.maxWaiters || !v.ticketed() && len(v.Tickets) >= shared.MaxTickets)
	due, ahead := v.forecast(step.Permits, stamp)
	wait, lacksOnlyAPlace := model.Until(due, v.Now), due <= v.Now && !v.placeFor(ahead)
	late := wait > step.MaxWait || step.MaxWait == 0
	switch {
	case due <= v.Now && !lacksOnlyAPlace && !v.ticketed():
		v.grant(step)
	case late && (lacksOnlyAPlace || !v.placeFor(0)):
		v.describe(step, shared.NoPlace, max(wait, 1))
	case late:
		v.describe(step, shared.Late, max(wait, 1))
	case queueFull:
		v.describe(step, shared.QueueFull, max(wait, 1))
	default:
		if due = min(due, model.Never-1); lacksOnlyAPlace {
			due = model.Never
		}
		step.Verdict = shared.Waits
		v.join(step.Demand, stamp, step.Permits, due)
	}
}

func (v *visitor) grant(step *shared.Step) {
	v.from = v.line.Serve(step.Permits, v.from, v.Now)
	v.Overslept = v.Now - v.from
	if step.Verb == shared.Take && v.maxInFlight > 0 {
		v.placesUsed++
		v.placesMine++
	}
	step.Verdict, step.Room, step.Receipt = shared.Granted, v.room(), v.receipt(step.Permits, v.Now)
}

// join adds waiters to the ticket. The first to do so say what it waits for.
func (v *visitor) join(waiters queue.Demand, stamp, head, due int64) {
	if !v.ticketed() {
		v.mine = ticket{Process: v.id, First: stamp, Head: head, Due: due, Era: v.line.Era}
		if _, ahead := v.owed(stamp); ahead == 0 && due > v.Now {
			v.Overslept = 0 // nobody is late
		}
	}
	v.mine.All, v.mine.Last = v.mine.All.Plus(waiters), stamp
	v.waiters += waiters.Waiters
}

func (v *visitor) amend(step *shared.Step) {
	switch step.Verb {
	case shared.Refund:
		grant := readReceipt(step.Receipt)
		calls := int64(1)
		if step.Calls > 1 && step.Permits/step.Calls == grant.Permits { // like grants, cancelled together
			calls = step.Calls
		}
		for range calls {
			v.line.Settle(grant, grant.Permits-step.Permits/calls, step.Calls > 0, v.Now)
		}
	case shared.Overrun:
		grant := readReceipt(step.Receipt)
		v.line.Settle(grant, grant.Permits+min(step.Permits, math.MaxInt64-grant.Permits), false, v.Now)
	case shared.Pause:
		v.line.Pause(model.After(v.Now, step.MaxWait), v.Now)
	default:
		v.line.Reset(v.Now)
		v.Dropped, v.Overslept, v.from = savedLimit{}, 0, v.Now
	}
}

func (v *visitor) leaveTicket(visit *shared.Visit) {
	s, mine := &visit.Summary, v.mine
	_, ahead := v.owed(mine.First)
	s.Stamp, s.FirstWait, s.LastWait, s.NoPlace = v.stamp, mine.Due-v.Now, v.nextPermit(), mine.Due == model.Never
	s.Ahead, s.Processes = int64(ahead), int64(len(v.Tickets)+1)
	mine.Last, mine.Lapses = max(mine.Last, min(visit.LastStamp, v.stamp)), v.Now+min(s.FirstWait, visit.Gap)+shared.TicketGrace
	v.Tickets = slices.Insert(v.Tickets, ahead, mine)
}

// lease takes as much of what is wanted as every part can spare. A limit that counts
// calls gets none: the line refunds one call at a time.
func (v *visitor) lease(wanted queue.Demand, s *shared.Summary) {
	// Permits that a late waiter has left may be leased whole. Its lateness and the
	// lease's life then share what the guarantees allow.
	life := model.Lateness
	if v.from < v.Now {
		life /= 2
		v.from = max(v.from, v.Now-life)
	}
	most := float64(wanted.Permits)
	for i, usage := range v.line.Rule.Usage(&v.line.State, v.Now) {
		part := v.line.Rule.Specs()[i]
		if part.PerCall {
			return
		}
		life = min(life, shared.LongestLease(part))
		if !part.Rate.Infinite() {
			most = min(most, shared.LeaseShare(part, usage.Remaining, v.Now-v.from))
		}
	}
	lease := queue.Demand{Permits: int64(min(most, 1<<62)), Calls: int64(float64(wanted.Calls) * most / float64(wanted.Permits))}
	due := v.line.DueBehind(lease, 0, v.from)
	if lease.Calls < shared.MinLease || !v.line.Lease(lease.Permits, v.from, v.Now, v.Now+life) {
		return
	}
	v.Overslept = max(v.Now-due, 0)
	s.Lease, s.LeaseLife, s.LeaseRoom, s.Receipt = lease, life, v.room(), v.receipt(lease.Permits, v.Now)
}
