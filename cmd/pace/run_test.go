//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// runTasks runs "pace run" as a process, one task at a time.
func runTasks(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := paceProcess(t, append([]string{"run", "--rate", "unlimited", "-j1"}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestItemsReachTheCommandAsText(t *testing.T) {
	for _, c := range []struct {
		stdin, args, want string
	}{
		{"1\n2\n", "-- echo task {}", "task 1\ntask 2\n"},
		{"a b\n", "printf [%s] x", "[x][a b]"},
		{"{}$(id);*\n", "printf [%s] {}.{} y", "[{}$(id);*.{}$(id);*][y]"},
		{"a\nb\x00\x00", "-0 printf [%s]", "[a\nb][]"},
		{"a\n", "printf [%s] --rate 1/h -0 --help --", "[--rate][1/h][-0][--help][--][a]"},
		{"-\n" + strings.Repeat("\n", 1<<20) + "-\n", "cat", ""},
		{"", "echo", ""},
		{"7\n", `-I % echo {"id":%,"opts":{}} %%`, `{"id":7,"opts":{}} 77` + "\n"},
		{"ID\n", "-IID echo ID.ID", "ID.ID\n"},
		{"7\n", `--replace=% echo {"opts":{}}`, `{"opts":{}}` + "\n"},
	} {
		if got := runTasks(t, c.stdin, strings.Fields(c.args)...); got != (outcome{stdout: c.want}) {
			t.Errorf("%s: got %+v; want %q", c.args, got, c.want)
		}
	}
}

func TestExitCodesFollowXargs(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"data": 0o644, "echo": 0o644, "script": 0o755} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("echo ran\n"), mode); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Mkdir(filepath.Join(dir, "folder"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	shell := []string{"sh", "-c"}
	for _, c := range []struct {
		stdin string
		args  []string
		want  outcome
	}{
		{"true\nexit 127\nexit 200\necho on", shell, outcome{"on\n", "4 started; 2 failed, the first at line 2", 123}},
		{"false\nexit 255\necho on", shell, outcome{"", "line 2 exited with 255; 2 started, up to line 2", 124}},
		{"kill -9 $$\necho on", shell, outcome{"", "line 1 died by signal 9", 125}},
		{"a", []string{filepath.Join(dir, "data")}, outcome{"", "permission denied", 126}},
		{"a", []string{filepath.Join(dir, "script")}, outcome{"", "#!/bin/sh", 126}},
		{"a", []string{filepath.Join(dir, "missing")}, outcome{"", "no such file", 127}},
		{"a", []string{"echo {}"}, outcome{"", "separate words", 127}},
		{"a", []string{"{}"}, outcome{"", "arguments only", 127}},
		{"a\n" + strings.Repeat("x", 1<<20), []string{"echo"}, outcome{"a\n", "line 2 is longer", 1}},
		{strings.Repeat("x", 100_000), []string{"echo", strings.Repeat("{}", 100)}, outcome{"", "line 1 makes the arguments too long", 1}},
		{"a", []string{"data"}, outcome{"", "not an executable file", 126}},
		{"a", []string{"folder"}, outcome{"", "not an executable file", 126}},
		{"a", []string{"echo"}, outcome{"a\n", "", 0}},
		{"a", []string{"missing"}, outcome{"", "not found", 127}},
		{"a", []string{""}, outcome{"", "not found", 127}},
		{"a", []string{"-I", "", "echo"}, outcome{"", "-I %", 1}},
		{"a", []string{"-I", "--", "echo"}, outcome{"", "-I %", 1}},
		{"a", nil, outcome{"", "give a command", 1}},
		{"a", []string{"--jobs=-1", "echo"}, outcome{"", "from 1 to 8192", 1}},
	} {
		if got := runTasks(t, c.stdin, c.args...); got.code != c.want.code || got.stdout != c.want.stdout || !strings.Contains(got.stderr, c.want.stderr) {
			t.Errorf("got %+v; want %+v", got, c.want)
		}
	}
}

func TestScriptSavedWithCRLFIsNotJustCalledMissing(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script")
	if err := os.WriteFile(script, []byte("#!/bin/sh\r\necho hello\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := runTasks(t, "a", script); got.code != exitNotFound || !strings.Contains(got.stderr, "CRLF") {
		t.Errorf("got %+v", got)
	}
}

// job is "pace run" in a process group of its own, as a shell would start it.
type job struct {
	*exec.Cmd
	t      *testing.T
	output *bufio.Reader
}

// startJob runs script as the first of two tasks, an hour apart, until it says "ready".
func startJob(t *testing.T, script string) job {
	t.Helper()
	cmd := paceProcess(t, "run", "--rate", "1/h", "sh", "-c", script)
	cmd.Stdin, cmd.SysProcAttr = strings.NewReader("1\n2\n"), &syscall.SysProcAttr{Setpgid: true}
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	j := job{cmd, t, bufio.NewReader(output)}
	j.expect("ready")
	return j
}

func (j job) expect(text string) {
	j.t.Helper()
	if line, err := j.output.ReadString('\n'); !strings.Contains(line, text) {
		j.t.Fatalf("got %q, %v; want %q", line, err, text)
	}
}

func (j job) send(pid int, sig syscall.Signal) {
	j.t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		j.t.Fatal(err)
	}
}

func (j job) expectEnd(sig syscall.Signal, text string) {
	j.t.Helper()
	rest, _ := io.ReadAll(j.output)
	if err := j.Wait(); j.ProcessState.Sys().(syscall.WaitStatus).Signal() != sig || !strings.Contains(string(rest), text) {
		j.t.Errorf("got %v, %q; want %v, %q", err, rest, sig, text)
	}
}

func TestInterruptStartsNoMoreAndLetsTasksEnd(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "gate")
	j := startJob(t, "echo ready; until [ -e '"+gate+"' ]; do sleep 0.02; done; echo finished $0")
	j.send(j.Process.Pid, syscall.SIGINT)
	j.expect("waiting for 1 running")
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	j.expectEnd(syscall.SIGINT, "finished 1\npace: interrupted; 1 started, up to line 1; none failed\n")
}

func TestCtrlCThatKillsATaskIsStillAnInterruption(t *testing.T) {
	j := startJob(t, "trap 'kill -9 $$' INT; echo ready; while :; do sleep 0.02; done")
	j.send(-j.Process.Pid, syscall.SIGINT)
	j.expectEnd(syscall.SIGINT, "interrupted; 1 started, up to line 1; 1 failed")
}

func TestEachCtrlCIsFirmer(t *testing.T) {
	j := startJob(t, "trap 'echo stubborn' TERM; echo ready; while :; do sleep 0.02; done")
	for _, answer := range []string{"Ctrl-C again", "stubborn", "interrupted"} {
		j.send(j.Process.Pid, syscall.SIGINT)
		j.expect(answer)
	}
	j.expectEnd(syscall.SIGINT, "")
}

func TestSIGTERMReachesTheTasks(t *testing.T) {
	j := startJob(t, "trap 'echo tidied; exit' TERM; echo ready; while :; do sleep 0.02; done")
	j.send(j.Process.Pid, syscall.SIGTERM)
	j.expectEnd(syscall.SIGTERM, "tidied\npace: terminated; 1 started")
}
