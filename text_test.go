package pace_test

import (
	"encoding/json"
	"flag"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // for a system with no zone files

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

func zoneNamed(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return zone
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

	pace.WarmUp(pace.PerSecond(50_000), 10*second).WithStartRate(pace.PerSecond(500)): {
		"50000/s warmup 10s from 500/s", "50k/s from 500 rps warm up 10s", "50k/s, warmup 10s, starting at 500 per second", "50k/s warmup=10s start=500/s"},
	pace.WarmUp(pace.Per(6, time.Minute), time.Hour).WithStartRate(pace.PerSecond(0.1)).WithBurst(2).PerCall(): {
		"6 calls/min warmup 1h from 0.1/s burst 2", "6 calls/min burst 2 warmup 1h with start rate of 0.1 calls/s"},
	pace.Calendar(10_000, pace.Month, nil): {
		"10000/calendar month", "10k per Calendar Month", "10k requests a calendar-month", "10k/calendar mo in utc", "10kB/calendar month (GMT)",
		"10k in calendar month in Etc/UTC", "10k/calendar month in UTC+0", "unlimited/calendar day, 10k/calendar month"},
	pace.Calendar(1500, pace.Day, zoneNamed("America/Los_Angeles")): {
		"1500/calendar day in America/Los_Angeles", "1.5k/calendar d america/los_angeles\r\n", "1500/calendar day tz=America/Los_Angeles"},
	pace.Calendar(1, pace.Hour, time.FixedZone("IST", 19800)): {
		"1/calendar hour in UTC+05:30", "1/calendar h in +0530", "1/calendar hour (GMT + 5:30)"},
	pace.Calendar(1, pace.Minute, time.FixedZone("", -8*3600)).PerCall(): {
		"1 calls/calendar minute in UTC-08:00", "1 call/calendar min in utc-8", "1 call/calendar min UTC\u22128"},
	pace.All(pace.Calendar(5, pace.Week, zoneNamed("Etc/GMT+5")), pace.Calendar(9, pace.Month, zoneNamed("America/Port-au-Prince")), pace.Window(1, second)): {
		"5/calendar week in Etc/GMT+5, 9/calendar month in America/Port-au-Prince, 1/s",
		"5/calendar wk in Etc/GMT+5;9/calendar month in America/Port-au-Prince and 1/s"},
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
	{"2/s from 1/s", "from needs a warm-up", "100/s warmup 10s from 1/s"},
	{"2/s warmup 1s from 3/s", "start rate 3/s is above the rate 2/s", "100/s warmup 10s from 1/s"},
	{"2/s warmup 1s from 0/s", "start rate: a rate must be above zero", "2/s"},
	{"2/s warmup 1s from inf", "cannot be unlimited", "100/s warmup 10s from 1/s"},
	{"2/s warmup 1s from 1", "start rate: it ends too soon", "2/s warmup 1s from 1/s"},
	{"2/s warmup 1s from 1/calendar day", "not a rate", "2/s"},
	{"2/s warmup 1s cold 3 from 1/s", "exclude each other", "100/s warmup 10s from 1/s"},
	{"2/s warmup 1s from 1/s cold 0", "exclude each other", "100/s warmup 10s cold 5"},
	{"100/month", "no fixed length", "100/calendar month"},
	{"100 per month in Asia/Tokyo", "no fixed length", "100 per calendar month in Asia/Tokyo"},
	{"100/3 months", "no fixed length", "100/90day"},
	{"100/day in Asia/Tokyo", "only a calendar quota has a zone", "100/calendar day in Asia/Tokyo"},
	{"100/calendar year", `found "year"`, "10k/calendar month"},
	{"100/calendar m", `found "m"`, "10k/calendar month"},
	{"100/calendar 2 days", `found "2"`, "10k/calendar month"},
	{"0.5/calendar day", "whole number", "10k/calendar month"},
	{"5/calendar day burst 2", "burst does not apply", "10/s burst 20, 10k/calendar month"},
	{"5Mb/min", "bits or bytes", "0.625MB/min smooth"},
	{"4m", "milli or million", "4M/s"},
	{"10MB", "ends too soon", "10MB/s smooth"},
	{"10/s burst 5,100/min", "ambiguous", "10/s burst 5, 100/min"},
	{"1000-H", "another tool", "1000/h"},
	{"10-M", "another tool", "10/min"},
	{"5-s", "another tool", "5/s"},
	{"5r/s burst=10 nodelay", "another tool", "5/s burst 10"},
	{"30r/m nodelay", "another tool", "30/min burst 1"},
	{"limit_req zone=api rate=5r/s burst=12 delay=8;", "another tool", "5/s burst 12"},
	{"--limit 5/minute --limit-burst 10", "another tool", "5/min burst 10"},
	{"10 req/s (burst 20)", "another tool", "10/s burst 20"},
	{"10/hour|100/day", "another tool", "10/h, 100/day"},
	{"2/s, 5/x", `part 2: found "x"`, "100/min"},
	{"2/s,", "part 2: it ends too soon", "100/min"},
	{strings.Repeat("1", 1<<20), "longer than 8192 bytes", "100/min"},
}

var hintPattern = regexp.MustCompile(`(?:try|write|as in| or) "([^"\\]+)"`)

// checkHints checks that read takes each text that err offers in quotes.
func checkHints[T any](t *testing.T, err error, read func(string) (T, error)) {
	t.Helper()
	for _, hint := range hintPattern.FindAllStringSubmatch(err.Error(), -1) {
		if _, failed := read(hint[1]); failed != nil {
			t.Errorf("%v\nbut %v", err, failed)
		}
	}
}

func TestHintsForARateAreRates(t *testing.T) {
	for text, want := range map[string]string{
		"1000-H": `"1000/h"`, "4m": `"4M/s"`, "100/month": `"100/30day"`, "8Mbps": `"1MB/s"`, "1,000 t/min": `"1000 tokens/min"`,
		"100/calendar month": "a limit, not a rate",
	} {
		_, err := pace.ParseRate(text)
		says(t, err, want)
		checkHints(t, err, pace.ParseRate)
	}
}

func TestHintsAreLeftOutIfNoneWorks(t *testing.T) {
	_, err := pace.ParseLimit("5Mb/fortnight")
	says(t, err, "bits or bytes")
	equal(t, err.Error(), strings.Contains(err.Error(), "try"), false)
}

func TestUnknownZoneIsNamed(t *testing.T) {
	for _, name := range []string{"Mars/Olympus_Mons", "PST", "America", "UTC+5.5", "UTC+5:75", "Asia//Tokyo", "../zoneinfo/UTC", "/etc/localtime", "tzdata.zi"} {
		_, err := pace.ParseLimit("5/calendar day in " + name)
		says(t, err, `unknown time zone "`+name+`"`, "America/Los_Angeles")
	}
	for text, want := range map[string]string{"in": "ends too soon", "in UTC+24": "less than a day", "(UTC": `")"`} {
		_, err := pace.ParseLimit("5/calendar day " + text)
		says(t, err, want)
	}
}

func TestErrorNamesWhatIsWrongAndASpellingThatWorks(t *testing.T) {
	for _, c := range badLimits {
		_, err := pace.ParseLimit(c.text)
		says(t, err, c.names, c.works)
		if _, err := pace.ParseRate(c.works); err != nil {
			parse(t, c.works)
		}
		checkHints(t, err, pace.ParseLimit)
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

var someZones = []*time.Location{
	nil, time.UTC, time.Local, zoneNamed("America/Argentina/Buenos_Aires"), zoneNamed("Etc/GMT-14"), zoneNamed("EST5EDT"), zoneNamed("EST"),
	zoneNamed("GMT+0"), zoneNamed("W-SU"), time.FixedZone("Local", 1), time.FixedZone("Europe/Paris", 3600), time.FixedZone("Etc/GMT+5", -86399),
	time.FixedZone("a, b", 0),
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
		pace.WarmUp(rate, time.Duration(warmUp)).WithStartRate(pace.Per(max(min(permits, 1e300)/coldFactor, math.SmallestNonzeroFloat64), time.Duration(period))),
		pace.Calendar(burst, pace.Minute+pace.Unit(uint64(period)%5), someZones[uint64(warmUp)%uint64(len(someZones))]),
	}[kind/2%8]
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
			parts[i] = anyLimit(uint8(d.IntN(16)), permits, span(), burst, pick(d, 0, span()), max(number(), 1))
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
		} else if !strings.Contains(text, `"`) {
			checkHints(t, err, pace.ParseLimit)
		}
	})
}

func FuzzLimitSurvivesItsText(f *testing.F) {
	for kind := range uint8(16) {
		f.Add(kind, 2.5, int64(time.Minute), 7, int64(kind), 4.0)
	}
	f.Fuzz(func(t *testing.T, kind uint8, permits float64, period int64, burst int, warmUp int64, coldFactor float64) {
		if limit := anyLimit(kind, permits, period, burst, warmUp, coldFactor); limit.Validate() == nil {
			equal(t, "read back", parse(t, limit.String()), limit)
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
