package soak

import (
	"sync"
	"time"
)

// ledger records what a subject granted, in order of return.
type ledger struct {
	mu              sync.Mutex
	debits, credits []record
}

// record is of a call that took effect at some time between start and end.
type record struct {
	start, end time.Time
	permits    int
}

func (l *ledger) debit(start time.Time, permits int)  { l.add(&l.debits, start, permits) }
func (l *ledger) credit(start time.Time, permits int) { l.add(&l.credits, start, permits) }

func (l *ledger) add(records *[]record, start time.Time, permits int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*records = append(*records, record{start, time.Now(), permits})
}

// audit empties the ledger. It returns the permits granted, and the largest share
// of the bound that the calls wholly inside any span took.
func (l *ledger) audit() (permits int, share float64) {
	// Each worker may refund, inside a span, a grant from before it.
	const refunds = workers * largest
	for i, first := range l.debits {
		permits += first.permits
		inside := 0
		for _, last := range l.debits[i:] {
			if !last.start.Before(first.start) {
				inside += last.permits
			}
			bound := burst + refunds + perSecond*last.end.Sub(first.start).Seconds()
			for _, credit := range l.credits {
				if credit.end.After(first.start) && credit.start.Before(last.end) {
					bound += float64(credit.permits)
				}
			}
			share = max(share, float64(inside)/bound)
		}
	}
	l.debits, l.credits = nil, nil
	return permits, share
}
