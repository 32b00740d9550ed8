package pace_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/pace/pace"
)

func panicOf(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

// homemadeZone moves from UTC to an hour ahead of it in 1970, and has no summer.
func homemadeZone(name string) *time.Location {
	header := "TZif" + string(make([]byte, 28)) + "\x00\x00\x00\x01" + "\x00\x00\x00\x02" + "\x00\x00\x00\x02"
	change, offsets := "\x00\x00\x00\x01\x01", "\x00\x00\x00\x00\x00\x00"+"\x00\x00\x0e\x10\x00\x00"
	zone, err := time.LoadLocationFromTZData(name, []byte(header+change+offsets+"X\x00"))
	if err != nil {
		panic(err)
	}
	return zone
}

func TestInvalidLimitNamesItsFault(t *testing.T) {
	two := pace.PerSecond(2)
	smooth, warmUp, window := pace.Smooth(two), pace.WarmUp(two, second), pace.Window(5, second)
	for i, c := range []struct {
		limit pace.Limit
		fault string
	}{
		{pace.Limit{}, "zero Limit"},
		{pace.Limit{}.PerCall(), "zero Limit"},
		{pace.Limit{}.WithRate(two), "zero Limit"},
		{pace.Smooth(pace.Rate{}), "rate must be above zero"},
		{pace.Smooth(pace.PerSecond(-1)), "not -1"},
		{pace.Smooth(pace.PerSecond(math.NaN())), "not NaN"},
		{pace.Smooth(pace.PerSecond(math.Inf(-1))), "not -Inf"},
		{pace.Smooth(pace.Per(1, 0)), "period must be above zero"},
		{pace.Smooth(pace.Per(math.Inf(1), -second)), "not -1s"},
		{smooth.WithBurst(-1), "burst must be 0 or more"},
		{pace.Bucket(two, 0), "burst of at least 1"},
		{pace.WarmUp(two, -1), "warm-up period"},
		{warmUp.WithColdFactor(0.9), "cold factor"},
		{warmUp.WithColdFactor(math.NaN()), "cold factor"},
		{warmUp.WithColdFactor(math.Inf(1)), "cold factor"},
		{pace.Window(0, second), "at least 1 permit"},
		{pace.Window(1, 0), "period must be above zero"},
		{smooth.WithColdFactor(3), "WithColdFactor does not apply to Smooth"},
		{window.WithBurst(3).PerCall(), "WithBurst does not apply to Window"},
		{window.WithRate(two), "WithRate does not apply to Window"},
		{pace.Unlimited().WithBurst(3), "WithBurst does not apply to Unlimited"},
		{pace.All(smooth, window).WithRate(two), "WithRate does not apply to All"},
		{smooth.WithStartRate(two), "WithStartRate does not apply to Smooth"},
		{warmUp.WithStartRate(pace.Rate{}), "zero Rate"},
		{warmUp.WithStartRate(pace.PerSecond(math.NaN())), "start rate: a rate must be above zero"},
		{warmUp.WithStartRate(pace.Per(121, time.Minute)), "above the rate 2/s"},
		{warmUp.WithStartRate(two).WithRate(pace.PerSecond(1)), "above the rate 1/s"},
		{warmUp.WithStartRate(two).WithRate(pace.PerSecond(0)), "rate must be above zero"},
		{warmUp.WithColdFactor(5).WithStartRate(two), "exclude each other"},
		{warmUp.WithStartRate(two).WithColdFactor(0), "exclude each other"},
		{pace.Calendar(0, pace.Day, nil), "at least 1 permit"},
		{pace.Calendar(1, 0, nil), "not Unit(0)"},
		{pace.Calendar(1, pace.Month+1, nil), "not Unit(6)"},
		{pace.Calendar(1, pace.Day, time.FixedZone("", 86400)), "less than a day"},
		{pace.Calendar(1, pace.Day, homemadeZone("Office")), `"Office" is not the zone database's`},
		{pace.Calendar(1, pace.Day, homemadeZone("Europe/Paris")), `"Europe/Paris" is not the zone database's`},
		{pace.Calendar(1, pace.Day, nil).WithBurst(2), "WithBurst does not apply to Calendar"},
		{pace.All(), "at least one limit"},
		{pace.All(smooth, window.WithBurst(3)), "WithBurst does not apply to Window"},
		{pace.All(smooth, pace.Limit{}), "part 2: the zero Limit"},
		{pace.All(slices.Repeat([]pace.Limit{window}, 33)...), "at most 32 parts"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			says(t, c.limit.Validate(), c.fault)
			says(t, panicOf(func() { pace.New(c.limit) }), c.fault)
			says(t, panicOf(func() { pace.NewKeyed(c.limit) }), c.fault)
			_, err := c.limit.MarshalText()
			says(t, err, c.fault)
			equal(t, "text", c.limit.String(), "invalid")
		})
	}
}

func TestInvalidOptionPanics(t *testing.T) {
	says(t, panicOf(func() { pace.MaxWaiters(-1) }), "MaxWaiters", "not -1")
	says(t, panicOf(func() { pace.MaxKeys(0) }), "MaxKeys", "not 0")
}

