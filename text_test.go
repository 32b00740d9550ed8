package pace_test

import (
	"encoding/json"
	"flag"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/pace/pace"
)

const day = 24 * time.Hour

var rateSpellings = map[pace.Rate][]string{
	pace.PerSecond(2):           {"2/s", "2/sec", "2 per second", " 2 / S\r\n", "\ufeff2\u00a0/\u00a0s", "+2.0/1s", "2r/s", "2 req/s", "2rps", "2 QPS", "2Hz"},
	pace.Per(100, time.Minute):  {"100/min", "100/m", "100 per minute", "100 / Min", "100 a minute", "1e2/60s", "100 RPM", "100 requests per 1 minute"},
	pace.Per(17, 30*second):     {"17/30s", "17 every 30 seconds", "17 in 0.5min"},
	pace.Per(0.5, time.Hour):    {"0.5/h", ".5/hr", "0.5 an hour"},
	pace.Per(10_000, day):       {"10k/day", "10K/d", "10_000/24h", "10 k tokens per day"},
	pace.Per(1100, 7*day):       {"1.1k/week"},
	pace.Per(3, 90*time.Minute): {"3/1h30m", "3/1.5h"},
	pace.Per(1, 250*1000):       {"1/250us", "1/250µs", "1/0.25ms"},
	pace.PerSecond(5000):        {"5kB/s", "5 KB/s", "5000B/s", "5000 bytes/sec", "5 kbytes per second"},
	pace.PerSecond(20 << 20):    {"20MiB/s", "20Mi/s", "20480 KiB/s"},
	pace.PerSecond(2e9):         {"2G/s", "2000M/s", "2GB/s", "0.002T/s"},
	pace.PerSecond(math.Inf(1)): {"unlimited", "Unlimited", "inf", "inf/s"},
}

func TestParseRateTakesWhatPeopleType(t *testing.T) {
	for want, spellings := range rateSpellings {
		for _, text := range spellings {
			got, err := pace.ParseRate(text)
			must(t, err)
			equal(t, text, got, want)
		}
	}
}

// limitSpellings gives first the spelling that String writes.
var limitSpellings = map[pace.Limit][]string{
	pace.Window(100, time.Minute):                 {"100/min", "100 per minute", "100 requests/min", "100r/m", "unlimited, 100/min"},
	pace.Window(100, time.Minute).PerCall():       {"100 calls/min"},
	pace.Window(5, 15*time.Minute):                {"5/15min", "5 attempts per 15 minutes"},
	pace.Bucket(pace.Per(100, time.Minute), 20):   {"100/min burst 20", "100/min, burst 20", "100r/m burst=20", "100 per minute with burst of 20", "100/MIN BURST: 20"},
	pace.Bucket(pace.PerSecond(5000), 64<<10):     {"5000/s burst 65536", "5kB/s burst 64KiB"},
	pace.Smooth(pace.PerSecond(2)):                {"2/s smooth", "2/s, smooth"},
	pace.Smooth(pace.PerSecond(0.5)).WithBurst(5): {"0.5/s smooth burst 5", "0.5/s burst 5 smooth"},
	pace.Unlimited():                              {"unlimited", "inf"},

	pace.WarmUp(pace.PerSecond(50_000), 10*second): {
		"50000/s warmup 10s", "50k/s warm-up 10 seconds", "50k/s Warm Up 10s cold 3"},
	pace.WarmUp(pace.PerSecond(2), 1500*ms).WithColdFactor(5).WithBurst(0): {
		"2/s warmup 1500ms cold 5 burst 0", "2/s burst 0 cold 5 warmup 1.5s"},
	pace.All(pace.Window(500, time.Minute).PerCall(), pace.Window(200_000, time.Minute)): {
		"500 calls/min, 200000/min", "500 calls/min,200k/min", "500 RPM; 200k TPM", "500 requests per minute and 200k tokens per minute"},
	pace.All(pace.Window(10, second), pace.Window(1000, day)): {
		"10/s, 1000/day", "10 req/s, 1000 req/day"},
}

