package simulate

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

var limits = []string{
	"7/s smooth", "7/s smooth burst 0", "7/s warmup 3s", "300/s warmup 2s cold 5", "7/s burst 9", "17/3s", "600/10s",
	"20/s burst 5, 31/4s", "9 calls/s, 23/s warmup 2s", "unlimited",
	"40/s warmup 5s from 1/s", "10/s warmup 500ms", "7/s burst 3", "50/calendar minute", "9/s burst 4, 70 calls/calendar minute in UTC+00:00:52",
}

// newSubject also returns the real limiter that the subject stands for.
func newSubject(t *testing.T, text string, permits int, keyed bool) (Subject, pace.Acquirer) {
	t.Helper()
	limit, err := pace.ParseLimit(text)
	if err != nil {
		t.Fatal(err)
	}
	s, err := NewSubject(limit, int64(permits), keyed, func(*time.Location) time.Time { return time.Now() })
	if err != nil {
		t.Fatal(err)
	}
	if keyed {
		return s, pace.NewKeyed(limit).For("key")
	}
	return s, pace.New(limit)
}

func offer(t *testing.T, s Subject, load Load, step, period time.Duration) Report {
	t.Helper()
	r, err := s.Offer(load, step, period)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestCallerWaitsAsOnARealLimiter(t *testing.T) {
	for i, text := range slices.Concat(limits, limits, limits) {
		synctest.Test(t, func(t *testing.T) {
			permits := 1 + i%3
			s, actual := newSubject(t, text, permits, i >= 2*len(limits))
			caller, began := s.NewCaller(), time.Now()
			for call := range 700 {
				want, err := actual.AcquireWithin(t.Context(), permits, pace.Forever)
				granted, waited, simErr := caller.Call()
				if err != nil || simErr != nil || granted != Seconds(time.Since(began)) || waited != Seconds(want.Waited) {
					t.Fatalf("%s, call %d: at %d after %d (%v), really at %d after %d (%v)", text, call, granted, waited, simErr, time.Since(began), want.Waited, err)
				}
			}
		})
	}
}

// fate is what became of one call; granted is -1 if it was refused.
type fate struct{ arrived, granted Seconds }

// offerReally gives each call its own goroutine, so that a real line forms.
func offerReally(t *testing.T, limiter pace.Acquirer, load Load, permits int) []*fate {
	var fates []*fate
	var callers sync.WaitGroup
	began, arrivals := time.Now(), load.arrivals()
	for at, ok := arrivals.next(); ok; at, ok = arrivals.next() {
		time.Sleep(time.Duration(at) - time.Since(began))
		call := &fate{Seconds(at), -1}
		fates = append(fates, call)
		callers.Go(func() {
			if _, err := limiter.AcquireWithin(t.Context(), permits, load.MaxWait); err == nil {
				call.granted = Seconds(time.Since(began))
			}
		})
		synctest.Wait()
	}
	callers.Wait()
	return fates
}

// recount works out r's figures the plain way, from all the fates.
func recount(r Report, fates []*fate) Report {
	r.Counts, r.Busiest = Counts{Offered: int64(len(fates))}, Busiest{Period: r.Busiest.Period}
	var grants []Seconds
	for _, call := range fates {
		if call.granted >= 0 {
			grants = append(grants, call.granted)
		}
	}
	r.Granted, r.Refused = int64(len(grants)), int64(len(fates)-len(grants))
	for first, from := range grants {
		if end, _ := slices.BinarySearch(grants, from+r.Busiest.Period); int64(end-first) > r.Busiest.Granted {
			r.Busiest.From, r.Busiest.Granted = from, int64(end-first)
		}
	}
	r.Timeline = slices.Clone(r.Timeline)
	for i, step := range r.Timeline {
		end, want := step.To, Step{From: step.From, To: step.To}
		if i == len(r.Timeline)-1 {
			end = Seconds(pace.Forever)
		}
		for _, call := range fates {
			if step.From <= call.arrived && call.arrived < end {
				if want.Offered++; call.granted < 0 {
					want.Refused++
				}
			}
			if step.From <= call.granted && call.granted < end {
				want.Granted++
			}
			if call.arrived < end && call.granted >= end {
				want.Waiting++
			}
		}
		r.Timeline[i] = want
	}
	return r
}

func TestLoadFaresAsOnARealLimiter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, text := range limits {
		for i := range 12 {
			permits := 1 + random.IntN(3)
			load := Load{
				Rate: pace.PerSecond([]float64{6, 29, 130}[random.IntN(3)]), Duration: 12500 * time.Millisecond,
				Busy: 4 * time.Second, Idle: time.Duration(random.IntN(2)) * 3 * time.Second,
				Random: i%2 == 0, Seed: random.Uint64(), MaxWait: []time.Duration{0, 1300 * time.Millisecond, pace.Forever}[i%3],
			}
			synctest.Test(t, func(t *testing.T) {
				s, actual := newSubject(t, text, permits, i >= 6)
				fates, trial := offerReally(t, actual, load, permits), s.newTrial(load)
				var waits histogram
				for call, want := range fates {
					if !trial.next() || trial.passed != (want.granted >= 0) || trial.passed && Seconds(trial.granted) != want.granted {
						t.Fatalf("%s, %+v, call %d: %v at %d, really at %d", text, load, call, trial.passed, trial.granted, want.granted)
					}
					if trial.passed {
						waits.add(int64(want.granted - want.arrived))
					}
				}
				got := offer(t, s, load, time.Second, 1500*time.Millisecond)
				if want := recount(got, fates); !reflect.DeepEqual(got, want) || got.Waits != waits.summary() {
					t.Fatalf("%s, %+v:\n got %+v\nwant %+v", text, load, got, want)
				}
			})
		}
	}
}