func TestLimitsThatMeanTheSameAreEqual(t *testing.T) {
	a, b, c := pace.Window(1, second), pace.Window(2, second), pace.Smooth(pace.PerSecond(3))
	equal(t, "All of one", pace.All(a), a)
	equal(t, "nested All", pace.All(pace.All(a, b), c), pace.All(a, pace.All(b, c)))
	equal(t, "All with Unlimited", pace.All(pace.Unlimited(), a), a)
	equal(t, "PerCall of All", pace.All(a, b).PerCall(), pace.All(a.PerCall(), b.PerCall()))
	equal(t, "infinite rates", pace.Per(math.Inf(1), year), pace.PerSecond(math.Inf(1)))
}

func TestCalendarsAreEqualIfTheirZonesAre(t *testing.T) {
	in := func(zone *time.Location) pace.Limit { return pace.Calendar(5, pace.Day, zone) }
	equal(t, "loaded twice", in(zoneNamed("Europe/Paris")), in(zoneNamed("Europe/Paris")))
	equal(t, "nil", in(nil), in(time.UTC))
	equal(t, "no offset", in(nil), in(time.FixedZone("Z", 0)))
	equal(t, "one offset", in(time.FixedZone("a", 3600)), in(time.FixedZone("b", 3600)))
	equal(t, "Local", in(time.Local), parse(t, "5/calendar day in local"))
	equal(t, "a fixed zone has no summer", in(time.FixedZone("CET", 3600)) == in(zoneNamed("CET")), false)
}

func TestLocalZoneSurvivesItsText(t *testing.T) {
	const child = "PACE_TEST_ZONE_TEXT"
	if want := os.Getenv(child); want != "" {
		limit := pace.Calendar(5, pace.Day, time.Local)
		equal(t, "text", limit.String(), want)
		equal(t, "read back", parse(t, want), limit)
		return
	}
	const file = "/usr/share/zoneinfo/Asia/Tokyo"
	if _, err := os.Stat(file); err != nil {
		t.Skip("TZ needs zone files")
	}
	for tz, want := range map[string]string{"": "", "Asia/Tokyo": " in Asia/Tokyo", file: " in Local"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "TZ="+tz, child+"=5/calendar day"+want)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("TZ=%s: %s", tz, out)
		}
	}
}

func TestStartRateMayBeTheRateInOtherWords(t *testing.T) {
	parse(t, "1.1/s warmup 1s from 66/min")
	parse(t, "66/min warmup 1s from 1.1/s")
}

func TestPartsAreWhatAllJoined(t *testing.T) {
	a, b, c := parse(t, "5 calls/s burst 2"), parse(t, "9/calendar day"), parse(t, "1/s smooth")
	for limit, want := range map[pace.Limit][]pace.Limit{
		a: {a}, pace.All(pace.All(a, b), pace.Unlimited(), c): {a, b, c}, pace.Unlimited(): {pace.Unlimited()}, pace.All(): {pace.All()},
	} {
		equal(t, limit.String(), slices.Equal(limit.Parts(), want), true)
	}
}

func TestRateIsTheLowestOfTheParts(t *testing.T) {
	for text, want := range map[string]string{
		"2/s smooth": "2/s", "9/s warmup 1s from 1/s": "9/s", "100/min": "100/min", "unlimited": "unlimited",
		"5/calendar day in Asia/Tokyo": "5/day", "10k/calendar month": "10000/30day",
		"10/s burst 1, 5000/day, 100/min": "5000/day", "unlimited smooth, 3/s": "3/s", "3/s, unlimited smooth": "3/s", "60/min, 1/s": "60/min",
	} {
		equal(t, text, parse(t, text).Rate().String(), want)
	}
	equal(t, "invalid", pace.Window(-1, second).Rate(), pace.Rate{})
}

func TestBurstIsTheLeastOfTheParts(t *testing.T) {
	for text, want := range map[string]int{
		"2.5/s smooth": 2, "2/s smooth burst 0": 0, "2/s burst 7": 7, "100/min": 100, "5/calendar day": 5,
		"5/s warmup 10s": 5, "100/s warmup 10s": 20, "50000/s warmup 10s": 500, "50000/s warmup 10s burst 3": 3,
		"unlimited": math.MaxInt, "1e30/s smooth": math.MaxInt, "100/min, 9/s burst 20, 5000/day": 20,
	} {
		equal(t, text, parse(t, text).Burst(), want)
	}
	equal(t, "invalid", pace.Window(-1, second).Burst(), 0)
}

func TestModifiersLeaveTheOriginalAlone(t *testing.T) {
	bucket := pace.Bucket(pace.PerSecond(2), 5)
	both := pace.All(bucket, pace.Window(9, second))
	equal(t, "new rate", bucket.WithRate(pace.PerSecond(7)).String(), "7/s burst 5")
	equal(t, "new burst", bucket.WithBurst(7).String(), "2/s burst 7")
	equal(t, "per call", both.PerCall().String(), "2 calls/s burst 5, 9 calls/s")
	equal(t, "original", both.String(), "2/s burst 5, 9/s")
}
