//go:build unix

// Package stream times paceio and pace pipe beside juju/ratelimit and pv.
package stream

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

const (
	settling = 300 * time.Millisecond
	span     = 1500 * time.Millisecond
	tenth    = 100 * time.Millisecond
)

var errEnough = errors.New("measured for long enough")

// meter is a destination that notes when bytes come. It fails once it has seen
// enough.
type meter struct {
	enough   time.Duration
	start    time.Time
	arrivals []arrival
	total    int64
}

type arrival struct {
	at     time.Duration // since the first
	before int64         // bytes that came earlier
}

func newMeter(b *testing.B) *meter { return &meter{enough: settling + time.Duration(b.N)*span} }

func (m *meter) Write(p []byte) (int, error) {
	if m.start.IsZero() {
		m.start = time.Now()
	}
	at := time.Since(m.start)
	m.arrivals = append(m.arrivals, arrival{at, m.total})
	if m.total += int64(len(p)); at > m.enough {
		return len(p), errEnough
	}
	return len(p), nil
}

// report gives the rate after settling, the most that came in any 100 ms as a
// share of 100 ms of the set rate, and the CPU used over the whole run.
func (m *meter) report(b *testing.B, perSecond int, cpu time.Duration) {
	var peak int64
	first := 0
	for i, a := range m.arrivals {
		for a.at-m.arrivals[first].at >= tenth {
			first++
		}
		through := m.total
		if i+1 < len(m.arrivals) {
			through = m.arrivals[i+1].before
		}
		peak = max(peak, through-m.arrivals[first].before)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*m.rate()/float64(perSecond), "%rate")
	b.ReportMetric(100*float64(peak)/float64(perSecond)/tenth.Seconds(), "%peak")
	b.ReportMetric(100*cpu.Seconds()/m.arrivals[len(m.arrivals)-1].at.Seconds(), "%core")
}

// rate is the slope of the least-squares line through the arrivals, which unlike
// the difference of two does not depend on where in a burst they fall. The last
// is left out, as it may be the start of a burst.
func (m *meter) rate() float64 {
	var n, sumT, sumY, sumTT, sumTY float64
	for _, a := range m.arrivals[:len(m.arrivals)-1] {
		if a.at >= settling {
			t, y := a.at.Seconds(), float64(a.before)
			n, sumT, sumY, sumTT, sumTY = n+1, sumT+t, sumY+y, sumTT+t*t, sumTY+t*y
		}
	}
	return (n*sumTY - sumT*sumY) / (n*sumTT - sumT*sumT)
}

func rateName(perSecond int) string {
	for _, prefix := range []string{"", "k", "M"} {
		if perSecond < 1000 {
			return fmt.Sprint(perSecond, prefix)
		}
		perSecond /= 1000
	}
	return fmt.Sprint(perSecond, "G")
}
