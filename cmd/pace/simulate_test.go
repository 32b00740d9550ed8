package main

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// runSimulate splits args at spaces, except within double quotes.
func runSimulate(t *testing.T, args string, more ...string) outcome {
	t.Helper()
	words := []string{"simulate"}
	for _, word := range regexp.MustCompile(`"[^"]*"|[^\s\\]+`).FindAllString(args, -1) {
		words = append(words, strings.Trim(word, `"`))
	}
	return runPace(t, "", append(words, more...)...)
}

func TestSimulatePrintsWhatItsManualShows(t *testing.T) {
	manual, err := os.ReadFile("../../docs/simulate.md")
	if err != nil {
		t.Fatal(err)
	}
	sessions := regexp.MustCompile("(?s)```console\n\\$ pace simulate ([^\n]*)\n(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(string(manual), "\r", ""), -1)
	if len(sessions) < 3 {
		t.Fatalf("found %d examples", len(sessions))
	}
	for _, session := range sessions {
		if got := runSimulate(t, session[1]); got != (outcome{stdout: session[2]}) {
			t.Errorf("%s: %s\n%s", session[1], got.stderr, got.stdout)
		}
	}
}

type simulated struct {
	Limit                     string
	Calls                     []struct{ Waited float64 }
	Offered, Granted, Refused int
	Wait                      struct{ Max float64 }
	Busiest                   struct{ Period, Granted float64 }
	Timeline                  []struct{ Offered int }
}

func simulateJSON(t *testing.T, args string) []simulated {
	t.Helper()
	got := runSimulate(t, args, "--json")
	var document struct{ Limits []simulated }
	if err := json.Unmarshal([]byte(got.stdout), &document); err != nil || got.code != 0 {
		t.Fatalf("%s: %v: %+v", args, err, got)
	}
	return document.Limits
}

func TestSimulatedCallsFollowTheFlags(t *testing.T) {
	for args, want := range map[string][]float64{
		`--limit "2/s warmup 4s" --calls 7`:                {0, 1.375, 1.125, 0.875, 0.625, 0.5, 0.5},
		`--rate 2/s --warmup 4s --calls 3`:                 {0, 1.375, 1.125},
		`--limit "2/s smooth" --calls 4 --keyed`:           {0, 0, 0, 0.5},
		`--limit "1MB/s smooth" --calls 2 --permits 2k`:    {0, 0.002},
		`--rate 1/s --limit 2/min --limit 1/min --calls 3`: {0, 1, 59, 0, 60, 60},
	} {
		var waits []float64
		for _, limit := range simulateJSON(t, args) {
			for _, call := range limit.Calls {
				waits = append(waits, call.Waited)
			}
		}
		if !slices.Equal(waits, want) {
			t.Errorf("%s: waits %v, want %v", args, waits, want)
		}
	}
}

func TestSimulatedLoadFollowsTheFlags(t *testing.T) {
	const load = `--limit "1/s burst 1" --load 2/s --duration 5s `
	for args, want := range map[string]struct {
		offered []int
		refused int
		longest float64
	}{
		"--step 2s":                     {[]int{4, 4, 2, 0}, 0, 4.5},
		"--step 5s --shed":              {[]int{10}, 5, 0},
		"--step 5s --timeout 0":         {[]int{10}, 5, 0},
		"--step 1min --timeout 1s":      {[]int{10, 0}, 4, 1},
		"--step 1s --shed --idle 1s":    {[]int{2, 2, 0, 2, 2}, 4, 0},
		"--step 1s --idle 1s --busy 1s": {[]int{2, 0, 2, 0, 2, 0}, 0, 0.5},
	} {
		got := simulateJSON(t, load+args)[0]
		var offered []int
		for _, step := range got.Timeline {
			offered = append(offered, step.Offered)
		}
		if !slices.Equal(offered, want.offered) || got.Refused != want.refused || got.Wait.Max != want.longest {
			t.Errorf("%s: got %+v, want %+v", args, got, want)
		}
	}
	if even := runSimulate(t, load); even == runSimulate(t, load+"--random") || even == runSimulate(t, load+"--seed 7") {
		t.Error("the arrivals stayed even")
	}
}

func TestSimulatedCalendarStartsWhenItIsTold(t *testing.T) {
	const hour, day = 3600, 86400
	for args, want := range map[string][3]float64{
		`--limit "1/calendar month"`:                                                     {0, 31 * day, 29 * day},
		`--limit "1/calendar week in Asia/Tokyo"`:                                        {0, 7 * day, 7 * day},
		`--limit "1/calendar month" --start 2027-02-27`:                                  {0, 2 * day, 31 * day},
		`--limit "1/calendar day in Europe/Paris" --start "2027-03-27 23:30"`:            {0, hour / 2, 23 * hour},
		`--limit "1/calendar day in Europe/Paris" --start 2027-10-30t21:59:59.5z`:        {0, 0.5, 25 * hour},
		`--limit "1/s, 1/calendar hour in UTC+5:30" --start "2027-01-01 00:00:00 -0100"`: {0, hour / 2, hour},
	} {
		calls := simulateJSON(t, args+" --calls 3")[0].Calls
		if got := [3]float64{calls[0].Waited, calls[1].Waited, calls[2].Waited}; got != want {
			t.Errorf("%s: waited %v; want %v", args, got, want)
		}
	}
	for args, want := range map[string]string{
		`--limit 1/day --start now`:                                                "needs a calendar quota",
		`--limit "1/calendar day" --start 03/04/2027`:                              "such as 2027-03-31",
		`--limit "1/calendar day" --start 2027-02-30`:                              "such as 2027-03-31",
		`--limit "1/calendar day" --start 9999-01-01`:                              "from 1970 to 2261",
		`--limit "9/calendar day" --start 2261-12-31 --load 1/day --duration 5day`: "where the clock ends",
		`--limit "1/calendar month" --calls 3000`:                                  "where the clock ends",
		`--limit "1/calendar day in Mars/Olympus_Mons"`:                            "unknown time zone",
	} {
		if got := runSimulate(t, args); got.code != 1 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %q; want a mention of %q", args, got.stderr, want)
		}
	}
}

