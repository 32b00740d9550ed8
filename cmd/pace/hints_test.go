package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	valueHint = regexp.MustCompile(`(?:try|write| or) "([^"]+)"`)
	flagHint  = regexp.MustCompile(`(?:write|or) (--rate|--limit) (?:'([^']+)'|([^\s,;]+))`)
)

// hintsIn returns each flag and value that a message offers in place of a bad
// value of flag.
func hintsIn(message, flag string) (hints [][]string) {
	for _, hint := range valueHint.FindAllStringSubmatch(message, -1) {
		hints = append(hints, []string{flag, hint[1]})
	}
	for _, hint := range flagHint.FindAllStringSubmatch(message, -1) {
		hints = append(hints, []string{hint[1], hint[2] + hint[3]})
	}
	return hints
}

func TestEveryHintWorksAsTyped(t *testing.T) {
	for _, c := range []struct{ flag, value, after, want string }{
		{"--rate", "10M", "", "10MiB/s"},
		{"--rate", "200K", "", "200KiB/s"},
		{"--rate", "200k", "", "200kB/s"},
		{"--rate", "4m", "", "4MiB/s"},
		{"--rate", "4m/s", "", "4MiB/s"},
		{"--rate", "1.5g", "", "1.5GiB/s"},
		{"--rate", "10Mi", "", "10MiB/s"},
		{"--rate", "10MiB", "", "10MiB/s"},
		{"--rate", "10mb", "", "1.25MB/s"},
		{"--rate", "100Mbit", "", "12.5MB/s"},
		{"--rate", "5000", "", "5000B/s"},
		{"--rate", "0", "", "unlimited"},
		{"--rate", "10k", "--lines", "10k/s"},
		{"--rate", "4m", "--lines", "4M/s"},
		{"--rate", "1,000/s", "--lines", "1000/s"},
		{"--rate", "1000-H", "", "1000/h"},
		{"--rate", "5r/s burst=10 nodelay", "", "5/s burst 10"},
		{"--rate", "2/s warmup 4s", "", "2/s warmup 4s"},
		{"--rate", "1GB/month", "", "1000000000/calendar month"},
		{"--rate", "9/calendar day in Asia/Tokyo", "", "9/calendar day in Asia/Tokyo"},
		{"--limit", "1000-H", "", "1000/h"},
		{"--limit", "5r/s burst=10 nodelay", "", "5/s burst 10"},
		{"--limit", "5Mb/s", "", "5MB/s smooth"},
		{"--limit", "5kB/s", "", "5000/s burst 5000"},
		{"--limit", "100/month", "", "100/calendar month"},
		{"--burst", "4m", "--rate=1/s", "4M"},
		{"--burst", "64kb", "--rate=1/s", "64kB"},
		{"--burst", "1,000", "--rate=1/s", "1000"},
		{"--warmup", "1month", "--rate=1/s", "30day"},
		{"--warmup", "5M", "--rate=1/s", "5min"},
		{"--start-rate", "1", "--rate=9/s --warmup=1s", "1/s"},
	} {
		pipe := func(flagAndValue ...string) outcome {
			return runPace(t, "", slices.Concat([]string{"pipe"}, flagAndValue, strings.Fields(c.after))...)
		}
		got := pipe(c.flag, c.value)
		hints := hintsIn(got.stderr, c.flag)
		if got.code != 1 || !slices.ContainsFunc(hints, func(hint []string) bool { return hint[1] == c.want }) {
			t.Errorf("got %+v; want the hint %s", got, c.want)
		}
		for _, hint := range hints {
			if again := pipe(hint...); again.code != 0 {
				t.Errorf("%sbut %s", got.stderr, again.stderr)
			}
		}
	}
}

func TestAMistypedFlagIsNamedWithoutItsValue(t *testing.T) {
	t.Chdir(t.TempDir())
	for flag, name := range map[string]string{
		"-phush": "-p", "-aHush\"hush": "-a", "-password=hush": "-p", "--password=hush": "--password", "--passwordhush": "--password",
		"--auth:hush": "--auth", "--pw hush": "--pw", "--Rate=hush": "--Rate", "---pass=hush": "", "--=hush": "",
	} {
		for _, line := range []string{
			"FLAG", "FLAG wait", "help FLAG", "wait FLAG", "run FLAG echo", "simulate FLAG",
			"wait --state FLAG", "wait -r1/s --key FLAG", "wait --rate FLAG", "wait -- FLAG", "pipe -r1/s -- FLAG", "run -r1/s -- FLAG",
		} {
			words := strings.Fields(line)
			words[slices.Index(words, "FLAG")] = flag
			got := runPace(t, "", words...)
			if got.code == 0 || strings.Contains(got.stdout+got.stderr, "hush") || !strings.Contains(got.stderr, name) {
				t.Errorf("%q: got %+v", words, got)
			}
		}
	}
	if got := runPace(t, "", "pipe", "-qphush"); !strings.HasPrefix(got.stderr, "pace: unknown flag: -p;") {
		t.Errorf("got %+v", got)
	}
}
