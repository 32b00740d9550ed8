package paceredis_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/paceredis"
)

var trials = flag.Uint64("trials", 25, "how many random limits each property test tries")

// twin is one key of the Go model, or of the script.
type twin struct {
	pace.Pauser
	status   func() pace.Status
	usage    func() []pace.Usage
	reset    func()
	setLimit func(pace.Limit) error
}

// trial applies the same random steps to the model, to the script, and to the
// script without its quick way.
type trial struct {
	*testing.T
	*rand.Rand
	twins     [3]twin
	held      [][3]*pace.Grant
	limit     pace.Limit
	asNew     pace.Status   // of a new key under the limit
	interval  time.Duration // about one permit's worth
	resumes   time.Time     // no pause lasts beyond it
	whole     bool          // only whole rates, and no WarmUp
	tolerance time.Duration
	worst     *time.Duration
}

// newTrialRig returns a rig whose script leases nothing, as the model does not.
func newTrialRig(t *testing.T) *rig {
	r := newRig(t)
	noLeases := strings.NewReplacer("local MIN_LEASE = 4", "local MIN_LEASE = NEVER")
	equal(t, "the script is unchanged", noLeases.Replace(paceredis.Source) == paceredis.Source, false)
	r.client, r.general = r.clientOf(t, noLeases.Replace(paceredis.Source)), r.clientOf(t, noLeases.Replace(paceredis.GeneralSource))
	return r
}

func (r *rig) newTrial(t *testing.T, seed uint64, whole bool) *trial {
	tr := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 7)), whole: whole, worst: new(time.Duration)}
	tr.interval = time.Duration(math.Pow(10, 4+7*tr.Float64()))
	tr.chooseLimit()
	local := pace.NewKeyed(tr.limit)
	tr.twins[0] = twin{local.For("k"), local.For("k").Status, local.For("k").Usage, local.For("k").Reset, local.SetLimit}
	for i, keyed := range []*paceredis.Keyed{r.process(tr.limit), paceredis.New(r.general, "general", tr.limit)} {
		key := keyed.For("k")
		usage := func() []pace.Usage {
			usage, err := key.Usage(t.Context())
			must(t, err)
			return usage
		}
		tr.twins[1+i] = twin{key, func() pace.Status { return statusOf(t, key) }, usage, func() { must(t, key.Reset(t.Context())) }, keyed.SetLimit}
	}
	return tr
}

func (tr *trial) anyPart() pace.Limit {
	permits := 1 + tr.IntN(30)
	period := time.Duration(permits)*tr.interval/2 + tr.span(permits)
	rate, kinds := pace.Per(float64(permits), period), 5
	if !tr.whole {
		rate, kinds = pace.Per(float64(permits)+float64(tr.IntN(2))*tr.Float64(), period), 8
	}
	part := []pace.Limit{
		pace.Bucket(rate, 1+tr.IntN(20)),
		pace.Window(permits, period),
		pace.Smooth(rate),
		pace.Smooth(rate).WithBurst(tr.IntN(10)),
		pace.Calendar(permits, tr.unit(), nil),
		pace.WarmUp(rate, tr.span(30)),
		pace.WarmUp(rate, tr.span(30)).WithStartRate(pace.Per(float64(permits)/float64(1+tr.IntN(50)), period)),
		pace.WarmUp(rate, tr.span(30)).WithColdFactor(1 + 9*tr.Float64()).WithBurst(tr.IntN(4)),
	}[tr.IntN(kinds)]
	if tr.IntN(5) == 0 {
		return part.PerCall()
	}
	return part
}

// unit returns one that suits the trial's times, if any does.
func (tr *trial) unit() pace.Unit {
	if tr.interval > 10*time.Second && tr.IntN(2) == 0 {
		return pace.Hour
	}
	return pace.Minute
}

func (tr *trial) chooseLimit() {
	parts := []pace.Limit{tr.anyPart()}
	for tr.IntN(3) == 0 {
		parts = append(parts, tr.anyPart())
	}
	tr.limit = pace.All(parts...)
	tr.asNew = pace.NewKeyed(tr.limit).For("k").Status()
}

// span is a random time of up to so many permits' worth.
func (tr *trial) span(permits int) time.Duration {
	return time.Duration(tr.Int64N(int64(permits) * int64(tr.interval)))
}

func (tr *trial) near(what string, got, want time.Duration) {
	tr.Helper()
	*tr.worst = max(*tr.worst, (got - want).Abs())
	if (got - want).Abs() > tr.tolerance {
		tr.Fatalf("%s: the script says %d ns and the model %d, under %v", what, got, want, tr.limit)
	}
}

