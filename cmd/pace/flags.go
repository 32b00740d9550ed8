package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pace/pace/internal/core/spec"
)

// A flag takes a value that is not a file's name.
type flag struct {
	name, short, usage string
	suggestions        []string // for shell completion
}

func (f flag) addTo(cmd *cobra.Command, set func(text string) error) {
	cmd.Flags().FuncP(f.name, f.short, f.usage, set)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(f.name, cobra.FixedCompletions(f.suggestions, cobra.ShellCompDirectiveNoFileComp)))
}

// into returns a flag's setter that stores what parse reads.
func into[T any](value *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*value, err = parse(text)
		return err
	}
}

func asText(text string) (string, error) { return text, nil }

// parseName reads the name of a file or a key. After an unset shell variable, a
// flag gets the next flag as its value, or nothing if that was in quotes.
func parseName(text string) (string, error) {
	if text == "" || text[0] == '-' {
		return "", errors.New("expected a name that is not empty and does not start with -; is a shell variable unset?")
	}
	return text, nil
}

// explainFlag words every bad value in one way.
func explainFlag(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		// Where the reason wraps another, it only adds the value again.
		reason := cmp.Or(errors.Unwrap(bad.Unwrap()), bad.Unwrap())
		return fmt.Errorf("--%s %q: %w", bad.GetFlag().Name, bad.GetValue(), reason)
	}
	return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
}

// onlyFlags rejects a command's arguments, which are mostly a limit with no quotes.
func onlyFlags(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf(`unexpected %q; write --rate 2/s, or give a limit in quotes, as in --limit "2/s warmup 4s"`, args[0])
	}
	return nil
}

// parseTime reads a time. Only 0 needs no unit.
func parseTime(text string) (time.Duration, error) {
	if text == "0" {
		return 0, nil
	}
	return spec.ParseDuration(text)
}

func aboveZero[T int | time.Duration](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value == 0 {
			err = errors.New("expected a value above zero")
		}
		return value, err
	}
}
