// Package learn finds an upstream's rate limit from its refusals. Like the model it
// has no clock and no locks. Times are in seconds, and rates in permits a second.
//
// The rate grows fast until calls are refused. That begins an episode, which lasts
// until a call sent since then is accepted. An episode cuts the rate once, to just
// under what the upstream really accepted, and sets the knee, a guess at the limit.
// The farther the rate is from the knee, on either side, the faster it grows. So it
// spends most of its time near the limit, and still finds a higher one quickly.
//
//	rate |                               ,x  .--'
//	     |     x                        /  `'
//	knee |    /|   __..--x   __..--..-'
//	     |   / |.-'      |.-'        ^ the limit has risen       x: an episode
//	     |_.'
//	     +-----------------------------------------  time
//
// Say that 110 a second is refused, and 100 a second was accepted. The rate drops to
// 95, with the knee at 105. It is back at 100 in 11 s, and meets the limit again. If
// the limit has risen instead, it passes the knee after 40 s, and 400 after 80 s.
//
// A window that is used up refuses everything for a while. That blackout counts as
// time in which nothing was accepted, which turns the window's quota into a rate.
//
// The constants were tuned on the scenarios in bench/adaptive.
// Fewer refusals are to be had, but cost fairness among clients.
package learn

import "math"

const (
	// The rate takes at least climbTime and climbTrips round trips to grow e-fold.
	// Any faster, and many calls are on their way when the first refusal arrives.
	climbTime, climbTrips = 4, 4

	// slope is the growth in a second for each unit of distance from the knee, where
	// distance is the log of their ratio. It sets how often the limit is tested.
	slope = 0.06
	// fewCalls is the calls a second at which slope counts half. The cut of so slow a
	// client rests on a few answers, and a quick return would only be refused again.
	fewCalls = 0.2
	// creep is the growth in a second at the knee, which is left in a minute or so.
	creep = 0.0004
	// catchUp is added to that, over the root of the calls a second, so that among the
	// clients of one upstream the small gain on the large.
	catchUp = 0.003

	// margin is how far a cut goes under the accepted rate, to let the upstream
	// recover, and how far the knee is under the refused one.
	margin = 1.05
	// deepest is the least share of the refused rate that counts as accepted, without
	// a blackout. A count that says less comes from idleness or from few calls.
	deepest = 0.4
	// horizon is how long accepted calls count: most of the usual window, a minute.
	horizon = 30.0
	// floor is the fewest calls a second. It keeps answers coming to learn from.
	floor = 0.01

	// In a blackout of unknown length, the gap between calls is backOff times its age,
	// up to longestGap. That costs a few refusals, and little time once it ends.
	backOff, longestGap = 3, 10.0
	// rounding is how much too long a Retry-After in whole seconds may be. One that is
	// no longer than this says nothing of the limit.
	rounding = 1.0

	// The rate grows only while more than busyEnough of about the last busyCalls had to
	// wait. Calls that come at random do so once they use that share of the rate.
	busyEnough, busyCalls = 0.7, 8
)

// A Call is one that the upstream has answered.
type Call struct {
	Sent, Answered float64
	Permits        float64 // 1 or more
	Waited         bool    // the rate held it back
}

// A Controller chooses the rate of a limiter that has no burst.
type Controller struct {
	rate, ceiling float64
	knee          float64 // 0 until the first episode
	proven        float64 // the rate that was accepted up to the last episode
	busy          float64 // the recent share of calls that waited

	accepted tally
	strays   strays
	episode  episode // the latest
}

// An episode is a run of refusals that has one cause.
type episode struct {
	open     bool
	began    float64
	refused  float64 // the rate at that time
	size     float64 // the permits of a call
	blackout float64 // how long the refusals are known to last
	gap      float64 // between calls, if the upstream does not say how long to wait
	lapses   float64 // if nothing is sent by then, the next refusal is another matter
}

// New returns a Controller that begins at start. Ceiling may be +Inf.
func New(start, ceiling float64) Controller {
	return Controller{rate: start, ceiling: ceiling, busy: 1, strays: newStrays()}
}