// acquire puts a few calls in line and compares how they end.
func (tr *trial) acquire(calls int, maxWait time.Duration) {
	lines := make([][3]*waiter, calls)
	for i := range lines {
		n := tr.IntN(2 + tr.IntN(8))
		for j, twin := range tr.twins {
			lines[i][j] = begin(tr.T, twin, n, maxWait)
		}
	}
	for _, line := range lines {
		want := line[0]
		wantRefusal, refused := errors.AsType[*pace.RefusedError](want.end())
		for _, got := range line[1:] {
			if err := got.end(); refused {
				tr.near("RetryAfter", refusal(tr, err).RetryAfter, wantRefusal.RetryAfter)
				continue
			}
			matches(tr, got.err, want.err)
			tr.near("Waited", got.grant.Waited, want.grant.Waited)
			if want.grant.Waited == 0 {
				equal(tr, "Remaining", got.grant.Remaining, want.grant.Remaining)
				equal(tr, "Piece", got.grant.Piece, want.grant.Piece)
				tr.near("Refill", got.grant.Refill, want.grant.Refill)
			}
		}
		tr.held = append(tr.held, [3]*pace.Grant{&line[0].grant, &line[1].grant, &line[2].grant})
	}
}

func (tr *trial) correct(correction func(*pace.Grant, context.Context) error) {
	if len(tr.held) > 0 {
		for _, grant := range tr.held[max(len(tr.held)-1-tr.IntN(5), 0)] {
			must(tr, correction(grant, tr.Context()))
		}
	}
}

func (tr *trial) each(verb func(twin) error) {
	for _, twin := range tr.twins {
		must(tr, verb(twin))
	}
}

// compare returns the model's status, which the script's must equal.
func (tr *trial) compare() pace.Status {
	want := tr.twins[0].status()
	for _, twin := range tr.twins[1:] {
		got := twin.status()
		tr.near("NextPermit", got.NextPermit, want.NextPermit)
		equal(tr, fmt.Sprint("Remaining under ", tr.limit), got.Remaining, want.Remaining)
	}
	if tr.IntN(4) == 0 {
		wanted := tr.twins[0].usage()
		for i, got := range tr.twins[1].usage() {
			tr.near("UntilFull", got.UntilFull, wanted[i].UntilFull)
			equal(tr, fmt.Sprint("Remaining of ", got.Limit), got.Remaining, wanted[i].Remaining)
		}
	}
	// Redis forgets a key that is like new, and with it the refunds of its grants.
	if want == tr.asNew {
		tr.held = nil
	}
	return want
}

// step takes one of the steps that involve no waiting and no new limit.
func (tr *trial) step() {
	switch next := tr.compare().NextPermit; tr.IntN(22) {
	case 0, 20:
		actual := tr.IntN(12 << (4 * tr.IntN(2)))
		tr.correct(func(g *pace.Grant, ctx context.Context) error { return g.Settle(ctx, actual) })
	case 1, 21:
		tr.correct((*pace.Grant).Cancel)
	case 2:
		if pause := tr.span(5); tr.IntN(3) == 0 {
			tr.each(func(w twin) error { return w.Pause(tr.Context(), pause) })
			tr.held, tr.resumes = nil, time.Now().Add(5*tr.interval)
		}
	case 3:
		if tr.IntN(5) == 0 {
			tr.each(func(w twin) error { w.reset(); return nil })
		}
	case 4, 5:
		if tr.whole {
			time.Sleep(next - time.Duration(tr.IntN(2))) // to the very edge
		}
	case 6, 7, 8, 9, 10:
		time.Sleep(tr.span(1 + tr.IntN(8)))
	default:
		tr.acquire(1, 0)
	}
}

func TestScriptEqualsTheModelOnWholeRates(t *testing.T) {
	t.Parallel()
	r := newTrialRig(t)
	for seed := range *trials {
		r.run(t, fmt.Sprint(seed), func(t *testing.T) {
			tr := r.newTrial(t, seed, true)
			for range 100 {
				tr.step()
			}
		})
	}
}

func TestScriptFollowsTheModelOnEverything(t *testing.T) {
	t.Parallel()
	r := newTrialRig(t)
	var worst time.Duration
	for seed := range *trials {
		r.run(t, fmt.Sprint(seed), func(t *testing.T) {
			tr := r.newTrial(t, seed, false)
			tr.tolerance, tr.worst = 50, &worst
			for range 80 {
				switch tr.compare(); tr.IntN(15) {
				case 0, 1:
					tr.acquire(1+tr.IntN(4), []time.Duration{forever, tr.span(10)}[tr.IntN(2)])
					time.Sleep(time.Microsecond + tr.span(1)) // off the edge, where a nanosecond decides
				case 2:
					// In Redis a key that has rested starts as new under another limit even
					// if it is paused, while in memory the pause keeps it from being idle.
					time.Sleep(time.Until(tr.resumes))
					tr.chooseLimit()
					tr.each(func(w twin) error { return w.setLimit(tr.limit) })
				default:
					tr.step()
				}
			}
		})
	}
	t.Logf("the largest difference was %v", worst)
}