func TestSimulatedWarmUpThatShedsWarms(t *testing.T) {
	const load = " --load 1/120ms --duration 2min --shed"
	for _, args := range []string{`--limit "10/s warmup 500ms"`, "--rate 10/s --warmup 500ms"} {
		if got := simulateJSON(t, args+load)[0]; got.Offered != 1000 || got.Granted < 990 {
			t.Errorf("%s: %d of %d granted", args, got.Granted, got.Offered)
		}
	}
}

func TestBusiestPeriodIsTheLongestThatFits(t *testing.T) {
	for args, want := range map[string]float64{
		`--limit 5/s --limit "100/min, 9k/day" --duration 1h`: 60,
		`--limit 9k/day --duration 10s`:                       10,
		`--limit 5/s --period 250ms`:                          0.25,
	} {
		for _, limit := range simulateJSON(t, args+" --load 1/s") {
			if limit.Busiest.Period != want {
				t.Errorf("%s: %v, want %v", args, limit.Busiest.Period, want)
			}
		}
	}
}

func TestSimulateNamesWhatIsWrong(t *testing.T) {
	for args, want := range map[string]string{
		``:                                           "--limit 100/min",
		`--limit 2/s warmup 4s`:                      "in quotes",
		`--limit 0.5/s`:                              "0.5/s smooth",
		`--limit 5/s --calls 0`:                      "above zero",
		`--limit 5/s --calls 1.5`:                    "whole number",
		`--limit 5/s --calls 2G`:                     "at most 1000000000",
		`--limit 5/s --permits 6`:                    "the most is 5",
		`--limit 5/s --shed`:                         "needs a load",
		`--limit 5/s --svg --json`:                   "expected a name",
		`--limit 5/s --svg no/such/folder/a.svg`:     "a.svg",
		`--limit 5/s --load 9`:                       "2/s",
		`--limit 5/s --load unlimited`:               "finite",
		`--limit 5/s --load 1e30/s`:                  "shorten",
		`--limit 5/s --load 9/s --calls 3`:           "--duration",
		`--limit 5/s --load 9/s --duration 10`:       "with its unit",
		`--limit 5/s --load 9/s --duration 0`:        "above zero",
		`--limit 5/s --load 9/s --step 1ms`:          "10000 rows",
		`--limit 5/s --load 9/s --idle 2min`:         "shorter",
		`--limit 5/s --load 9/s --busy 5s`:           "--idle 5s",
		`--limit 5/s --load 9/s --shed --timeout 1s`: "drop it",
		`--limit 1/36500day --load 1/s`:              "292 years",
		strings.Repeat("--limit 5/s ", 15):           "at most 14",
	} {
		if got := runSimulate(t, args); got.code != 1 || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v; want a mention of %q", args, got, want)
		}
	}
}

func TestPicturesAreSmallValidSVGEvenOfNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "limit.svg")
	for _, args := range []string{
		"--calls 1", "--calls 5", "--calls 50k", "--load 9/s", "--load 1/day --random", "--load 1/h --duration 90day --shed",
		"--load 1/s --duration 1ns", "--load 1e-300/s --duration 106000day --idle 105000day --busy 105000day",
	} {
		got := runSimulate(t, `--limit 5/s --limit unlimited `+args, "--svg", file)
		svg, err := os.ReadFile(file)
		if got.code != 0 || got.stdout == "" || err != nil {
			t.Fatalf("%s: %s %v", args, got.stderr, err)
		}
		var picture struct {
			Text []string `xml:"g>text"`
		}
		err = xml.Unmarshal(svg, &picture)
		if err != nil || !slices.Contains(picture.Text, "Window: 5/s") || len(svg) > 100<<10 || regexp.MustCompile("NaN|Inf").Match(svg) {
			t.Errorf("%s: %v; %d bytes with %q", args, err, len(svg), picture.Text)
		}
	}
}

type closedOutput struct{}

func (closedOutput) Write([]byte) (int, error) { return 0, errors.New("no reader") }

// A billion calls would outlast the test if they were made before being printed.
func TestSimulateStreamsAndStopsWhenItsOutputFails(t *testing.T) {
	for _, args := range []string{"--calls 1G", "--calls 1G --json", "--load 9/s", "--load 9/s --json"} {
		if code := exitCode(execute(t.Context(), strings.Fields("simulate --limit 1000/s "+args), nil, closedOutput{}, io.Discard)); code != 1 {
			t.Errorf("%s: exit code %d", args, code)
		}
	}
}
