package storetest

import (
	"cmp"
	"slices"
	"time"
)

// lateness is how long before its return a grant may count.
const lateness = 10 * ms

func grantedSince(records []Record, start time.Time) (count int) {
	for _, r := range records {
		if r.Granted >= start.UnixNano() {
			count++
		}
	}
	return count
}

// The audits count the calls that lie wholly inside a span, which no delay to a caller can add to.

// keepsBucket checks calls for one permit against a Bucket's bound.
func keepsBucket(s *scene, records []Record, perSecond, burst float64) {
	s.Helper()
	records = byGrant(records)
	for _, first := range records {
		inside := 0
		for _, last := range records {
			if last.Asked >= first.Asked {
				inside++
				if span := time.Duration(last.Granted - first.Asked); float64(inside) > burst+perSecond*(span+lateness).Seconds() {
					s.Fatalf("%d calls passed in %v", inside, span)
				}
			}
		}
	}
}

// fullestPeriod returns the most calls that lie inside any span shorter than period.
func fullestPeriod(records []Record, period time.Duration) (most int) {
	// A call lies inside the spans that start after Granted less the period, and by Asked.
	type edge struct {
		start int64
		calls int
	}
	var edges []edge
	for _, r := range records {
		if after := r.Granted - int64(period); after < r.Asked {
			edges = append(edges, edge{after, 1}, edge{r.Asked, -1})
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Or(cmp.Compare(a.start, b.start), a.calls-b.calls) })
	inside := 0
	for _, e := range edges {
		inside += e.calls
		most = max(most, inside)
	}
	return most
}

func byGrant(records []Record) []Record {
	return slices.SortedFunc(slices.Values(records), func(a, b Record) int { return cmp.Compare(a.Granted, b.Granted) })
}