func TestParseLimitTakesWhatPeopleType(t *testing.T) {
	for want, spellings := range limitSpellings {
		equal(t, "String", want.String(), spellings[0])
		for _, text := range spellings {
			equal(t, text, parse(t, text), want)
		}
	}
}

// badLimits has for each text the part that its error must name, and a whole
// limit that works, which it must give.
var badLimits = []struct{ text, names, works string }{
	{"", "ends too soon", "100/min"},
	{"100", "ends too soon", "100/min"},
	{"100/", "ends too soon", "100/min"},
	{"fast", `found "fast"`, "2/s"},
	{"NaN/s", `found "NaN"`, "2/s"},
	{"5/fortnight", `found "fortnight"`, "17/30s"},
	{"5/60", "ends too soon", "17/30s"},
	{"5/s\xff", `found "\xff"`, "100/min burst 20"},
	{"0/s", "above zero", "2/s"},
	{"-5/s", "not -5", "2/s"},
	{"1e999999999/s", "out of range", "2/s"},
	{"1e308k/s", "out of range", "unlimited"},
	{"5/0s", "period must be above zero", "17/30s"},
	{"5/-1s", "negative", "17/30s"},
	{"5/0.5ns", "whole nanoseconds", "17/30s"},
	{"5/999999day", "292 years", "17/30s"},
	{"5Mb/s", `"5Mb" may be bits or bytes`, "0.625MB/s"},
	{"8 kbps", `"8kbps" may be bits or bytes`, "8kB/s"},
	{"5kB/s", "byte rate needs a kind", "5000/s smooth"},
	{"0.5/h", "whole number", "0.5/h burst 1"},
	{"1e30/s", "whole number", "1e+30/s smooth"},
	{"5m/s", `"5m" may be milli or million`, "5/min"},
	{"40 t/s", `"40t" may be tokens or tera`, "40 tokens/s"},
	{"100/min burts 20", `found "burts"`, "100/min burst 20"},
	{"100/min 20/s", `found "20"`, "100/min burst 20"},
	{"100/min burst 0", "burst of at least 1", "100/min burst 20"},
	{"2/s smooth smooth", "smooth is given twice", "100/s warmup 10s burst 5"},
	{"2/s smooth warmup 1s", "exclude each other", "2/s warmup 10s"},
	{"2/s cold 5", "cold needs a warm-up", "2/s warmup 10s cold 5"},
	{"2/s warmup 1s cold 0.5", "at least 1", "100/s warmup 10s cold 3"},
	{"2/s, 5/x", `part 2: found "x"`, "100/min"},
	{"2/s,", "part 2: it ends too soon", "100/min"},
	{strings.Repeat("1", 1<<20), "longer than 8192 bytes", "100/min"},
}

func TestErrorNamesWhatIsWrongAndASpellingThatWorks(t *testing.T) {
	for _, c := range badLimits {
		_, err := pace.ParseLimit(c.text)
		says(t, err, c.names, c.works)
		if _, err := pace.ParseRate(c.works); err != nil {
			parse(t, c.works)
		}
		equal(t, "the error is short", len(err.Error()) < 500, true)
	}
}

func TestErrorSpellsOutAPieceOfTheText(t *testing.T) {
	for text, phrases := range map[string][]string{
		"1,000/s":         {`"1,000" is ambiguous`, "1000 or 1.000"},
		"5/month":         {`"month" has no fixed length`, "30day"},
		"5/year":          {`"year" has no fixed length`, "365day"},
		"5/M":             {"minute or a month", "min or 30day"},
		"2/s warmup 10":   {"with its unit", "warmup 10s"},
		"2/s burst":       {"ends too soon", "burst 20"},
		"2/s burst 1.5":   {"fraction", "burst 20"},
		"2/s burst 1e100": {"too large", "burst 20"},
	} {
		_, err := pace.ParseLimit(text)
		says(t, err, append(phrases, text)...)
	}
	_, err := pace.ParseRate("2/s burst 5")
	says(t, err, `found "burst"`, "100/min")
}

