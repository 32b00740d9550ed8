package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func limitFrom(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := &cobra.Command{}
	flags := addLimitFlags(cmd, 10*time.Millisecond)
	if err := cmd.ParseFlags(args); err != nil {
		return "", explainFlag(cmd, err)
	}
	limit, err := flags.limit()
	return limit.String(), err
}

func TestFlagsDescribeOneLimit(t *testing.T) {
	for args, want := range map[string]string{
		"--rate 2/s":                          "2/s smooth burst 0",
		"--rate 99/s":                         "99/s smooth burst 0",
		"--rate 100/s":                        "100/s smooth burst 1",
		"--rate 2900/s":                       "2900/s smooth burst 29",
		"--rate 2/s --burst 5":                "2/s burst 5",
		"--rate 1k/s --burst 0":               "1000/s smooth burst 0",
		"--rate 1MB/s --burst 64KiB":          "1000000/s burst 65536",
		"--rate 500/s --warmup 1min":          "500/s warmup 1min",
		"-r 9/s --warmup 5s --start-rate 1/s": "9/s warmup 5s from 1/s",
		"--rate 5/s --warmup 0s --burst 2":    "5/s warmup 0s burst 2",
		"--rate unlimited":                    "unlimited",
		"--rate unlimited --warmup 1s":        "unlimited",
		"--limit 100/min":                     "100/min",
		"--limit 9/h --limit 99/day -r 1/ms":  "1/ms smooth burst 10, 9/h, 99/day",
	} {
		if got, err := limitFrom(t, strings.Fields(args)...); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", args, got, err, want)
		}
	}
}

func TestBadFlagsGiveASpellingThatWorks(t *testing.T) {
	for args, want := range map[string]string{
		"":                               "--rate 2/s",
		"--rate=":                        "2/s",
		"--rate fast":                    "2/s",
		"--rate 5":                       "2/s",
		"--rate 0/s":                     "2/s",
		"--limit 0.5/s":                  "0.5/s smooth",
		"--limit 5/s --burst 2":          "need --rate",
		"--rate 5/s --burst -1":          "such as 20",
		"--rate 5/s --burst 1.5":         "such as 20",
		"--rate 5/s --burst 1;2/min":     "such as 20",
		"--rate 5/s --burst 1;unlimited": "such as 20",
		"--rate 5/s --rate 900/min":      "with --limit",
		"--rate 5/x":                     `--rate "5/x": found "x"`,
		"--rate 5/s --start-rate 1/s":    "--warmup 10s",
		"--rate 5/s --warmup 1s --start-rate 6/s":  "above the rate",
		"--limit 5/s --warmup 1s --start-rate 1/s": "need --rate",
		"--rate 5/s --warmup 10":                   "such as 10s",
	} {
		if _, err := limitFrom(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want a mention of %q", args, err, want)
		}
	}
}
