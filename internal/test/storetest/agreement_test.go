package storetest

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
)

var seeds = flag.Uint64("seeds", 15, "how many random histories each agreement test tries")

// A shared store gives the answers of a Key to the same random calls. The limits
// are so slow that the two clocks differ by nothing that counts.
func TestSharedStoresAgreeWithMemory(t *testing.T) {
	t.Parallel()
	runTogether(t, group{sharedStores, []behaviour{
		{"under one limit", agreement(1, false)},
		{"under a limit that changes", agreement(1, true)},
		{"under three limits in turn", agreement(3, false)},
	}})
}

func randomLimit(random *rand.Rand, zone *time.Location) pace.Limit {
	part := func() pace.Limit {
		size, period := 10+10*random.IntN(4), time.Duration(1+random.IntN(3))*day
		rate := pace.Per(float64(1+random.IntN(3)), day)
		return []pace.Limit{
			pace.Window(size, period),
			pace.Window(size/2, period).PerCall(),
			pace.Bucket(rate, size),
			pace.Smooth(rate).WithBurst(size),
			pace.WarmUp(rate, 10*period).WithBurst(size / 10),
			pace.Calendar(size, pace.Month, zone),
		}[random.IntN(6)]
	}
	if random.IntN(3) == 0 {
		return pace.All(part(), part())
	}
	return part()
}

// twins are a shared limiter and the Key that it must agree with.
type twins struct{ shared, memory Limiter }

// A history is the calls so far, for the report of a disagreement.
type history struct {
	*scene
	steps     []string
	grants    [][2]*pace.Grant
	processes int
	refused   bool // some process may remember a refusal
}

func agreement(processes int, changes bool) func(*scene) {
	return func(s *scene) {
		zone := s.midday().Location()
		for seed := range *seeds {
			random := rand.New(rand.NewPCG(seed, uint64(processes)))
			first := randomLimit(random, zone)
			keys := NewKeyed(first, Bounds{})
			all := []twins{{s.fresh(first.String()), keys.For("")}}
			for len(all) < processes {
				limit := randomLimit(random, zone)
				all = append(all, twins{s.another(limit.String()), keys.Under(limit).For("")})
			}
			h := &history{scene: s, processes: processes, steps: []string{fmt.Sprint("seed ", seed)}}
			for range 40 {
				l := all[random.IntN(processes)]
				if changes && random.IntN(8) == 0 {
					h.setLimit(l, randomLimit(random, zone))
				}
				h.step(l, random)
			}
		}
	}
}

func (h *history) note(l twins, format string, args ...any) {
	h.steps = append(h.steps, label(l.memory)+fmt.Sprintf(format, args...))
}

func (h *history) setLimit(l twins, limit pace.Limit) {
	h.note(l, "SetLimit(%v)", limit)
	h.must(errors.Join(l.shared.SetLimit(limit), l.memory.SetLimit(limit)))
	// A shared state changes when it is next used.
	h.compareStatus(l)
}

func (h *history) step(l twins, random *rand.Rand) {
	switch roll := random.IntN(100); {
	case roll < 55:
		h.acquire(l, random.IntN(13))
	case roll < 80 && len(h.grants) > 0:
		i, actual := random.IntN(len(h.grants)), random.IntN(14)-2
		h.steps = append(h.steps, fmt.Sprintf("settle grant %d at %d (below 0 is Cancel)", i, actual))
		for _, grant := range h.grants[i] {
			if actual < 0 {
				h.cancel(grant)
			} else {
				h.settle(grant, actual)
			}
		}
		h.noticed()
	case roll < 83:
		h.note(l, "Reset")
		h.reset(l.shared)
		h.reset(l.memory)
		h.noticed()
	default:
		h.compareStatus(l)
	}
}

// noticed waits until every process has forgotten the refusals that it has seen.
func (h *history) noticed() {
	if h.refused {
		time.Sleep(refusalLife)
	}
	h.refused = false
}

func (h *history) acquire(l twins, n int) {
	h.note(l, "take %d, as grant %d", n, len(h.grants))
	got, gotErr := l.shared.AcquireWithin(h.Context(), n, 0)
	want, wantErr := l.memory.AcquireWithin(h.Context(), n, 0)
	gotRefusal, _ := errors.AsType[*pace.RefusedError](gotErr)
	wantRefusal, _ := errors.AsType[*pace.RefusedError](wantErr)
	switch {
	case gotErr == nil && wantErr == nil:
		h.agree(got.Remaining == want.Remaining && got.Piece == want.Piece && h.near(got.Refill, want.Refill), got, want)
		h.grants = append(h.grants, [2]*pace.Grant{&got, &want})
	case gotRefusal != nil && wantRefusal != nil:
		h.agree(gotRefusal.Remaining == wantRefusal.Remaining && h.near(gotRefusal.RetryAfter, wantRefusal.RetryAfter), *gotRefusal, *wantRefusal)
		h.steps[len(h.steps)-1] += ": refused"
		h.refused = h.processes > 1
	default:
		h.agree(errors.Is(gotErr, pace.ErrTooLarge) && errors.Is(wantErr, pace.ErrTooLarge), gotErr, wantErr)
		h.steps[len(h.steps)-1] += ": too large"
	}
}

func (h *history) compareStatus(l twins) {
	h.note(l, "Status and Usage")
	got, want := h.status(l.shared), h.status(l.memory)
	h.agree(got.Remaining == want.Remaining && got.Waiters == want.Waiters && h.near(got.NextPermit, want.NextPermit), got, want)
	gotParts, wantParts := h.usage(l.shared), h.usage(l.memory)
	h.agree(slices.EqualFunc(gotParts, wantParts, func(a, b pace.Usage) bool {
		return a.Limit == b.Limit && a.Remaining == b.Remaining && h.near(a.UntilFull, b.UntilFull)
	}), gotParts, wantParts)
}

// near allows for the time that the calls took, which a change of rate multiplies.
func (h *history) near(a, b time.Duration) bool {
	return (a - b).Abs() <= 50*time.Since(h.began)+leaseLife
}

func (h *history) agree(same bool, shared, memory any) {
	h.Helper()
	if !same {
		h.Fatalf("%s\nthe store says %+v\nmemory says    %+v", strings.Join(h.steps, "\n"), shared, memory)
	}
}
