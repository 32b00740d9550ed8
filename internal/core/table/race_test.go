package table

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pace/pace/internal/core/queue"
)

// Open stalls after it has read the clock. A grant made meanwhile would be in its
// future, and look like debt.
func TestOpenSeesNoGrantLaterThanItsTime(t *testing.T) {
	wordAndRecord(t, 100, func(t *testing.T, r *rig, _ string) {
		r.try(key(0), 2)
		r.onClock = func() {
			r.clock.Add(2 * hour)
			r.tryFound(r.Find(key(0), r.Own()), 1)
		}
		equal(t, "remaining", r.remaining(key(0), r.Own()), 8)
	})
}

func TestSetRuleSeesNoGrantLaterThanItsTime(t *testing.T) {
	r := newRig(t, "10/h burst 10", 100)
	r.try(key(0), 2)
	r.onClock = func() { // SetRule's own reading
		r.onClock = func() {
			r.clock.Add(2 * hour)
			_, decided := r.tryFound(r.Find(key(0), r.Own()), 1)
			equal(t, "a call passed the rebuild", decided, false)
		}
	}
	r.SetRule(compile(t, "20/h burst 10"))
	equal(t, "remaining", r.remaining(key(0), r.Own()), 10)
}

func TestCallThatStalledAfterFindChargesNothingStale(t *testing.T) {
	for name, meanwhile := range map[string]func(r *rig){
		"rebuilt":      (*rig).rebuildAll,
		"paused":       func(r *rig) { r.pause(key(0), hour) },
		"a new rule":   func(r *rig) { r.SetRule(compile(r.t, "20/h burst 20, 20/h")) },
		"evicted":      func(r *rig) { r.try(key(1), 2) },
		"moved":        func(r *rig) { r.tryUnder(r.NewLimit(compile(r.t, "20/h burst 20")), key(0), 1) },
		"moved, idle":  func(r *rig) { r.clock.Add(hour); r.tryUnder(r.NewLimit(compile(r.t, "20/h")), key(0), 2) },
		"moved, words": func(r *rig) { r.clock.Add(hour); r.tryUnder(r.NewLimit(compile(r.t, "1/h burst 9")), key(0), 2) },
	} {
		t.Run(name, func(t *testing.T) {
			wordAndRecord(t, 1, func(t *testing.T, r *rig, _ string) {
				r.try(key(0), 2)
				found := r.Find(key(0), r.Own())
				meanwhile(r)
				_, decided := r.tryFound(found, 1)
				equal(t, "decided", decided, false)
			})
		})
	}
}

func TestRefusalThatMissedARebuildGoesToTheLock(t *testing.T) {
	r := newRig(t, "1/h burst 1", 100)
	r.try(key(0), 1)
	found := r.Find(key(0), r.Own())
	r.rebuildAll()
	equal(t, "the mark is sure to last", found.Refused(), false)
}

// The call under way outgrows its record, too.
func TestOpenWaitsForTheCallOnARecord(t *testing.T) {
	r := newRig(t, "100/h", 100)
	r.try(key(0), 2)
	found := r.Find(key(0), r.Own())
	var locked Locked
	found.Lock(&locked)
	seen := make(chan int64)
	go func() { seen <- r.remaining(key(0), r.Own()) }()
	time.Sleep(20 * time.Millisecond) // for an Open that does not wait to show it
	for range 50 {
		found.Try(&locked, 1, r.clock.Add(1))
	}
	equal(t, "the state is still in its record", locked.contents.has(locked.State), false)
	found.Unlock(&locked)
	equal(t, "remaining", <-seen, 48)
}

func TestCallThatWaitedForAnOutgrownRecordLeavesIt(t *testing.T) {
	r := newRig(t, "100/h", 100)
	r.try(key(0), 2)
	found := r.Find(key(0), r.Own())
	var locked Locked
	found.Lock(&locked)
	var second sync.WaitGroup
	second.Go(func() { r.try(key(0), 1) })
	time.Sleep(20 * time.Millisecond) // for it to wait on the record
	for range 50 {
		found.Try(&locked, 1, r.clock.Add(1))
	}
	found.Unlock(&locked)
	second.Wait()
	equal(t, "remaining", r.remaining(key(0), r.Own()), 47)
}

// Too little time passes to earn a permit, so each hot key has exactly its burst to
// give, by whichever path and under whichever of two limits.
func TestNoDebitIsLostOrDoubled(t *testing.T) {
	const hotKeys, burst, workers = 8, 600, 6
	for _, texts := range [][2]string{{"1/h burst 600", "2/h burst 600"}, {"600/h", "600/2h"}} {
		r := newRig(t, texts[0], 256)
		other := r.NewLimit(compile(t, texts[1]))
		var granted [hotKeys]atomic.Int64
		for i := range granted {
			r.try(key(i), 100)
			granted[i].Store(100)
		}
		var all sync.WaitGroup
		for worker := range workers {
			all.Go(func() {
				for step := range hotKeys * burst / workers * 2 {
					i, limit, ok := step%hotKeys, r.Own(), false
					if i == 0 && worker%2 == 0 {
						limit = other
					}
					if r.clock.Add(1); step%7 == 0 {
						r.with(key(i), limit, func(line *queue.Line, now int64) { ok = line.Try(1, now) })
					} else {
						ok = r.tryUnder(limit, key(i), 1)
					}
					if ok {
						granted[i].Add(1)
					}
					r.try(key(hotKeys+step*workers+worker), 1+int64(step%2))
					if worker == 0 && step%200 == 0 {
						r.SetRule(compile(t, texts[step/200%2]))
					}
				}
			})
		}
		all.Wait()
		for i := range granted {
			equal(t, texts[0]+": grants", granted[i].Load(), burst)
		}
		equal(t, "keys", r.Len(), 256)
		r.audit()
	}
}

func TestFindOnAnOldCopyOfTheSegmentMissesANewLimit(t *testing.T) {
	r := newRig(t, "10/h", 100)
	r.try(key(0), 1)
	old, other := r.segments[0].Load(), r.NewLimit(compile(t, "5/h burst 5"))
	r.tryUnder(other, key(1), 1)
	r.segments[0].Store(old)
	equal(t, "found", r.Find(key(1), other).packing != nil, false)
}

func TestShardKeepsTheOldRuleUntilSetRuleComes(t *testing.T) {
	r, inSecondShard := newRig(t, "10/h burst 10", 2048), key(0)|1
	r.try(inSecondShard, 4)
	old, rule := r.Own().Rule(), compile(t, "10/day burst 20")
	var changing sync.WaitGroup
	r.shards[0].mu.Lock()
	changing.Go(func() { r.SetRule(rule) })
	for r.Own().Rule() == old {
		time.Sleep(time.Millisecond)
	}
	meanwhile := r.remaining(inSecondShard, r.Own())
	r.shards[0].mu.Unlock()
	changing.Wait()
	equal(t, "remaining, meanwhile", meanwhile, 6)
	equal(t, "remaining", r.remaining(inSecondShard, r.Own()), 6)
}
