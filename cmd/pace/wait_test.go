package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pace/pace/internal/test/redistest"
)

// eachPlace runs a test with the flags for each place that can keep a limit.
func eachPlace(t *testing.T, test func(t *testing.T, with func(line string) []string)) {
	for name, place := range map[string]func(*testing.T) []string{
		"file":  func(t *testing.T) []string { return []string{"--state", filepath.Join(t.TempDir(), "state")} },
		"Redis": func(t *testing.T) []string { return []string{"--redis", redistest.Start(t).URL(), "--key", "{a b}"} },
	} {
		t.Run(name, func(t *testing.T) {
			flags := place(t)
			test(t, func(line string) []string {
				words := strings.Fields(line)
				return slices.Concat(words[:1], flags, words[1:])
			})
		})
	}
}

func TestProcessesThatShareAQuotaGetExactlyThat(t *testing.T) {
	eachPlace(t, func(t *testing.T, with func(string) []string) {
		var passed atomic.Int64
		var scripts sync.WaitGroup
		for range 8 {
			scripts.Go(func() {
				for range 5 {
					cmd := paceProcess(t, with("wait --limit 17/h --timeout 1min")...)
					if out, err := cmd.CombinedOutput(); err == nil {
						passed.Add(1)
					} else if cmd.ProcessState.ExitCode() != exitNotYet || !strings.Contains(string(out), "retry after") {
						t.Errorf("%v: %s", err, out)
					}
				}
			})
		}
		scripts.Wait()
		if passed.Load() != 17 {
			t.Errorf("%d passed", passed.Load())
		}
	})
}

func TestProcessesThatWaitKeepToOneRate(t *testing.T) {
	eachPlace(t, func(t *testing.T, with func(string) []string) {
		began := time.Now()
		var scripts sync.WaitGroup
		for range 11 {
			scripts.Go(func() {
				if out, err := paceProcess(t, with("wait --rate 20/s")...).CombinedOutput(); err != nil || len(out) > 0 {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
		scripts.Wait()
		if took := time.Since(began); took < 500*time.Millisecond {
			t.Errorf("all passed in %v", took)
		}
	})
}

func TestRunAndWaitShareALimit(t *testing.T) {
	if _, err := exec.LookPath("true"); err != nil {
		t.Skip(err)
	}
	eachPlace(t, func(t *testing.T, with func(string) []string) {
		for _, step := range []struct {
			line string
			code int
		}{
			{"run --limit 5/h -j1 true", 0},
			{"wait --limit 5/h -t0 -n4", exitNotYet},
			{"wait --limit 5/h -t0 -n6", 1},
			{"wait --limit 5/h -t0 -n3", 0},
			{"wait --limit 5/h -t0", exitNotYet},
			{"wait --limit 6/h -t0", 0},
			{"wait --limit 6/h -t0", exitNotYet},
		} {
			if got := runPace(t, "a\nb\n", with(step.line)...); got.code != step.code {
				t.Fatalf("%s: got %+v; want exit code %d", step.line, got, step.code)
			}
		}
	})
}

func TestNoMistakeLiftsASharedLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(redisURLVariable, "")
	if err := os.WriteFile("notes", []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		"":                        "give --state FILE",
		"--state=":                `--state "": expected a name`,
		"--state notes":           `"notes": pace did not write it`,
		"--state no/such":         `"no/such": cannot open it`,
		"--state s --key k":       "not both",
		"--redis=":                "--key api",
		"--redis= --key k":        "needs a server",
		"--key k":                 "needs a server",
		"--state s --timeout 5":   "such as 10s",
		"--state s --timeout=":    "such as 10s",
		"--state s --timeout=-1s": "such as 10s",
		"--state s --permits=-1":  "such as 20",
		"--state s extra":         "extra",
	} {
		if got := runPace(t, "", strings.Fields("wait --rate 1/s "+flags)...); got.code != 1 || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: got %+v; want a mention of %q", flags, got, want)
		}
	}
	if _, err := os.Stat("s"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a bad command line made its state file: %v", err)
	}
}

func TestUnsetVariableDoesNotMakeTheNextFlagALimitsName(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(redisURLVariable, "")
	for _, line := range []string{
		"run -r 1/s --state -- go", "pipe -r 1/s --state -q", "wait -r 1/s --state --timeout=0",
		"wait -r 1/s --state --timeout 0", "wait -r 1/s --key -t0",
	} {
		if got := runPace(t, "version", strings.Fields(line)...); got.code != 1 || !strings.Contains(got.stderr, "variable unset") {
			t.Errorf("%s: got %+v", line, got)
		}
	}
	if made, err := os.ReadDir("."); len(made) > 0 || err != nil {
		t.Errorf("made %v, %v", made, err)
	}
}
