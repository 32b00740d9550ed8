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
	runTogether(t,
		group{sharedStores, []behaviour{
			{"under one limit", agreement(oneLimit)},
			{"under a limit that changes", agreement(changingLimit)},
			{"under the limits of three processes", agreement(threeProcesses)},
		}},
		group{[]*store{aNode, aCluster}, []behaviour{{"under three plans", agreement(threePlans)}}},
	)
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

// A history is one run of random calls.
type history struct {
	*scene
	random *rand.Rand
	steps  []string
	grants []twinGrants
	parted bool // the answers have differed

	// settlingMoves says that a grant's process settles it under its own limit, as it
	// knows no other. A Keyed knows the key's latest.
	settlingMoves bool
}

type twinGrants struct {
	by             twins
	permits        int
	shared, memory *pace.Grant
}

func (h *history) randomLimit() pace.Limit { return randomLimit(h.random, h.midday().Location()) }

// agreement is given what makes a history's state, and returns who makes each call on it.
func agreement(begin func(*history) (next func() twins)) func(*scene) {
	return func(s *scene) {
		for seed := range *seeds {
			h := &history{scene: s, random: rand.New(rand.NewPCG(seed, 0)), steps: []string{fmt.Sprint("seed ", seed)}}
			for i, next := 0, begin(h); i < 40 && !h.parted; i++ {
				h.step(next())
			}
		}
	}
}

func oneLimit(h *history) func() twins {
	limit := h.randomLimit()
	l := twins{h.fresh(limit.String()), NewKeyed(limit, Bounds{}).For("")}
	return func() twins { return l }
}

func changingLimit(h *history) func() twins {
	l := oneLimit(h)()
	return func() twins {
		if h.random.IntN(8) == 0 {
			h.setLimit(l, h.randomLimit())
		}
		return l
	}
}

func threePlans(h *history) func() twins {
	limits := []pace.Limit{h.randomLimit(), h.randomLimit(), h.randomLimit()}
	shared, memory := h.freshKeys(limits[0].String()), NewKeyed(limits[0], Bounds{})
	return func() twins {
		if i := h.random.IntN(len(limits)); i > 0 {
			return twins{shared.Under(limits[i]).For(""), memory.Under(limits[i]).For("")}
		}
		return twins{shared.For(""), memory.For("")}
	}
}

func threeProcesses(h *history) func() twins {
	limits := []pace.Limit{h.randomLimit(), h.randomLimit(), h.randomLimit()}
	h.fresh(limits[0].String())
	h.settlingMoves = true
	memory := NewKeyed(limits[0], Bounds{})
	return func() twins {
		// Each is new, and so remembers no refusal that another has since undone.
		limit := limits[h.random.IntN(len(limits))]
		return twins{h.another(limit.String()), memory.Under(limit).For("")}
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

func (h *history) step(l twins) {
	switch roll := h.random.IntN(100); {
	case roll < 55:
		h.acquire(l, h.random.IntN(13))
	case roll < 80 && len(h.grants) > 0:
		h.correct(h.random.IntN(len(h.grants)), h.random.IntN(14)-2)
	case roll < 83:
		h.note(l, "Reset")
		h.reset(l.shared)
		h.reset(l.memory)
	default:
		h.compareStatus(l)
	}
}

// correct cancels a grant if actual is below zero, and else settles it.
func (h *history) correct(grant, actual int) {
	g := h.grants[grant]
	// A store keeps no trace of a limit that has granted nothing, so it charges the overrun
	// of such a grant to the key's latest limit. That is the grant's own from here.
	if h.settlingMoves || g.permits == 0 {
		h.compareStatus(g.by)
	}
	h.steps = append(h.steps, fmt.Sprintf("settle grant %d at %d", grant, actual))
	for _, twin := range []*pace.Grant{g.shared, g.memory} {
		if actual < 0 {
			h.cancel(twin)
		} else {
			h.settle(twin, actual)
		}
	}
}

func (h *history) acquire(l twins, n int) {
	h.note(l, "take %d, as grant %d", n, len(h.grants))
	got, gotErr := l.shared.AcquireWithin(h.Context(), n, 0)
	want, wantErr := l.memory.AcquireWithin(h.Context(), n, 0)
	gotRefusal, _ := errors.AsType[*pace.RefusedError](gotErr)
	wantRefusal, _ := errors.AsType[*pace.RefusedError](wantErr)
	switch {
	case gotErr == nil && wantErr == nil:
		h.agree(got.Remaining == want.Remaining && got.Piece == want.Piece && h.near(got.Refill, want.Refill),
			[]any{got.Remaining, got.Piece, got.Refill}, []any{want.Remaining, want.Piece, want.Refill})
		h.grants = append(h.grants, twinGrants{l, n, &got, &want})
	case gotRefusal != nil && wantRefusal != nil:
		h.agree(gotRefusal.Remaining == wantRefusal.Remaining && h.near(gotRefusal.RetryAfter, wantRefusal.RetryAfter), *gotRefusal, *wantRefusal)
		h.steps[len(h.steps)-1] += ": refused"
	default:
		h.agree(errors.Is(gotErr, pace.ErrTooLarge) && errors.Is(wantErr, pace.ErrTooLarge), gotErr, wantErr)
		h.steps[len(h.steps)-1] += ": too large"
		h.compareStatus(l) // only memory has put the key under this limit for it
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
	if !same && !h.parted {
		h.parted = true
		h.Errorf("%s\nthe store says %+v\nmemory says    %+v", strings.Join(h.steps, "\n"), shared, memory)
	}
}
