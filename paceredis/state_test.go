package paceredis_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/test/redistest"
	"github.com/pace/pace/paceredis"
)

func format1(t *testing.T, name string) (state string) {
	file, err := os.ReadFile("testdata/format1.txt")
	must(t, err)
	for line := range strings.Lines(string(file)) {
		if scans(line, name+" %x", &state) {
			return state
		}
	}
	t.Fatalf("no record of %q", name)
	return ""
}

func (r *rig) store(t *testing.T, state string) {
	var err error
	r.outside(func() { err = r.server.Set(context.Background(), storedName, state, 0).Err() })
	must(t, err)
}

func TestFormat1StillOpens(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		record, limit string
		want          pace.Status // two seconds on
	}{
		{"bucket", "10/s burst 100", pace.Status{Remaining: 40}},
		{"smooth", "2/s smooth", pace.Status{NextPermit: 8 * time.Second}},
		{"warmup", "0.2/s warmup 40s", pace.Status{NextPermit: 11750 * ms}},
		{"window", "10/min", pace.Status{NextPermit: 58 * time.Second}},
		{"all", "5 calls/min, 1/s burst 100", pace.Status{Remaining: 3}},
		{"paused", "10/min", pace.Status{NextPermit: 28 * time.Second}},
		{"waiters", "6/min burst 1", pace.Status{NextPermit: 28 * time.Second}},
		{"editions", "10/min", pace.Status{Remaining: 4}},
		{"editions", "1/min burst 50", pace.Status{Remaining: 48}},
	} {
		r.run(t, c.record, func(t *testing.T) {
			r.store(t, format1(t, c.record))
			time.Sleep(2 * time.Second)
			key := r.key(t, c.limit)
			equal(t, "status", statusOf(t, key), c.want)
			w := begin(t, key, 1, forever)
			w.passesAfter(t, c.want.NextPermit)
			equal(t, "Remaining", c.want.Remaining == 0 || w.grant.Remaining == c.want.Remaining-1, true)
		})
	}
}

func isForeign(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, paceredis.ErrUnavailable) || !strings.Contains(err.Error(), `"`+storedName+`" holds other data`) {
		t.Fatalf("got %v, want an error that names the key", err)
	}
}

func TestOtherDataIsLeftAlone(t *testing.T) {
	r := newRig(t)
	bucket, window := format1(t, "bucket"), format1(t, "window")
	for _, limit := range []string{"10/s burst 100", "10/min", "1000/min"} {
		for name, data := range map[string]string{
			"text": "hello", "nothing": "", "cut short": bucket[:100], "a log cut short": window[:len(window)-3],
			"a later bucket": "pace\x03" + bucket[5:], "a later window": "pace\x03" + window[5:],
			"a misnumbered bucket": "pace\x02" + bucket[5:], "a misnumbered window": "pace\x02" + window[5:],
		} {
			r.run(t, limit+"/"+name, func(t *testing.T) {
				r.store(t, data)
				keyed := r.process(parse(t, limit), paceredis.Fallback(pace.Unlimited()))
				r.occupy(t, keyed)
				call, neighbour := begin(t, keyed.For("k"), 1, 0), begin(t, keyed.For("neighbour"), 1, 0)
				isForeign(t, call.end())
				must(t, neighbour.end())
				isForeign(t, keyed.For("k").Reset(t.Context()))
				var kept string
				r.outside(func() { kept = r.server.Get(context.Background(), storedName).Val() })
				equal(t, "data", kept, data)
			})
		}
		must(t, r.server.FlushAll(t.Context()).Err())
		must(t, r.server.LPush(t.Context(), storedName, "a list").Err())
		_, err := paceredis.New(r.server, "test", parse(t, limit), patient).For("k").Acquire(t.Context(), 1)
		isForeign(t, err)
	}
}

func TestNamesAndKeysNeverRunIntoEachOther(t *testing.T) {
	t.Parallel()
	client, long := redistest.Start(t).Client(), strings.Repeat("x", 1<<16)
	texts := []string{"", ":", "a", "a:", ":a", "a:a", "%3A", "a b", "a+b", "{a}", "\x00", "\xff", "\r\n", "é", "*", long, long + "y", "#"}
	for _, name := range texts {
		keyed := paceredis.New(client, name, pace.Window(1, time.Hour), patient)
		for _, key := range texts {
			take(t, keyed.For(key), 1)
		}
	}
	stored := client.Keys(t.Context(), "*").Val()
	equal(t, "keys", len(stored), len(texts)*len(texts))
	equal(t, "the documented layout", slices.Contains(stored, "pace:a%3Aa:a+b"), true)
	for _, name := range stored {
		if len(name) > 774 || strings.ContainsAny(name, "{}*\r\n\x00") || strings.Count(name, ":") != 2 {
			t.Errorf("stored as %q", name)
		}
	}
}

func TestTheServerExpiresState(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	for limit, life := range map[string]time.Duration{
		"100/h":                            time.Hour,
		"1000/h":                           time.Hour,
		"100/h burst 200":                  time.Hour,
		"100/1000000s":                     1e9 * ms, // a round number, which some servers would give an exponent
		"100/h, 100 calls/day":             24 * time.Hour,
		"0.000000000001/s smooth burst 99": forever,
	} {
		must(t, client.FlushAll(t.Context()).Err())
		key := paceredis.New(client, "test", parse(t, limit), patient).For("k")
		for range 100 {
			take(t, key, 1)
		}
		ttl, err := client.Do(t.Context(), "pttl", storedName).Int64()
		must(t, err)
		if want := life.Milliseconds(); ttl < want-60_000 || life != forever && ttl > want {
			t.Errorf("%s: expires in %d ms, want %d", limit, ttl, want)
		}
	}
	take(t, paceredis.New(client, "brief", pace.Window(1, 20*ms), patient).For("k"), 1)
	redistest.Eventually(t, "the key expires", func() bool { return client.Exists(t.Context(), "pace:brief:k").Val() == 0 })
}