// Rate returns the rate that has been learned.
func (c *Controller) Rate() float64 { return c.rate }

// Pace returns the rate to give the limiter, which is lower during a blackout.
func (c *Controller) Pace() float64 {
	if e := &c.episode; e.open && e.gap > 0 {
		return min(c.rate, e.size/e.gap)
	}
	return c.rate
}

// safe reports whether the rate is one that the upstream has accepted.
func (c *Controller) safe() bool { return c.rate < c.proven }

// Accepted records a call that the upstream served.
func (c *Controller) Accepted(call Call) {
	if e := &c.episode; e.open {
		if call.Sent < e.began {
			c.accepted.add(call.Permits)
			return
		}
		if e.blackout > 0 {
			c.cut(min(call.Sent, e.lapses))
		}
		e.open = false
		c.accepted.restart(call.Sent)
	}
	c.accepted.advance(call.Sent)
	c.accepted.add(call.Permits)
	c.strays.accepted(c.safe())
	if c.busy -= c.busy / busyCalls; call.Waited {
		c.busy += 1.0 / busyCalls
	}
	if c.busy >= busyEnough {
		// A second has as many permits as the rate, so this adds up to the growth.
		step := call.Permits * c.growth(call)
		c.rate = min(c.rate+step, 2*c.rate, c.ceiling)
	}
}

// Settled corrects the count of accepted permits by what a call cost above its estimate.
func (c *Controller) Settled(overrun float64) { c.accepted.add(overrun) }

// growth returns the share by which the rate should grow in a second.
func (c *Controller) growth(call Call) float64 {
	fastest := 1 / (climbTime + climbTrips*(call.Answered-call.Sent))
	if c.knee == 0 {
		return fastest
	}
	distance := math.Log(c.rate / c.knee)
	past := max(distance, 0) // well past the knee, the old limit is plainly gone
	calls := c.rate / call.Permits
	atKnee := creep + catchUp/math.Sqrt(calls)
	away := slope * math.Abs(distance) * calls / (calls + fewCalls)
	return min(fastest, atKnee+away+past*past)
}

// Refused records a call that was refused as too fast, with its Retry-After or 0. It
// reports whether the limiter should pause for that long.
func (c *Controller) Refused(call Call, retryAfter float64) (pause bool) {
	e, firm := &c.episode, retryAfter > rounding
	if !e.open || call.Sent > e.lapses {
		if call.Sent < e.began { // its episode has had its cut
			return firm
		}
		c.accepted.begin(call.Sent)
		if !firm && c.strays.forgive(c.safe(), c.rate/call.Permits) {
			return false
		}
		c.beginEpisode(call)
	}
	c.extendEpisode(call, retryAfter)
	return retryAfter > 0
}

func (c *Controller) beginEpisode(call Call) {
	c.strays.clear()
	c.episode = episode{open: true, began: call.Answered, refused: c.rate, size: call.Permits}
	c.cut(call.Sent)
}

// extendEpisode notes how long a refusal shows the blackout to be.
func (c *Controller) extendEpisode(call Call, retryAfter float64) {
	e := &c.episode
	e.blackout = max(e.blackout, call.Sent+max(retryAfter-rounding, 0)-e.began)
	if e.gap = 0; retryAfter == 0 {
		e.gap = min(backOff*(call.Answered-e.began), longestGap)
	}
	if e.blackout > 0 || retryAfter > 0 {
		c.cut(e.began + e.blackout)
	}
	e.lapses = max(e.lapses, call.Answered+retryAfter+e.size/c.Pace()+horizon)
}

// cut sets the rate and the knee from what was accepted up to end. It starts from the
// episode's refused rate, so doing it again refines the cut and does not compound it.
func (c *Controller) cut(end float64) {
	e := &c.episode
	least := min(floor*e.size, e.refused)
	c.proven = min(max(c.accepted.rate(end), e.refused*deepest/(1+e.blackout), least), e.refused)
	// A sliding window for a while passes only what it did a period ago, which may be
	// little. The sustained rate sees through that.
	c.knee = max(c.proven, e.refused/margin, c.accepted.sustained(end))
	c.rate = max(c.proven/margin, least)
}
