// Pace does things at a steady rate: it starts commands, copies streams and
// holds scripts back, alone or sharing one limit with other processes.
//
//	seq 5 | pace run --rate 2/s -- echo task {}
//
// Run "pace help" for the commands and their flags.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	_ "time/tzdata" // for a Calendar's zone, where the system has no zone files

	"github.com/spf13/cobra"
)

func main() {
	err := execute(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	if stopped, ok := errors.AsType[interruption](err); ok {
		stopped.raise()
	}
	os.Exit(exitCode(err))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pace",
		Short: "Do things at a steady rate",
		Example: `  # Two tasks a second
  seq 5 | pace run --rate 2/s -- echo task {}

  # A stream at 5 MB a second
  tar -c photos | pace pipe --rate 5MB/s > photos.tar

  # One rate for several scripts
  pace wait --rate 5/s --state api.pace && ./call-api

  # What a limit would do
  pace simulate --limit "2/s warmup 4s" --calls 8`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(newRunCommand(), newPipeCommand(), newWaitCommand(), newSimulateCommand())
	return root
}

// rejectUnknownTopics mends two of cobra's commands, which would print help and
// succeed. It follows SetOut, as the completion command keeps the output it finds.
func rejectUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Args = cobra.ArbitraryArgs
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("name a shell, as in 'pace completion bash': bash, zsh, fish or powershell")
	}
}

// execute runs one command line, and both prints and returns its error.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra reads nil as os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	rejectUnknownTopics(root)
	err := root.ExecuteContext(ctx)
	if _, bare := err.(interruption); err != nil && !bare { //nolint:errorlint // a wrapped one has more to tell
		// The library's errors begin with the program's name already.
		fmt.Fprintln(stderr, "pace:", hidePasswords(strings.TrimPrefix(strings.TrimSpace(err.Error()), "pace: "), args))
	}
	return err
}

func exitCode(err error) int {
	if coded, ok := errors.AsType[exitCoder](err); ok {
		return coded.exitCode()
	}
	if err != nil {
		return 1
	}
	return 0
}

// An exitCoder is an error that ends the program with another code than 1.
type exitCoder interface {
	error
	exitCode() int
}

// exitError gives any error an exit code.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return e.err.Error() }
func (e exitError) Unwrap() error { return e.err }
func (e exitError) exitCode() int { return e.code }

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
