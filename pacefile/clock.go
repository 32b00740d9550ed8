package pacefile

import (
	"sync"
	"time"
)

// longestGap keeps a wildly wrong wall clock from using up the model's range.
const longestGap = 10 * 365 * 24 * time.Hour

// A reading is one moment on two clocks, in nanoseconds. Uptime cannot be set
// and counts through sleep, but compares only within one Boot.
type reading struct {
	Boot         string // empty if the system does not say
	Uptime, Wall int64
}

var thisBoot = sync.OnceValue(bootID)

func readClock() reading {
	r := reading{Wall: time.Now().UnixNano()}
	if uptime, err := uptime(); err == nil {
		r.Boot, r.Uptime = thisBoot(), uptime
	}
	return r
}

// since returns the time that has passed, which is never negative. The wall
// clock is trusted only for the one gap that spans a reboot.
func (r reading) since(earlier reading) int64 {
	if r.Boot != "" && r.Boot == earlier.Boot && r.Uptime >= earlier.Uptime {
		return r.Uptime - earlier.Uptime
	}
	return int64(min(max(time.Unix(0, r.Wall).Sub(time.Unix(0, earlier.Wall)), 0), longestGap))
}
