// Package adaptive scores Adaptive, and the adaptive mode of the AWS SDK for Go,
// against upstreams drawn at random. It runs in virtual time, which only a test can
// have, so the results do not depend on the machine:
//
//	go test -C bench ./adaptive -v -timeout 0 -run Scores -scenarios 150
//
// The controller was tuned on seed 1. The default is another.
package adaptive

import (
	"flag"
	"testing"
)

var (
	seed      = flag.Uint64("seed", 3, "draw the scenarios from this `seed`")
	scenarios = flag.Int("scenarios", 0, "how many scenarios to score; 150 take some minutes")
	each      = flag.Bool("each", false, "print every run")
)

var contenders = []struct {
	name    string
	newGate func(start float64) gate
}{
	{"pace", func(start float64) gate { return paceGate(newLearned(start)) }},
	{"aws", func(float64) gate { return awsGate() }},
}

func TestScores(t *testing.T) {
	if *scenarios == 0 {
		t.Skip("needs -scenarios")
	}
	for _, c := range contenders {
		t.Run(c.name, func(t *testing.T) {
			s := score(draw(*seed, *scenarios), func(s scenario) *run {
				r := play(t, s, c.newGate)
				if *each {
					t.Logf("used %5.1f%%, refused %5.2f%%: %v", 100*r.used(), 100*r.refusedShare(), &s)
				}
				return r
			})
			t.Logf("capacity used: mean %.1f%%, worst %.0f%%", 100*s.used, 100*s.worst)
			t.Logf("calls refused: mean %.2f%%", 100*s.refused)
			t.Logf("one client, a steady limit of 5/s or more: used %.1f%%, refused %.2f%%", 100*s.steadyUsed, 100*s.steadyRefused)
			t.Logf("the same with 3%% of stray refusals: used %.1f%%", 100*s.usedWithStrays)
			t.Logf("following a quadrupled limit: median %.0f s", s.following)
			t.Logf("fairness among clients (Jain): mean %.3f", s.jain)
		})
	}
}

// A contender that was wired wrongly would be refused most of the time, or idle.
func TestEachContenderLearnsAPlainLimit(t *testing.T) {
	plain := scenario{upstream: upstream{kind: bucket, span: 1}, seconds: 300, rate: 20, start: 2, latency: 0.1, clients: 1, workers: 32}
	for _, c := range contenders {
		if r := play(t, plain, c.newGate); r.used() < 0.7 || r.refusedShare() > 0.1 {
			t.Errorf("%s used %.2f, and had %.2f refused", c.name, r.used(), r.refusedShare())
		}
	}
}
