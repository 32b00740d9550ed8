package table

import (
	"strconv"
	"testing"
)

func TestKeysGoInTheirOrder(t *testing.T) {
	wordAndRecord(t, 8, func(t *testing.T, r *rig, _ string) {
		const idle, light, grown, heavy, refusedLight, refusedHeavy, paused, pausedToo = 0, 1, 2, 3, 4, 5, 6, 7
		r.try(key(idle), 10)
		r.try(key(idle), 1)
		r.clock.Add(hour)
		r.pause(key(paused), hour)
		r.pause(key(pausedToo), hour)
		for i, n := range map[int]int64{light: 3, grown: 2, heavy: 9, refusedLight: 4, refusedHeavy: 8} {
			r.try(key(i), n)
		}
		r.try(key(refusedLight), 7)
		r.try(key(refusedHeavy), 7)

		for i := range paused {
			if i == light {
				r.try(key(grown), 3) // after it has been ranked
			}
			r.pause(key(100+i), hour)
			r.hasForm("key "+strconv.Itoa(i), key(i), "absent")
			equal(t, "keys", r.Len(), 8)
			equal(t, "evictions", r.Evictions(), int64(i))
		}
		r.try(key(200), 1)
		equal(t, "keys, when none can go", r.Len(), 9)
	})
}

func TestEveryNewcomerOutlastsASixteenthOfTheBound(t *testing.T) {
	const maxKeys, youth = 4096, 4096 / youthShare
	wordAndRecord(t, maxKeys, func(t *testing.T, r *rig, _ string) {
		const busy = maxKeys - youth/2 // so that the first newcomers find room
		for i := range busy {
			r.try(key(i), 10)
			r.try(key(i), 1)
		}
		for i := busy; i < 5*maxKeys; i++ {
			r.try(key(i), 1)
			if form, _ := r.stored(key(i - youth)); form == "absent" && i-youth >= busy {
				t.Fatalf("newcomer %d went early", i-youth-busy)
			}
		}
		equal(t, "keys", r.Len(), maxKeys)
		freed := 0
		for i := range busy {
			if form, _ := r.stored(key(i)); form == "absent" {
				freed++
			}
		}
		if freed > 2*youth {
			t.Fatalf("%d refused keys made room for %d young ones", freed, youth)
		}
	})
}

func TestTableReturnsToItsBound(t *testing.T) {
	wordAndRecord(t, 100, func(t *testing.T, r *rig, _ string) {
		for i := range 150 {
			r.try(key(i), 5)
			r.pause(key(i), 100)
		}
		equal(t, "keys, all paused", r.Len(), 150)
		r.clock.Add(100)
		for i := range 60 {
			r.try(key(1000+i), 1)
		}
		equal(t, "keys", r.Len(), 100)
	})
}

func TestSweepRanksKeysAfresh(t *testing.T) {
	r := newRig(t, "10/h burst 10", 15)
	for i := range 16 {
		r.try(key(i), 10)
	}
	r.clock.Add(hour * 3 / 4)
	r.Tend(r.clock.Load())
	r.try(key(100), 5) // lighter than the others were, and heavier than they are
	r.try(key(101), 5)
	r.hasForm("the heaviest key", key(100), "word")
}

func TestKeyThatCameWhileThereWasRoomCanBeEvicted(t *testing.T) {
	r := newRig(t, "10/h burst 10", 15)
	for i := range 16 {
		r.try(key(i), int64(1+i%2*9))
	}
	r.clock.Add(hour / 5)
	r.rebuildAll() // drops the light half
	r.try(key(100), 1)
	for i := 0; r.Evictions() < 2; i++ {
		r.try(key(200+i), 10)
	}
	r.hasForm("the lightest key", key(100), "absent")
}

func TestEvictingEqualKeysLeavesProbesShort(t *testing.T) {
	r := newRig(t, "10/h burst 10", 1000)
	for i := range 20_000 {
		r.try(key(i), 1)
	}
	r.rebuildAll()
	segment, run := r.segments[0].Load(), 0
	for at := range segment.slots {
		if run++; segment.slots[at].key.Load() == 0 {
			run = 0
		}
		if run > 100 {
			t.Fatalf("a run of %d slots in use", run)
		}
	}
}
