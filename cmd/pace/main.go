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

	"github.com/spf13/cobra"
)

func main() {
	os.Exit(execute(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pace",
		Short: "Do things at a steady rate",
		Example: `  # Two tasks a second
  seq 5 | pace run --rate 2/s -- echo task {}`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath())
	})
	for _, newCommand := range []func() *cobra.Command{
		// One line for each command.
		newRunCommand,
		newWaitCommand,
		newPipeCommand,
		newSimulateCommand,
	} {
		root.AddCommand(newCommand())
	}
	return root
}

// execute runs one command line, reports its error and returns the exit code.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra reads nil as os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	report(stderr, err)
	if coded, ok := errors.AsType[exitCoder](err); ok {
		return coded.exitCode()
	}
	return 1
}

// report prints an error under the program's name, which the library's errors
// already begin with.
func report(stderr io.Writer, err error) {
	fmt.Fprintln(stderr, "pace:", hidePasswords(strings.TrimPrefix(err.Error(), "pace: ")))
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
