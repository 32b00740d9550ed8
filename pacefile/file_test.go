package pacefile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace/internal/core/model"
)

func (m *machine) content() []byte {
	m.Helper()
	content, err := os.ReadFile(m.path)
	if err != nil {
		m.Fatal(err)
	}
	return content
}

// replace writes in place, as truncating to nothing makes some file systems flush.
func (m *machine) replace(content []byte) {
	m.Helper()
	f, err := os.OpenFile(m.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = f.Write(content)
		err = errors.Join(err, f.Truncate(int64(len(content))), f.Close())
	}
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) wantLeftAlone(l *Limiter, content []byte, want ...error) {
	m.Helper()
	m.replace(content)
	_, err := l.AcquireWithin(m.Context(), 1, 0)
	if !slices.Contains(want, errors.Unwrap(err)) || !bytes.Equal(m.content(), content) {
		m.Fatalf("got %v for %q; want %v and no change", err, content, want)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	onMachine(t, func(m *machine) {
		for content, want := range map[string]error{
			"\n":                       errForeign,
			`{"tokens": 5}`:            errForeign,
			strings.Repeat("\x00", 99): errForeign,
			"pace state 3\nand more":   errVersion,
			"pace state 10\n":          errVersion,
			"pace state 1\n":           errDamaged,
		} {
			m.wantLeftAlone(m.process("1/s"), []byte(content), want)
		}
	})
}

func TestADeviceThatForgetsIsNoStateFile(t *testing.T) {
	if _, err := mustNew(t, os.DevNull, "1/s").AcquireWithin(t.Context(), 1, 0); err == nil {
		t.Error("granted")
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	onMachine(t, func(m *machine) {
		l := m.process("9/h")
		for range 3 {
			m.take(l, 1)
		}
		good := m.content()
		for i := range good {
			flipped := slices.Clone(good)
			flipped[i] ^= 1 << (i % 8)
			m.wantLeftAlone(l, flipped, errDamaged, errForeign, errVersion)
			if i > 0 {
				m.wantLeftAlone(l, good[:i], errDamaged, errForeign)
			}
		}
		m.wantLeftAlone(l, append(good, '\n'), errDamaged)
	})
}

var errKilled = errors.New("killed")

// doomed is a file whose writer dies after so many bytes, or at the start of a
// header that they would not finish. flushed is what a power cut would spare.
type doomed struct {
	*os.File
	bytes   int
	flushed func()
}

func (d *doomed) WriteAt(p []byte, offset int64) (int, error) {
	if d.bytes -= len(p); d.bytes >= 0 {
		return d.File.WriteAt(p, offset)
	}
	if offset > 0 {
		_, _ = d.File.WriteAt(p[:len(p)+d.bytes], offset)
	}
	return 0, errKilled
}

func (d *doomed) Sync() error {
	d.flushed()
	return nil
}

// takeThrough takes a permit through d and returns how many remain.
func (m *machine) takeThrough(l *Limiter, d doomed) (remaining int64, err error) {
	if d.File, err = os.OpenFile(m.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		m.Fatal(err)
	}
	defer d.Close()
	v := visit(m, l.Limit().String(), 0, 0)
	err = l.store.rewrite(&file{storage: &d}, v)
	return v.Steps[0].Room.Remaining, err
}

func TestAWriterKilledAtAnyByteChargesNothing(t *testing.T) {
	onMachine(t, func(m *machine) {
		l := m.process("9/h")
		for want := int64(8); want >= 0; want-- {
			time.Sleep(flushEvery / 3)
			for bytes := 0; ; bytes += 7 {
				remaining, err := m.takeThrough(l, doomed{bytes: bytes, flushed: func() {}})
				if remaining != want || err != nil && !errors.Is(err, errKilled) {
					m.Fatalf("killed after %d bytes: %d remain, %v; want %d", bytes, remaining, err, want)
				}
				if err == nil {
					break
				}
			}
		}
	})
}

func TestAPowerCutForgetsOnlyWhatWasNotFlushed(t *testing.T) {
	onMachine(t, func(m *machine) {
		const permits = 100
		l := m.process("100/day")
		m.take(l, 1)
		flushed, flushedUse := m.content(), 1
		for used := 1; used < 30; used++ {
			time.Sleep(flushEvery / 4)
			if _, err := m.takeThrough(l, doomed{bytes: maxSize, flushed: func() { flushed, flushedUse = m.content(), used }}); err != nil {
				m.Fatal(err)
			}
			cached := m.content()
			for _, mix := range [][2][]byte{{cached, flushed}, {flushed, cached}} {
				m.replace(slices.Concat(mix[0][:bodyStart], mix[1][bodyStart:]))
				m.boots++
				if known := permits - 1 - m.take(l, 1).Remaining; known < flushedUse || known < used-4 || known > used+1 {
					m.Fatalf("%d of %d grants are known; %d were flushed", known, used+1, flushedUse)
				}
				m.boots--
			}
			m.replace(cached)
		}
	})
}

// The sample was written at the start of a bubble, under sampleLimit, after
// "2 calls/h smooth" had granted once. It holds three grants of 10 permits, a
// second apart, and a waiter for 40.
const sampleLimit = "100/h, 1/s burst 50, 100/s warmup 1h"

func TestVersion1SampleOpensWhole(t *testing.T) {
	sample, err := os.ReadFile(filepath.Join("testdata", "version1"))
	if err != nil {
		t.Fatal(err)
	}
	onMachine(t, func(m *machine) {
		time.Sleep(2 * time.Second)
		time.Sleep(time.Second)
		for limit, c := range map[string]struct {
			n    int
			wait time.Duration
		}{
			"100/h":            {81, time.Hour - 2*time.Second},
			"1/s burst 50":     {50, 27 * time.Second},
			"2 calls/h smooth": {1, 30*time.Minute - 3*time.Second},
		} {
			m.replace(sample)
			m.wantWait(m.process(limit), c.n, c.wait)
			m.replace(sample)
			m.take(m.process(sampleLimit), 0) // writes it in today's format
			m.wantWait(m.process(limit), c.n, c.wait)
		}
	})
}

// FuzzRecord goes behind the checksums, which would stop nearly every input.
func FuzzRecord(f *testing.F) {
	me := process{id: 1, maxWaiters: 9, maxInFlight: 9}
	pass := func(t testing.TB, saved []byte, limit string) ([]byte, error) {
		v := visit(t, limit, 0, model.Never)
		s, err := load(saved, me.id, v.Limit, reading{})
		if err != nil {
			return nil, err
		}
		decide(s, me, v)
		return s.save()
	}
	var seed []byte
	for _, limit := range []string{"1/h", sampleLimit, "1/h"} {
		seed, _ = pass(f, seed, limit)
	}
	f.Add(seed)
	f.Add(header{}.encode())
	f.Fuzz(func(t *testing.T, saved []byte) {
		_, _ = decodeHeader(saved)
		saved, err := pass(t, saved, sampleLimit)
		if err != nil {
			return
		}
		if _, err = pass(t, saved, "5/min, 2/s smooth"); err != nil {
			t.Errorf("cannot read its own record: %v", err)
		}
	})
}
