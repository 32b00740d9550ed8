package table

import "time"

const (
	// grace is how long a key stays once idle, so that one in steady light use
	// is not dropped and added again all the time.
	grace = int64(time.Second)
	// restPerKey spaces the sweeps of a large table, to about 1% of a core.
	restPerKey = int64(4 * time.Microsecond)
	// slotsPerSweep bounds the work that one call does for the others.
	slotsPerSweep = 2048
)

// Tend drops some idle keys if it is time to. Every call on a key ends with it.
func (t *Table) Tend(now int64) {
	if now >= t.sweepAt.Load() {
		t.sweep(now)
	}
}

// sweep takes the next step of a round through all shards.
func (t *Table) sweep(now int64) {
	if !t.sweeping.TryLock() {
		return
	}
	defer t.sweeping.Unlock()
	for slots := 0; slots < slotsPerSweep && now >= t.sweepAt.Load(); {
		slots += t.sweepShard(&t.shards[t.nextSwept], now)
		if t.nextSwept++; t.nextSwept == len(t.shards) {
			t.nextSwept = 0
			t.sweepAt.Store(now + grace + t.keys.Load()*restPerKey)
		}
	}
}

// sweepShard rebuilds s if an eighth of its keys are idle. It returns the slots seen.
func (t *Table) sweepShard(s *shard, now int64) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetVictims() // time has changed their ranks
	scale, idle := s.newScale(now-grace, now), int32(0)
	defer scale.close()
	scale.segment.prefetch()
	for at := range scale.segment.keys {
		c := scale.segment.look(at)
		if scale.idle(at, c) {
			idle++
		}
		if c.unlock(); idle*8 >= s.keys {
			t.rebuild(s, nil)
			break
		}
	}
	return len(scale.segment.slots)
}
