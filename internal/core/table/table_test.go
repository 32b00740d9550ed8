package table

import (
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/spec"
)

const hour = int64(time.Hour)

// rig is a table on a clock that moves only when it is told to.
type rig struct {
	*Table
	t       *testing.T
	clock   atomic.Int64
	onClock func() // runs once, after the next reading
}

func newRig(t *testing.T, limit string, maxKeys int) *rig {
	return newRigWithPlaces(t, limit, maxKeys, 0)
}

func newRigWithPlaces(t *testing.T, limit string, maxKeys, places int) *rig {
	r := &rig{t: t}
	r.Table = New(compile(t, limit), maxKeys, places, func() int64 {
		now := r.clock.Load()
		if stall := r.onClock; stall != nil {
			r.onClock = nil
			stall()
		}
		return now
	})
	return r
}

func compile(t *testing.T, limit string) *model.Rule {
	t.Helper()
	parts, err := spec.Parse(limit)
	if err != nil {
		t.Fatal(err)
	}
	return model.Compile(parts, nil)
}

// key returns the i'th of the same scattered keys in every run.
func key(i int) uint64 { return Key(rand.New(rand.NewPCG(uint64(i), 0)).Uint64()) }

// tryFound decides a call without the shard's lock, if that can be done.
func (r *rig) tryFound(found Found, n int64) (ok, decided bool) {
	if word := found.Word(); word != nil {
		for {
			seen, now := word.Load(), r.clock.Load()
			if seen >= model.Reserved || !found.Frame.Covers(now) || !found.Frame.Counts(n) {
				return false, false
			}
			left, ok := found.Frame.Try(seen, n, now)
			if !ok {
				return false, found.Refused()
			}
			if word.CompareAndSwap(seen, left) {
				found.Granted(left, n, now)
				return true, true
			}
		}
	}
	var locked Locked
	if decided = found.Lock(&locked); decided {
		ok = found.Try(&locked, n, r.clock.Load())
		found.Unlock(&locked)
	}
	return ok, decided
}

func (r *rig) with(key uint64, limit *Limit, act func(line *queue.Line, now int64)) {
	line, now := r.Open(key, limit)
	act(line, now)
	r.Close(key, now)
}

func (r *rig) tryUnder(limit *Limit, key uint64, n int64) bool {
	ok, decided := r.tryFound(r.Find(key, limit), n)
	if !decided {
		r.with(key, limit, func(line *queue.Line, now int64) { ok = line.Try(n, now) })
	}
	return ok
}

func (r *rig) try(key uint64, n int64) bool { return r.tryUnder(r.Own(), key, n) }

func (r *rig) remaining(key uint64, limit *Limit) (permits int64) {
	r.with(key, limit, func(line *queue.Line, now int64) { permits = line.Room(now).Remaining })
	return permits
}

func (r *rig) pause(key uint64, d int64) {
	r.with(key, r.Own(), func(line *queue.Line, now int64) { line.Pause(now+d, now) })
}

// stored returns the form that a key has, and its marks.
func (r *rig) stored(key uint64) (form string, marked uint64) {
	segment := r.segments[r.shardOf(key)].Load()
	at, marked := segment.find(key)
	switch word := segment.slots[at].word.Load(); {
	case marked == 0:
		return "absent", 0
	case word == parked:
		return "entry", marked
	case word >= recorded:
		return "record", marked
	}
	return "word", marked
}

func (r *rig) hasForm(what string, key uint64, want string) {
	r.t.Helper()
	form, _ := r.stored(key)
	equal(r.t, what, form, want)
}

func (r *rig) rebuildAll() {
	for i := range r.shards {
		s := &r.shards[i]
		s.mu.Lock()
		r.rebuild(s, nil)
		s.mu.Unlock()
	}
}

