package adaptive

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// A scenario is an upstream and its clients. Times are in seconds.
type scenario struct {
	upstream
	seed             uint64
	seconds          int
	rate, start      float64 // the true rate, and the one that clients begin with
	latency          float64
	clients, workers int     // each client has that many workers, and learns alone
	retryAfter       bool    // refusals carry one, in whole seconds
	changes          bool    // the rate halves at a third of the run, and quadruples at two thirds
	surges           bool    // demand is a fifth of the rate for the first third
	strays           float64 // the share of calls that is refused at any rate
}

func draw(seed uint64, count int) []scenario {
	random := rand.New(rand.NewPCG(seed, 0))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	scenarios := make([]scenario, count)
	for i := range scenarios {
		s := scenario{
			upstream: upstream{kind: []kind{bucket, fixed, sliding, weighted}[random.IntN(4)], span: between(1, 60), counted: oneIn(6)},
			seed:     random.Uint64(), seconds: 600 + random.IntN(601),
			rate: between(0.5, 5000), start: between(0.5, 20), latency: between(0.02, 2),
			clients: []int{1, 1, 1, 1, 4, 16}[random.IntN(6)], workers: int(between(32, 257)),
			retryAfter: oneIn(2), changes: oneIn(4), surges: oneIn(6),
		}
		if s.kind == bucket {
			s.span = between(0.05, 60)
		}
		if s.end = s.span * random.Float64(); oneIn(5) {
			s.strays = 0.01
		}
		scenarios[i] = s
	}
	return scenarios
}

func (s *scenario) String() string {
	return fmt.Sprintf("%.3g/s %s %.2gs from %.2g/s, latency %.2gs, %dx%d workers, counted=%t retryAfter=%t changes=%t surges=%t strays=%g",
		s.rate, s.kind, s.span, s.start, s.latency, s.clients, s.workers, s.counted, s.retryAfter, s.changes, s.surges, s.strays)
}

func (s *scenario) third() float64 { return float64(s.seconds / 3) }

func (s *scenario) rateAt(now float64) float64 {
	switch {
	case !s.changes || now < s.third():
		return s.rate
	case now < 2*s.third():
		return s.rate / 2
	}
	return s.rate * 2
}

// jobGap is the time between two jobs of one client, or 0 if it has a backlog.
func (s *scenario) jobGap(now float64) float64 {
	if s.surges && now < s.third() {
		return 5 * float64(s.clients) / s.rate
	}
	return 0
}

// onOffer is the most calls a second that these clients could have had served.
func (s *scenario) onOffer(now float64) float64 {
	most := min(s.capacity(s.rateAt(now)), float64(s.clients*s.workers)/s.latency)
	if gap := s.jobGap(now); gap > 0 {
		most = min(most, float64(s.clients)/gap)
	}
	return most
}

// A run is one scenario under way.
type run struct {
	scenario
	random             *rand.Rand
	bySecond, byClient []float64 // accepted calls
	accepted, refused  float64
}

func newRun(s scenario) *run {
	return &run{scenario: s, random: rand.New(rand.NewPCG(s.seed, 0)), bySecond: make([]float64, s.seconds), byClient: make([]float64, s.clients)}
}

// An answer reaches its client after latency.
type answer struct {
	ok                  bool
	retryAfter, latency float64
}

func (r *run) call(client int, now float64) answer {
	a := answer{latency: r.latency * (0.75 + r.random.Float64()/2)}
	var wait float64
	if r.random.Float64() >= r.strays {
		a.ok, wait = r.take(now, r.rateAt(now))
	}
	if a.ok {
		r.accepted++
		r.bySecond[int(now)]++
		r.byClient[client]++
		return a
	}
	if r.refused++; r.retryAfter {
		a.retryAfter = max(1, math.Ceil(wait))
	}
	return a
}

// used is the share of what was on offer. A first burst does not take it past 1.
func (r *run) used() float64 {
	var offered float64
	for second := range r.seconds {
		offered += r.onOffer(float64(second))
	}
	return min(r.accepted/offered, 1)
}

func (r *run) refusedShare() float64 { return r.refused / (r.accepted + r.refused) }

// jain is 1 if all clients were served alike, and 1/clients if only one was.
func (r *run) jain() float64 {
	var squares float64
	for _, calls := range r.byClient {
		squares += calls * calls
	}
	return r.accepted * r.accepted / (float64(r.clients) * squares)
}

// following is how long after the rate quadrupled five seconds first had 80% of
// it, or the rest of the run. It counts only if the workers can keep up.
func (r *run) following() (seconds float64, counts bool) {
	const span = 5
	from := 2 * r.third()
	if !r.changes || r.onOffer(from) < r.capacity(r.rateAt(from)) {
		return 0, false
	}
	for end := int(from) + span; end <= r.seconds; end++ {
		var calls float64
		for _, n := range r.bySecond[end-span : end] {
			calls += n
		}
		if calls >= 0.8*span*r.onOffer(from) {
			return float64(end) - from, true
		}
	}
	return float64(r.seconds) - from, true
}
