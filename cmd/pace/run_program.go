package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// The exit codes of xargs.
const (
	exitTaskFailed = 123
	exitTaskGaveUp = 124
	exitTaskKilled = 125
	exitCannotRun  = 126
	exitNotFound   = 127
)

const defaultPlaceholder = "{}"

// A program is the command that "pace run" starts for each item.
type program struct {
	path           string
	words          []string // its name, then its arguments
	placeholder    string
	stdout, stderr io.Writer
}

// findProgram looks the command up, once for all tasks. Without a placeholder,
// an item goes in place of {}, or else last.
func findProgram(words []string, placeholder string, stdout, stderr io.Writer) (*program, error) {
	if placeholder == "" {
		placeholder = defaultPlaceholder
		if !slices.ContainsFunc(words[1:], func(word string) bool { return strings.Contains(word, placeholder) }) {
			words = append(slices.Clip(words), placeholder)
		}
	}
	name := words[0]
	path, err := exec.LookPath(name)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case errors.Is(err, exec.ErrNotFound) && onPath(name) != "":
		return nil, cannotRun(name, fmt.Errorf("%w; %q is not an executable file", fs.ErrPermission, onPath(name)))
	case err != nil && strings.Contains(name, " "):
		return nil, cannotRun(name, fmt.Errorf("%w; no shell is involved, so give the command and its arguments as separate words", errors.Unwrap(err)))
	case err != nil && strings.Contains(name, placeholder):
		return nil, cannotRun(name, fmt.Errorf("%w; %s is replaced in the arguments only", errors.Unwrap(err), placeholder))
	case err != nil:
		return nil, cannotRun(name, errors.Unwrap(err))
	case runtime.GOOS == "windows" && (extension == ".bat" || extension == ".cmd"):
		return nil, cannotRun(name, errors.New("Windows runs a batch file in a shell, which would read the input as commands; for input that you trust, put 'cmd /c' first")) //nolint:staticcheck // a proper name
	}
	return &program{path, words, placeholder, stdout, stderr}, nil
}

// onPath returns what PATH holds under a command's name, whether or not it can run.
func onPath(name string) (path string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil && name != "" {
			return path
		}
	}
	return ""
}

func cannotRun(name string, err error) error {
	code := exitCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = exitNotFound
	}
	return exitError{code, fmt.Errorf("cannot run %q: %w", name, err)}
}

// start runs the program on one item, with no input of its own.
func (p *program) start(it item) (task, error) {
	words := slices.Clone(p.words)
	for i := 1; i < len(words); i++ {
		words[i] = strings.ReplaceAll(words[i], p.placeholder, it.text)
	}
	cmd := &exec.Cmd{Path: p.path, Args: words, Stdout: p.stdout, Stderr: p.stderr}
	switch err := cmd.Start(); {
	case err == nil:
		return process{cmd, it.position}, nil
	case errors.Is(err, syscall.E2BIG):
		return nil, fmt.Errorf("%v makes the arguments too long for this system", it.position)
	case errors.Is(err, syscall.ENOEXEC):
		return nil, cannotRun(words[0], fmt.Errorf("%w; a script needs a first line such as #!/bin/sh", syscall.ENOEXEC))
	case errors.Is(err, syscall.ENOENT): // though findProgram found it
		return nil, cannotRun(words[0], fmt.Errorf("%w; if it is a script, check the program in its #! line, and that the line ends in LF, not CRLF", syscall.ENOENT))
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.EMFILE):
		return nil, fmt.Errorf("%w: %w", errNoMoreProcesses, err)
	default:
		return nil, cannotRun(words[0], err)
	}
}

// A process is a task that the operating system runs.
type process struct {
	cmd *exec.Cmd
	at  position
}

func (p process) signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) } // it may have ended

func (p process) wait() (failed bool, fatal error) {
	err := p.cmd.Wait()
	exit, ended := errors.AsType[*exec.ExitError](err)
	if !ended {
		return err != nil, err
	}
	switch status := exit.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		return true, exitError{exitTaskKilled, fmt.Errorf("the task for %v died by signal %d (%v)", p.at, status.Signal(), status.Signal())}
	case status.ExitStatus() == 255:
		return true, exitError{exitTaskGaveUp, fmt.Errorf("the task for %v exited with 255", p.at)}
	}
	return true, nil
}
