package storetest

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const (
	// recently is the age of most fixtures. Each wait below has it taken off.
	recently = 10 * time.Minute
)

func TestStateInFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	runTogether(t, group{sharedStores, released}, group{[]*store{aNode, aCluster}, releasedKeys}, group{[]*store{aFile}, releasedFiles})
}

// Each name gives the calls that were made.
var released = []behaviour{
	{"Bucket: took 60", func(s *scene) {
		const limit = "1/h burst 100"
		s.waitsAbout(s.opened("bucket", limit, recently), 41, time.Hour-recently)
		s.has(s.opened("bucket", limit, recently), 40)
		s.has(s.opened("bucket", limit, 5*time.Hour+recently), 45)
		s.has(s.opened("bucket", "2/day burst 200", recently), 40)
	}},
	{"Bucket: took 60 and settled at 104", func(s *scene) {
		s.waitsAbout(s.opened("bucket-debt", "1/h burst 100", recently), 1, 5*time.Hour-recently)
	}},
	{"Bucket at a fractional rate: took 7", func(s *scene) {
		s.waitsAbout(s.opened("bucket-fraction", "0.3/h burst 7", recently), 3, 10*time.Hour-recently)
	}},
	{"Smooth: took 10", func(s *scene) {
		s.waitsAbout(s.opened("smooth-debt", "2/h smooth burst 0", recently), 1, 5*time.Hour-recently)
	}},
	{"WarmUp: took 45", func(s *scene) {
		for name, limit := range map[string]string{"warmup-debt": "1/h warmup 60h burst 0", "warmup-default": "1/h warmup 60h"} {
			s.waitsAbout(s.opened(name, limit, recently), 1, 75*time.Hour-recently)
			// The price of a permit shows the warmth: all of it, and what 30 idle hours leave.
			for idle, price := range map[time.Duration]time.Duration{recently: time.Hour, 30 * time.Hour: time.Hour + 58*time.Minute} {
				l := s.opened(name, limit, 75*time.Hour+idle)
				s.take(l, 1)
				s.waitsAbout(l, 1, price)
			}
		}
	}},
	{"WarmUp with a cold factor: took 10", func(s *scene) {
		s.waitsAbout(s.opened("warmup-cold5", "1/h warmup 60h cold 5 burst 0", recently), 1, 40*time.Hour-recently)
	}},
	{"Window: took 3 and 4", func(s *scene) {
		s.waitsAbout(s.opened("window", "10/day", recently), 4, day-recently)
		s.has(s.opened("window", "10/day", day-recently), 3)
		s.has(s.opened("window", "10/day", day+recently), 10)
		s.has(s.opened("window", "30/day", recently), 23)
	}},
	{"Window: took 1", func(s *scene) { s.has(s.opened("window-one", "10/day", recently), 9) }},
	{"Window: took 8 and 2, and settled the first at 3", func(s *scene) { s.has(s.opened("window-refund", "10/day", recently), 5) }},
	{"Window: took 8 and settled at 14", func(s *scene) {
		s.waitsAbout(s.opened("window-overrun", "10/day", recently), 1, day-recently)
	}},
	{"Window: took 1800 in 900 calls", func(s *scene) {
		s.waitsAbout(s.opened("window-long", "2000/day", recently), 201, day-recently)
		s.has(s.opened("window-long", "2000/day", recently), 200)
		s.has(s.opened("window-long", "2000/day", day+recently), 2000)
	}},
	{"Window: took 2G twice", func(s *scene) {
		if math.MaxInt < 5e9 {
			s.Skip("the limit does not fit an int")
		}
		s.has(s.opened("window-large", "5G/day", recently), 1e9)
	}},
	{"PerCall: took 100 and 200", func(s *scene) { s.has(s.opened("percall", "5 calls/day", recently), 3) }},
	{"All: took 30 and 40", func(s *scene) {
		l := s.opened("all", "5 calls/day, 1/h burst 100, 200/2day", recently)
		for i, usage := range s.usage(l) {
			equal(s, usage.Limit.String(), usage.Remaining, []int{3, 30, 130}[i])
		}
		s.has(l, 3)
	}},
}