func TestPercentilesKeepTheirBound(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		var h histogram
		waits, longest := make([]int64, 1+random.IntN(5000)), int64(math.MaxInt64>>random.IntN(62))
		for i := range waits {
			waits[i] = random.Int64N(longest) >> random.IntN(8) * min(random.Int64N(4), 1)
		}
		if random.IntN(2) == 0 {
			slices.Sort(waits) // as in a line that grows
		}
		for _, wait := range waits {
			h.add(wait)
		}
		slices.Sort(waits)
		for _, percent := range []int{10, 50, 90, 99, 100} {
			got, want := int64(h.percentile(int64(percent))), waits[(len(waits)*percent+99)/100-1]
			if got < want || got-want > waits[len(waits)-1]/65536 || want == 0 && got != 0 || !slices.Contains(waits, got) {
				t.Fatalf("p%d of %d waits up to %d: got %d, want %d", percent, len(waits), longest, got, want)
			}
		}
	}
}

func TestEvenLoadOffersItsRateAndFitsAnEqualLimit(t *testing.T) {
	for _, rate := range []float64{3, 7, 49, 1000} {
		s, _ := newSubject(t, pace.Bucket(pace.PerSecond(rate), 1).String(), 1, false)
		for _, step := range offer(t, s, Load{Rate: pace.PerSecond(rate), Duration: time.Minute}, time.Second, time.Second).Timeline {
			if step.Counts != (Counts{Offered: int64(rate), Granted: int64(rate)}) {
				t.Fatalf("%v/s: %+v", rate, step)
			}
		}
	}
	s, _ := newSubject(t, "unlimited", 1, false)
	if r := offer(t, s, Load{Rate: pace.PerSecond(3e6), Duration: time.Second / 10}, time.Second, time.Second); r.Offered != 300_000 {
		t.Errorf("offered %d", r.Offered)
	}
}

func TestRandomLoadFollowsItsSeedItsRateAndItsGaps(t *testing.T) {
	s, _ := newSubject(t, "unlimited", 1, false)
	load := Load{Rate: pace.PerSecond(10_000), Duration: 9 * time.Second, Busy: 2 * time.Second, Idle: time.Second, Random: true}
	first, again := offer(t, s, load, time.Second, time.Second), offer(t, s, load, time.Second, time.Second)
	load.Seed++
	if !reflect.DeepEqual(first, again) || reflect.DeepEqual(first, offer(t, s, load, time.Second, time.Second)) {
		t.Error("the seed does not decide the arrivals")
	}
	for i, step := range first.Timeline {
		if idle := i%3 == 2; idle && step.Offered != 0 || !idle && (step.Offered < 9500 || step.Offered > 10_500) {
			t.Errorf("%+v", step)
		}
	}
}

func TestMemoryDoesNotGrowWithTheLine(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, text := range []string{"10/s warmup 1min", "1000/s"} {
		s, _ := newSubject(t, text, 1, false)
		trial, before := s.newTrial(Load{Rate: pace.PerSecond(3e5), Duration: time.Second, MaxWait: pace.Forever}), live()
		var waits histogram
		for trial.next() {
			waits.add(trial.granted - trial.arrived)
		}
		if grown := live() - before; grown > 3<<20 || waits.count != 300_000 || trial.err != nil {
			t.Errorf("%s: %d bytes for %d calls; %v", text, grown, waits.count, trial.err)
		}
		runtime.KeepAlive(&waits)
	}
}

func TestEndOfTheClockIsAnError(t *testing.T) {
	s, _ := newSubject(t, "1/36500day smooth", 1, false)
	if _, err := s.Offer(Load{Rate: pace.PerSecond(1), Duration: time.Minute, MaxWait: pace.Forever}, time.Second, time.Second); err == nil || !strings.Contains(err.Error(), "292 years") {
		t.Error(err)
	}
}

func TestSecondsAreRoundedInTextAndExactInJSON(t *testing.T) {
	for s, want := range map[Seconds]string{
		0: "0.000 0", 1: "0.000 0.000000001", 999_500_000: "1.000 0.9995", 100e9: "100.000 100", math.MaxInt64: "9223372036.855 9223372036.854775807",
	} {
		if exact, err := json.Marshal(s); err != nil || s.String()+" "+string(exact) != want {
			t.Errorf("got %v %s (%v), want %s", s, exact, err, want)
		}
	}
}
