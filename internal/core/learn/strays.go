package learn

import "math"

const (
	// mostStrays bounds the share of strays. More is taken for other clients, who must
	// be given room. It is also what is assumed at first, with the weight of one
	// refusal, since a stray that ended the first climb would cost minutes.
	mostStrays = 0.022
	// sample is how many calls it takes to tell a share of 1% from none.
	sample = 1000

	// Each accepted call takes leeway times the share off the strikes, so they mount up
	// only while refusals are well above it.
	leeway = 2.5
	// Strays alone then reach k strikes about once in e^(k/rarity) strays. The bound on
	// strikes makes that about once in calmTime.
	rarity, calmTime = 1.5, 50.0
)

// strays tells the refusals of a limit from those that come at any rate, as from an
// overloaded proxy. It measures their share on calls that are safe, being sent at a
// rate that was accepted before. Where there are none, one refusal is believed.
type strays struct {
	refusals, calls float64 // that were safe
	strikes         float64 // refusals that are not yet forgiven
	running         bool    // the last answer was a refusal
}

func newStrays() strays { return strays{refusals: 1, calls: 1 / mostStrays} }

func (s *strays) share() float64 { return min(s.refusals/s.calls, mostStrays) }

func (s *strays) count(refusals float64) {
	s.refusals += refusals
	if s.calls++; s.calls > sample {
		s.refusals, s.calls = s.refusals/2, s.calls/2
	}
}

func (s *strays) accepted(safe bool) {
	s.strikes, s.running = max(s.strikes-leeway*s.share(), 0), false
	if safe {
		s.count(0)
	}
}

// forgive records a refusal, and reports whether it may be a stray.
func (s *strays) forgive(safe bool, callsPerSecond float64) bool {
	bound := rarity * math.Log1p(s.share()*callsPerSecond*calmTime)
	if s.strikes++; s.running {
		s.strikes++ // strays seldom come in a row
	} else if safe {
		s.count(1)
	}
	s.running = true
	return s.strikes < bound
}

// clear follows refusals that were believed.
func (s *strays) clear() { s.strikes = 0 }
