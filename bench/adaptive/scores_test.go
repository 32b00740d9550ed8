package adaptive

import "slices"

// scores sums up a contender's runs.
type scores struct {
	used, worst, refused      float64
	steadyUsed, steadyRefused float64 // one client, and a limit of 5/s or more that stays
	following, jain           float64
	usedWithStrays            float64
}

// score plays every scenario, and then each plain steady one again with 3% of stray refusals.
func score(scenarios []scenario, play func(scenario) *run) scores {
	var used, refused, steadyUsed, steadyRefused, following, jain, withStrays []float64
	for _, s := range scenarios {
		r := play(s)
		used, refused = append(used, r.used()), append(refused, r.refusedShare())
		if seconds, counts := r.following(); counts {
			following = append(following, seconds)
		}
		if s.clients > 1 {
			jain = append(jain, r.jain())
		} else if s.rate >= 5 && !s.changes && !s.surges && s.strays == 0 {
			steadyUsed, steadyRefused = append(steadyUsed, r.used()), append(steadyRefused, r.refusedShare())
			s.strays = 0.03
			withStrays = append(withStrays, play(s).used())
		}
	}
	return scores{mean(used), slices.Min(used), mean(refused), mean(steadyUsed), mean(steadyRefused), median(following), mean(jain), mean(withStrays)}
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v / float64(len(values))
	}
	return sum
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
