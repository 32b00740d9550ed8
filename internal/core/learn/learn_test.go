package learn

import (
	"math"
	"math/rand/v2"
	"testing"
)

// client sends calls one after another at the controller's pace, and hears at once.
type client struct {
	Controller
	now, size float64
}

func newClient(start float64) *client { return &client{Controller: New(start, math.Inf(1)), size: 1} }

func (c *client) call() Call {
	c.now += c.size / c.Pace()
	return Call{Sent: c.now, Answered: c.now, Permits: c.size, Waited: true}
}

// run calls an upstream for some seconds, and returns how many calls it served and refused.
func (c *client) run(seconds float64, serves func(now float64) bool) (served, refused float64) {
	for end := c.now + seconds; c.now < end; {
		if call := c.call(); serves(call.Sent) {
			served++
			c.Accepted(call)
		} else {
			refused++
			c.Refused(call, 0)
		}
	}
	return served, refused
}

func always(float64) bool { return true }
func never(float64) bool  { return false }

func bucket(rate float64) func(float64) bool {
	var paidUntil float64
	return func(now float64) bool {
		if paidUntil > now+0.5 {
			return false
		}
		paidUntil = max(paidUntil, now) + 1/rate
		return true
	}
}

func between(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if !(got >= low && got <= high) {
		t.Errorf("%s: got %.4g, want %.4g to %.4g", what, got, low, high)
	}
}

func TestTheNumbersInTheDesignNote(t *testing.T) {
	c := newClient(110)
	c.accepted = tally{begun: true, first: -10, since: -10, permits: 1000}
	c.Refused(Call{Permits: 1}, 1.0001)
	between(t, "rate", c.Rate(), 94.5, 95.5)
	between(t, "knee", c.knee, 104.5, 105.5)
	for _, stop := range [][2]float64{{100, 11}, {105, 40}, {400, 80}} {
		for c.Rate() < stop[0] {
			c.Accepted(c.call())
		}
		between(t, "seconds", c.now, stop[1]*0.9, stop[1]*1.1)
	}
}

func TestItFollowsALimitWhateverTheSizeOfCalls(t *testing.T) {
	for _, size := range []float64{1, 1000} {
		c := newClient(2 * size)
		c.size = size
		for _, limit := range []float64{100, 30, 400} {
			upstream := bucket(limit)
			c.run(120, upstream)
			served, refused := c.run(300, upstream)
			between(t, "used", served/300/limit, 0.96, 1.01)
			between(t, "refused", refused/served, 0, 0.003)
		}
	}
}

func TestStraysDoNotHoldItDown(t *testing.T) {
	c, upstream, random := newClient(10), bucket(200), rand.New(rand.NewPCG(1, 1))
	served, _ := c.run(600, func(now float64) bool { return random.Float64() > 0.03 && upstream(now) })
	between(t, "used", served/600/200, 0.9, 1)
}

func TestASlowClientReturnsToTheKneeGently(t *testing.T) {
	c := newClient(0.2)
	c.knee = 0.4
	c.Accepted(c.call())
	between(t, "rate after one call", c.Rate(), 0.22, 0.23)
}

func TestCallsThatWereUnderWayCutOnce(t *testing.T) {
	c := newClient(50)
	c.run(1, always)
	call := c.call()
	call.Answered++
	for range 10 {
		c.Refused(call, 0)
	}
	cut := c.Rate()
	c.now += 2
	c.Accepted(c.call())
	for range 100 {
		c.Refused(call, 0)
	}
	between(t, "rate", c.Rate(), cut, cut*1.01)
	if !c.Refused(call, 2) {
		t.Error("a late Retry-After is not obeyed")
	}
}

func TestABlackoutIsProbedSparinglyAndLeavesAFloor(t *testing.T) {
	c := newClient(1000)
	_, refused := c.run(60, never)
	between(t, "refusals", refused, 5, 20)
	c.run(1e6, never)
	between(t, "rate", c.Rate(), floor, floor)
	c.run(600, bucket(50))
	between(t, "rate afterwards", c.Rate(), 40, 60)

	slow := newClient(floor / 10)
	slow.run(1e5, never)
	between(t, "a rate under the floor", slow.Rate(), floor/10, floor/10)
}

func TestIdlenessIsNoBlackout(t *testing.T) {
	c := newClient(100)
	for range 2 {
		c.now += 600
		c.Refused(c.call(), 1.5)
	}
	between(t, "rate", c.Rate(), 5, 20)
}

func TestAWindowBecomesARate(t *testing.T) {
	c := newClient(100)
	c.ceiling = 100
	c.run(6, always)
	c.Refused(c.call(), 55)
	between(t, "600 a minute", c.Rate(), 9, 10)
}

func TestAnyAnswersLeaveAValidRate(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	for range 300 {
		start := pick(1e-9, 1, 1e12)
		c, now := New(start, start*pick(1, 10, math.Inf(1))), 0.0
		for range 300 {
			now += pick(0, 0, 1e-9, 0.01, 1, 1e4)
			call := Call{Sent: now - pick(0, 0.1, 100), Answered: now, Permits: pick(1, 1, 1e18), Waited: random.IntN(9) > 0}
			switch random.IntN(4) {
			case 0:
				c.Refused(call, pick(0, 0, 0.2, 1, 60, 9e9))
			case 1:
				c.Settled(pick(-1e18, 5, 1e18))
			default:
				c.Accepted(call)
			}
			if pace := c.Pace(); !(pace > 0 && pace <= c.Rate() && c.Rate() <= c.ceiling) || math.IsInf(pace, 0) {
				t.Fatalf("%+v", c)
			}
		}
	}
}
