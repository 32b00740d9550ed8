package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// roleVariable makes the test binary play another program.
const roleVariable = "PACE_TEST_ROLE"

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) == "pace" {
		main()
	}
	os.Exit(m.Run())
}

// outcome is what a user sees of a command.
type outcome struct {
	stdout, stderr string
	code           int
}

// runPace runs a command line in this process, so it works under synctest.
func runPace(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	code := exitCode(execute(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr))
	return outcome{stdout.String(), stderr.String(), code}
}

// paceProcess prepares a command line to run as a process of its own.
func paceProcess(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"=pace", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestVersionGoesToStdout(t *testing.T) {
	got := runPace(t, "", "--version")
	if got.code != 0 || !strings.HasPrefix(got.stdout, "pace version ") {
		t.Errorf("got %+v", got)
	}
}

func TestUnknownFlagPointsToHelp(t *testing.T) {
	cmd := paceProcess(t, "--speed")
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "pace --help") {
		t.Errorf("%v: %s", cmd.ProcessState, out)
	}
}

func TestHelpIsNotPrintedInPlaceOfACompletionScript(t *testing.T) {
	for _, line := range []string{"completion", "completion tcsh", "completion /bin/bash"} {
		if got := runPace(t, "", strings.Fields(line)...); got.code != 1 || got.stdout != "" || !strings.Contains(got.stderr, "zsh") {
			t.Errorf("%s: got %+v", line, got)
		}
	}
	if got := runPace(t, "", "completion", "bash"); got.code != 0 || !strings.Contains(got.stdout, "complete ") {
		t.Errorf("got %+v", got)
	}
}
