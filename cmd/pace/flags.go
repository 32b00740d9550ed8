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

// explainFlag words the errors of parsing flags.
func explainFlag(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return badValue(bad.GetFlag().Name, bad.GetValue(), bad.Unwrap())
	}
	// These two of pflag's errors repeat the whole argument, which may hold a password.
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := "--" + unknown.GetSpecifiedName()
		if unknown.GetSpecifiedShortnames() != "" {
			name = "-" + string([]rune(unknown.GetSpecifiedShortnames())[0])
		}
		err = fmt.Errorf("unknown flag: %s", flagName(name))
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		err = errors.New("a flag is one or two dashes and a name")
	}
	return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
}

func badValue(flag, value string, reason error) error {
	// Where the reason wraps another, it only adds the value again.
	return fmt.Errorf("--%s %q: %w", flag, value, cmp.Or(errors.Unwrap(reason), reason))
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
