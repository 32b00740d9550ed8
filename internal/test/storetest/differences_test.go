package storetest

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
)

// What a shared store may do differently from memory. The suite allows it nothing else.
const (
	longestGap  = 500 * ms
	refusalLife = 100 * ms
	leaseLife   = 10 * ms
)

var differences = []struct {
	what   string
	within time.Duration // 0 if it is not a matter of time
}{
	{"A waiter notices another process's refund, cancellation or pause", longestGap},
	{"A caller who was just refused notices them", refusalLife},
	{"A process that holds a lease notices them, and others get what it has left", leaseLife},
	{"The order among processes", 0},
}

// noticing holds the stores to the first two bounds. The leases hold them to the third.
var noticing = []behaviour{
	{"a waiter who has long stood still notices a refund in time", func(s *scene) {
		s.onTime(longestGap+moment, func() (longest time.Duration) {
			waiters := map[*call]*pace.Grant{}
			for range 3 {
				here, there := s.pair("1/day")
				grant := s.take(there, 1)
				waiters[s.queue(here, 1)] = grant
			}
			time.Sleep(20 * longestGap)
			// They look at about the same times, so the later refunds just miss a look.
			for c, grant := range waiters {
				s.cancel(grant)
				refunded := time.Now()
				c.passes()
				longest = max(longest, time.Since(refunded))
				time.Sleep(moment)
			}
			return longest
		})
	}},
	{"a caller who keeps asking notices a refund in time", func(s *scene) {
		here, there := s.pair("1/day")
		grant := s.take(there, 1)
		s.refusal(here, 1)
		s.cancel(grant)
		for refunded := time.Now(); ; time.Sleep(10 * ms) {
			if asked := time.Since(refunded); s.try(here, 1) {
				return
			} else if asked > refusalLife {
				s.Fatalf("it is still refused after %v", asked)
			}
		}
	}},
}

func TestTheDocsListTheSameDifferences(t *testing.T) {
	page, err := os.ReadFile("../../../docs/redis.md")
	check(t, err)
	_, table, found := strings.Cut(string(page), "| Difference |")
	if !found {
		t.Fatal("the page has no table whose first heading is Difference")
	}
	table, _, _ = strings.Cut(strings.ReplaceAll(table, "\r", ""), "\n\n")
	rows := strings.Split(strings.TrimSpace(table), "\n")[2:]
	if len(rows) != len(differences) {
		t.Fatalf("the page lists %d differences, and the suite allows %d", len(rows), len(differences))
	}
	for i, d := range differences {
		bound := fmt.Sprintf(" %d ms", d.within.Milliseconds())
		if !strings.HasPrefix(rows[i], "| "+d.what+" |") || d.within > 0 && !strings.Contains(rows[i], bound) {
			t.Errorf("the page has\n%s\nwant %q, within %v", rows[i], d.what, d.within)
		}
	}
}
