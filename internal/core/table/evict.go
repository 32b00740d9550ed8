package table

import "slices"

// markVictims zeroes the load of the keys nearest to idle, and returns how many
// of them were not idle already.
//
// It takes about an eighth of the shard, which pays for the rebuild. But it
// stops half-way from the least load to the mean, so that where light keys are
// few, a batch is not filled up with exhausted ones.
func markVictims(residents []resident) (forced int64) {
	const share, samples = 8, 64
	var sampleSpace [samples]float64
	sample, stride := sampleSpace[:0], len(residents)/samples+1
	least, total, candidates := pinned, 0.0, 0
	for _, r := range residents {
		if r.load == pinned {
			continue
		}
		if candidates%stride == 0 {
			sample = append(sample, r.load) // hash order is random order
		}
		least, total, candidates = min(least, r.load), total+r.load, candidates+1
	}
	if candidates == 0 {
		return 0
	}
	slices.Sort(sample)
	cut := max(least, min(sample[len(sample)/share], (least+total/float64(candidates))/2))

	quota, ties := max(candidates/share, 1), 0
	for _, r := range residents {
		if r.load < cut {
			quota--
		} else if r.load == cut {
			ties++
		}
	}
	// Ties go at even steps: taking the first would leave the hashes of those who
	// stay bunched at one end, and probes long.
	owed := 0
	for i := range residents {
		r := &residents[i]
		goes := r.load < cut
		if r.load == cut {
			if owed += quota; owed >= ties {
				owed, goes = owed-ties, true
			}
		}
		if goes && r.load > 0 {
			r.load = 0
			forced++
		}
	}
	return forced
}