// audit checks every count against what the slots hold.
func (r *rig) audit() {
	r.t.Helper()
	total := 0
	for i := range r.shards {
		s := &r.shards[i]
		segment, keys, used, entries := s.segment.Load(), 0, 0, 0
		for at := range segment.slots {
			marked, word := segment.slots[at].key.Load(), segment.slots[at].word.Load()
			hasRecord := segment.records != nil && segment.records[at].Load() != nil
			equal(r.t, "a record where the word says so", hasRecord, word >= recorded)
			if marked != 0 {
				used++
			}
			if marked <= gone {
				continue
			}
			keys++
			if word == parked {
				entries++
			}
		}
		equal(r.t, "keys of a shard", int(s.keys), keys)
		equal(r.t, "slots in use", int(s.used), used)
		equal(r.t, "entries", len(s.entries), entries)
		if s.evictor != nil {
			for _, young := range s.evictor.young {
				_, marked := segment.find(young.key)
				equal(r.t, "a young key is stored", marked != 0, true)
			}
		}
		total += keys
	}
	equal(r.t, "keys", r.Len(), total)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// wordAndRecord runs a test under a limit of ten an hour whose keys are words, and
// under one whose keys are records.
func wordAndRecord(t *testing.T, maxKeys int, test func(t *testing.T, r *rig, form string)) {
	for form, limit := range map[string]string{"word": "10/h burst 10", "record": "10/h"} {
		t.Run(form, func(t *testing.T) {
			r := newRig(t, limit, maxKeys)
			test(t, r, form)
			r.audit()
		})
	}
}

func TestKeyIsKeptInTheSmallestForm(t *testing.T) {
	wordAndRecord(t, 100, func(_ *testing.T, r *rig, form string) {
		r.try(key(0), 0)
		r.hasForm("after a call for nothing", key(0), "absent")
		r.try(key(0), 1)
		r.hasForm("after one call", key(0), "word")
		r.try(key(0), 9)
		r.hasForm("after two", key(0), form)
		r.pause(key(0), 100)
		r.hasForm("in a pause", key(0), "entry")
		r.clock.Add(100)
		r.try(key(0), 1)
		r.hasForm("after it", key(0), form)
		r.with(key(0), r.Own(), (*queue.Line).Reset)
		r.try(key(0), 2)
		r.hasForm("after a Reset", key(0), form)
		equal(r.t, "its era is the limit's", r.Find(key(0), r.Own()).Era == r.own.newest.Load().Era, false)
	})
}

func TestNoLimitStoresNoKey(t *testing.T) {
	r := newRig(t, "unlimited", 100)
	r.try(key(0), 1)
	r.hasForm("after a call", key(0), "absent")
}

func TestPlacesAreCountedInEveryForm(t *testing.T) {
	for _, limit := range []string{"100/h burst 100", "100/h", "unlimited"} {
		r := newRigWithPlaces(t, limit, 1, 40)
		r.with(key(0), r.Own(), func(line *queue.Line, now int64) { line.Try(1, now); line.Occupy() })
		for places := 1; places < 40; places++ { // a log grows meanwhile
			r.hasForm("with places in use", key(0), "record")
			found, locked := r.Find(key(0), r.Own()), new(Locked)
			equal(t, "granted", found.Lock(locked) && found.Try(locked, 1, r.clock.Add(1)), true)
			r.Occupy(key(0), locked)
			found.Unlock(locked)
		}
		r.pause(key(0), 1)
		equal(t, "an entry's place is freed without the lock", r.Release(key(0), r.Own()), false)
		r.clock.Add(48 * hour)
		r.rebuildAll()
		r.try(key(1), 2)
		equal(t, "places", r.InFlight(), 40)
		equal(t, "a call passes", r.try(key(0), 1), false)
		for range 41 {
			r.Release(key(0), r.Own())
		}
		equal(t, "places", r.InFlight(), 0)
		equal(t, "a call passes", r.try(key(0), 1), true)
		r.audit()
	}
}

func TestKeyThatHasMovedIsSmallAgainOnceItsOldLimitIsForgotten(t *testing.T) {
	wordAndRecord(t, 100, func(t *testing.T, r *rig, _ string) {
		daily := r.NewLimit(compile(t, "100/day burst 100"))
		r.try(key(0), 5)
		r.tryUnder(daily, key(0), 50)
		r.hasForm("after the move", key(0), "entry")
		r.clock.Add(3 * hour)
		r.tryUnder(daily, key(0), 1)
		r.hasForm("later", key(0), "word")
		equal(t, "found under its new limit", r.Find(key(0), daily).packing != nil, true)
		equal(t, "found under its old limit", r.Find(key(0), r.Own()).packing != nil, false)
	})
}

func TestShardServesMoreLimitsThanItHasTags(t *testing.T) {
	for _, kind := range []string{"/h", "/h burst 2000"} {
		r, limits := newRig(t, "1/h", 1000), make([]*Limit, 3*maxPackings)
		want := make([]int64, len(limits))
		for i := range limits {
			limits[i] = r.NewLimit(compile(t, strconv.Itoa(10+i)+kind))
			want[i] = r.remaining(key(i), limits[i]) - 3
			for range 3 {
				r.tryUnder(limits[i], key(i), 1)
			}
		}
		r.rebuildAll()
		for i, limit := range limits {
			equal(t, "remaining", r.remaining(key(i), limit), want[i])
		}
		r.audit()
	}
}

func TestRefusalIsRememberedUntilTheKeyIsIdle(t *testing.T) {
	wordAndRecord(t, 100, func(t *testing.T, r *rig, _ string) {
		for i, try := range []func(key uint64, n int64) bool{
			r.try,
			func(key uint64, n int64) (ok bool) {
				r.with(key, r.Own(), func(line *queue.Line, now int64) { ok = line.Try(n, now) })
				return ok
			},
		} {
			marked := func(what string, want bool) {
				t.Helper()
				_, marked := r.stored(key(i))
				equal(t, what, marked&refusedMark != 0, want)
			}
			try(key(i), 9)
			marked("after a grant", false)
			try(key(i), 2)
			marked("after a refusal", true)
			r.rebuildAll()
			r.remaining(key(i), r.Own())
			equal(t, "the last permit", try(key(i), 1), true)
			marked("after a rebuild, a look and a grant", true)
			r.clock.Add(hour)
			try(key(i), 1)
			marked("after a rest", false)
		}
	})
}

// Whatever the calls, a key answers as a line of its own would, or as a new one if
// it has been evicted.
func TestRandomCallsKeepTheTableWhole(t *testing.T) {
	for _, maxKeys := range []int{40, 300} {
		random, r := rand.New(rand.NewPCG(7, 7)), newRig(t, "6/min burst 6", maxKeys)
		limits := []*Limit{r.Own(), r.NewLimit(compile(t, "4/min")), r.NewLimit(compile(t, "3/min smooth, 9/h")),
			r.NewLimit(compile(t, "999999937/s smooth"))} // whose frames last only seconds
		twins := map[uint64]*queue.Line{}
		for step := range 30_000 {
			now := r.clock.Add(random.Int64N(int64(time.Second / 4)))
			i := random.IntN(200)
			key, packing, n := key(i), limits[(i+random.IntN(21)/20)%len(limits)].newest.Load(), 1+random.Int64N(2)
			twin := twins[key]
			if form, _ := r.stored(key); form == "absent" || !twin.InUse(now) && twin.Forgiven(now) == 0 {
				twin = new(queue.Line)
				twin.Begin(packing.Rule, model.Rested, now)
				twin.Era, twins[key] = packing.Era, twin
			}
			twin.Advance(now)
			twin.MoveTo(packing.Rule, packing.Era, now)
			if random.IntN(50) == 0 {
				twin.Pause(now+hour/360, now)
				r.with(key, packing.limit, func(line *queue.Line, now int64) { line.Pause(now+hour/360, now) })
			} else {
				equal(t, "step "+strconv.Itoa(step), r.tryUnder(packing.limit, key, n), twin.Try(n, now))
			}
			if r.Tend(now); step%100 == 0 {
				r.audit()
			}
		}
		equal(t, "evictions", r.Evictions() > 0, maxKeys < 200)
	}
}

func TestKeyIsAWordAgainAfterTimeHasOutrunItsFrame(t *testing.T) {
	r := newRig(t, "999999937/s smooth", 100)
	for range 3 {
		r.try(key(0), 1)
		r.hasForm("key", key(0), "word")
		r.clock.Add(hour)
	}
}

func TestSweepTellsOldOnlyCallsFromNew(t *testing.T) {
	r := newRig(t, "10/h", 1000)
	for i := range 120 {
		r.try(key(i), 1)
		r.clock.Add(hour / 60)
	}
	r.Tend(r.clock.Add(2 * grace))
	equal(t, "keys", r.Len(), 59)
}