var releasedKeys = []behaviour{
	{"Smooth: took 8", func(s *scene) { s.has(s.opened("smooth-stored", "1/h smooth burst 20", recently), 13) }},
	{"took 4, and paused for 3 hours", func(s *scene) {
		s.waitsAbout(s.opened("paused", "10/day", recently), 1, 3*time.Hour-recently)
		s.has(s.opened("paused", "10/day", 4*time.Hour), 6)
	}},
	{"only paused for 3 hours", func(s *scene) {
		s.waitsAbout(s.opened("paused-unused", "1/h burst 10", recently), 1, 3*time.Hour-recently)
		s.waitsAbout(s.opened("paused-unused", "5/min", recently), 1, 3*time.Hour-recently)
	}},
	{"took 5, and waiters were promised 2 and 1", func(s *scene) {
		// Those waiters go when their times come, whatever the key says then.
		s.has(s.opened("waiters", "1/h burst 5", 4*time.Hour+recently), 1)
		s.waitsAbout(s.opened("waiters", "1/h burst 5", recently), 1, 4*time.Hour-recently)
	}},
	{"took 4 under a Window, and 2 under a Bucket", func(s *scene) {
		s.remains(s.opened("editions", "10/day", recently), 4)
		s.has(s.another("1/h burst 50"), 48)
		s.remains(s.opened("editions", "1/h burst 50", recently), 48)
		s.has(s.another("10/day"), 4)
	}},
}

var releasedFiles = []behaviour{
	{"took 5, and waiters asked for 2 and 1", func(s *scene) {
		l := s.opened("waiters", "1/h burst 5", recently)
		s.waitsAbout(l, 1, time.Hour-recently)
		equal(s, "Waiters", s.status(l).Waiters, 0)
	}},
	{"took 4 under two parts, and 2 under the Bucket alone", func(s *scene) {
		s.remains(s.opened("dropped", "1/h burst 50", recently), 44)
		s.has(s.another("10/day, 1/h burst 50"), 6)
		s.has(s.opened("dropped", "10/day", recently), 6)
	}},
}

// has checks what remains, and that it survives being written in today's format.
func (s *scene) has(l Limiter, remaining int) {
	s.Helper()
	s.remains(l, remaining)
	s.take(l, 1)
	s.remains(s.another(l.Limit().String()), remaining-1)
}

func (s *scene) waitsAbout(l Limiter, n int, want time.Duration) {
	s.Helper()
	const writing = 2 * time.Second // more than it took to make a fixture
	for _, l := range []Limiter{l, s.another(l.Limit().String())} {
		if got := s.refusal(l, n).RetryAfter; (got - want).Abs() > time.Since(s.began)+writing {
			s.Fatalf("%sRetryAfter for %d is %v, want %v", label(l), n, got, want)
		}
	}
}

// opened returns a limiter on a copy of a fixture, as if that had been written age ago.
func (s *scene) opened(name, limit string, age time.Duration) Limiter {
	s.Helper()
	s.began, s.at = time.Now(), s.newAddress()
	written := s.began.Add(-age)
	if s.store == aFile {
		s.must(os.WriteFile(s.at.Name, fileWrittenAt(s.fixture(name+".state"), written), 0o600))
	} else {
		s.must(s.at.Client().Set(s.Context(), "pace:"+s.at.Name+":", keyWrittenAt(s.fixture(name+".redis"), written), day).Err())
	}
	return s.another(limit)
}

func (s *scene) fixture(name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	s.must(err)
	return content
}

// keyWrittenAt moves the server's time at the key's zero, which the time of its last write is counted from.
func keyWrittenAt(value []byte, written time.Time) []byte {
	zero, lastWrite := value[len("pace\x01"):], value[len("pace\x01")+8:]
	sinceZero := math.Float64frombits(binary.LittleEndian.Uint64(lastWrite))
	binary.LittleEndian.PutUint64(zero, math.Float64bits(float64(written.UnixNano())-sinceZero))
	return value
}

// fileWrittenAt moves the wall clock in every record, and mends the checksums.
func fileWrittenAt(content []byte, written time.Time) []byte {
	asGob := func(t time.Time) []byte { return binary.BigEndian.AppendUint64(nil, uint64(t.UnixNano())<<1) }
	content = bytes.ReplaceAll(content, asGob(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)), asGob(written))

	const latest, durable, bodySum, headerSum, bodyStart = 13, 25, 50, 54, 58
	body, order := content[bodyStart:], binary.LittleEndian
	for _, extent := range [][]byte{content[latest:], content[durable:]} {
		record := body[order.Uint32(extent):][:order.Uint32(extent[4:])]
		order.PutUint32(extent[8:], crc32.ChecksumIEEE(record))
	}
	order.PutUint32(content[bodySum:], crc32.ChecksumIEEE(body))
	order.PutUint32(content[headerSum:], crc32.ChecksumIEEE(content[:headerSum]))
	return content
}
