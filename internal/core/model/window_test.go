package model

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestLogIsBoundedWhateverTheQuota(t *testing.T) {
	w, random := window{permits: 1 << 40, period: int64(time.Second)}, rand.New(rand.NewPCG(1, 2))
	var l log
	for i, now := 0, int64(0); i < 1_000_000; i++ {
		now += random.Int64N(100 << (i / 5000 % 16)) // from floods to trickles
		w.charge(&l, 1, now)
		if len(l.live()) > ExactEntries+Cells+1 || cap(l.entries) > 4*ExactEntries {
			t.Fatalf("%d entries in room for %d", len(l.live()), cap(l.entries))
		}
	}
}

func TestFullLogReusesItsMemory(t *testing.T) {
	w, now := window{permits: 1 << 40, period: 1000}, int64(0)
	var l log
	if allocations := testing.AllocsPerRun(20, func() {
		for range 10 * w.period {
			now++
			w.charge(&l, 1, now)
		}
	}); allocations != 0 {
		t.Fatalf("%v allocations in ten periods", allocations)
	}
}

// Merged entries may hold a grant for a cell too long, but never too briefly,
// whichever grants are refunded.
func TestMergedLogErrsOnlyOnTheSafeSide(t *testing.T) {
	w, random := window{permits: 1 << 40, period: 1_000_000}, rand.New(rand.NewPCG(1, 2))
	var l log
	var grants []entry
	since := func(start int64) (sum int64) {
		for i := len(grants) - 1; i >= 0 && grants[i].time > start; i-- {
			sum += grants[i].permits
		}
		return sum
	}
	for now := int64(0); now < 5*w.period; now += random.Int64N(1000) {
		grants = append(grants, entry{now, 1 + random.Int64N(9)})
		w.charge(&l, grants[len(grants)-1].permits, now)
		if g := &grants[len(grants)-1-random.IntN(min(len(grants), 3000))]; g.permits > 0 && random.IntN(3) == 0 {
			n := 1 + random.Int64N(g.permits)
			w.refund(&l, n, g.time, now)
			g.permits -= n
		}
		room, _ := w.remaining(&l, now)
		if used, least, most := w.permits-room, since(now-w.period), since(now-w.period-w.period/Cells); used < least || used > most {
			t.Fatalf("at %d the log counts %d, not from %d to %d", now, used, least, most)
		}
	}
}
