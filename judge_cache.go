package pace

import (
	"hash/maphash"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/pace/pace/internal/core/spec"
)

const (
	// maxJudges bounds the cache to about 50 MB. Past it the cache starts afresh,
	// which costs each limit a compilation and each key one slower call.
	maxJudges = 1 << 16
	// firstJudges is enough for the plans of most services.
	firstJudges = 16
)

// judgeCache remembers the judge of each limit that Under has seen. It is an
// open-addressed array, read without a lock: a map would hash and copy all of a
// Limit, which takes longer than the call that it is for.
type judgeCache struct {
	judges atomic.Pointer[[]atomic.Pointer[cachedJudge]] // at most half full

	mu    sync.Mutex
	count int
}

type cachedJudge struct {
	judge
	hash  uint64
	parts []spec.Part
}

// under returns the judge of limit. It panics if that is invalid.
func (k *keyspace) under(limit *Limit) *judge {
	hash := limit.hash()
	if j := k.judges.find(limit, hash); j != nil {
		return j
	}
	rule, err := limit.compile(k.wall)
	if err != nil {
		panic(err)
	}
	k.judges.mu.Lock()
	defer k.judges.mu.Unlock()
	if j := k.judges.find(limit, hash); j != nil {
		return j
	}
	cached := &cachedJudge{judge{k, k.table.NewLimit(rule)}, hash, rule.Specs()}
	k.judges.add(cached)
	return &cached.judge
}

func (c *judgeCache) find(limit *Limit, hash uint64) *judge {
	judges := c.judges.Load()
	if judges == nil {
		return nil
	}
	for at := hash; ; at++ {
		cached := (*judges)[at&uint64(len(*judges)-1)].Load()
		if cached == nil {
			return nil
		}
		if cached.hash == hash && limit.is(cached.parts) {
			return &cached.judge
		}
	}
}

func (c *judgeCache) add(cached *cachedJudge) {
	if c.count%maxJudges == 0 {
		fresh := make([]atomic.Pointer[cachedJudge], 2*firstJudges)
		c.judges.Store(&fresh)
		c.count = 0
	}
	if old := *c.judges.Load(); 2*c.count == len(old) {
		larger := make([]atomic.Pointer[cachedJudge], 2*len(old))
		for i := range old {
			if cached := old[i].Load(); cached != nil {
				cached.addTo(larger)
			}
		}
		c.judges.Store(&larger)
	}
	cached.addTo(*c.judges.Load())
	c.count++
}

func (j *cachedJudge) addTo(judges []atomic.Pointer[cachedJudge]) {
	for at := j.hash; !judges[at&uint64(len(judges)-1)].CompareAndSwap(nil, j); {
		at++
	}
}

var zoneSeed = maphash.MakeSeed()

// hash leaves out the fields in which only a few limits can differ.
func (l *Limit) hash() uint64 {
	p := &l.part
	hash := mix(math.Float64bits(p.Rate.Permits)+uint64(p.Rate.Period), uint64(p.Burst)<<8+uint64(p.Kind)<<4+uint64(p.Unit))
	if p.Kind == spec.WarmUp {
		hash = mix(hash+uint64(p.WarmUp), math.Float64bits(p.ColdFactor+p.StartRate.Permits))
	}
	if p.Zone != (spec.Zone{}) {
		hash ^= maphash.Comparable(zoneSeed, p.Zone)
	}
	if l.rest != nil {
		rest := l.rest.(Limit)
		hash = mix(hash, rest.hash())
	}
	return hash
}

// mix folds the two halves of a product, so that every bit of a and b moves the low ones.
func mix(a, b uint64) uint64 {
	const golden, rootTwo = 0x9e3779b97f4a7c15, 0x6a09e667f3bcc909 // any dense bits would do
	high, low := bits.Mul64(a^golden, b^rootTwo)
	return high ^ low
}

// is reports whether l is valid and has the parts of a valid limit.
func (l *Limit) is(parts []spec.Part) bool {
	if l.misuse != "" || l.part != parts[0] {
		return false
	}
	if l.rest == nil || len(parts) == 1 {
		return l.rest == nil && len(parts) == 1
	}
	rest := l.rest.(Limit)
	return rest.is(parts[1:])
}