func TestLimitAndRateWorkInJSON(t *testing.T) {
	var config struct {
		Rate   pace.Rate
		Limit  pace.Limit
		Absent pace.Limit `json:",omitzero"`
	}
	must(t, json.Unmarshal([]byte(`{"Rate": "5kB/s", "Limit": "100 per minute"}`), &config))
	says(t, json.Unmarshal([]byte(`{"Rate": "5Mb/s"}`), &config), "bits or bytes")
	says(t, json.Unmarshal([]byte(`{"Limit": "often"}`), &config), `"often"`)
	text, err := json.Marshal(config) // as it was before the errors
	must(t, err)
	equal(t, "JSON", string(text), `{"Rate":"5000/s","Limit":"100/min"}`)

	_, err = json.Marshal(pace.Rate{})
	says(t, err, "invalid rate")
}

func TestLimitAndRateWorkAsFlags(t *testing.T) {
	var rate pace.Rate
	var limit pace.Limit
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.TextVar(&rate, "rate", pace.Per(2, day), "")
	flags.TextVar(&limit, "limit", pace.Limit{}, "")
	must(t, flags.Parse([]string{"-limit", "3/s burst 4"}))
	equal(t, "limit", limit, pace.Bucket(pace.PerSecond(3), 4))
	equal(t, "default permits", rate.Permits(), 2)
	equal(t, "default period", rate.Period(), day)
	says(t, flags.Parse([]string{"-rate", "2"}), "2/s")
}

// anyLimit makes a limit, valid or not, from raw values.
func anyLimit(kind uint8, permits float64, period int64, burst int, warmUp int64, coldFactor float64) pace.Limit {
	rate := pace.Per(permits, time.Duration(period))
	limit := []pace.Limit{
		pace.Smooth(rate),
		pace.Smooth(rate).WithBurst(burst),
		pace.WarmUp(rate, time.Duration(warmUp)),
		pace.WarmUp(rate, time.Duration(warmUp)).WithColdFactor(coldFactor).WithBurst(burst),
		pace.Bucket(rate, burst),
		pace.Window(burst, time.Duration(period)),
	}[kind/2%6]
	if kind%2 == 1 {
		return limit.PerCall()
	}
	return limit
}

func TestEveryValidLimitSurvivesItsText(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 2))}
	number := func() float64 {
		return pick(d, float64(d.upTo(1e18)), 1+d.Float64(), math.Float64frombits(1+d.Uint64N(math.Float64bits(math.MaxFloat64))))
	}
	span := func() int64 { return pick(d, d.upTo(9e18), d.upTo(1000)*int64(time.Minute), math.MaxInt64) }
	for range 2000 {
		parts := make([]pace.Limit, pick(d, 1, 1, 1, 2, 3, d.size(32)))
		for i := range parts {
			permits, burst := pick(d, number(), number(), math.Inf(1)), pick(d, d.size(1e9), math.MaxInt)
			parts[i] = anyLimit(uint8(d.IntN(12)), permits, span(), burst, pick(d, 0, span()), max(number(), 1))
		}
		limit := pace.All(parts...)
		must(t, limit.Validate())
		equal(t, "read back", parse(t, limit.String()), limit)
	}
}

func FuzzParseLimit(f *testing.F) {
	for _, spellings := range limitSpellings {
		f.Add(spellings[len(spellings)-1])
	}
	for _, c := range badLimits[:len(badLimits)-1] {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if limit, err := pace.ParseLimit(text); err == nil {
			equal(t, "read back", parse(t, limit.String()), limit)
			equal(t, "first try", pace.New(limit).TryAcquire(1), true)
		}
	})
}

func FuzzParseRate(f *testing.F) {
	for _, spellings := range rateSpellings {
		f.Add(spellings[len(spellings)-1])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rate, err := pace.ParseRate(text); err == nil {
			must(t, pace.Smooth(rate).Validate())
			again, err := pace.ParseRate(rate.String())
			must(t, err)
			equal(t, "read back", again, rate)
		}
	})
}
