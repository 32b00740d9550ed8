package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/pace/pace"
)

// limiterFlags are limitFlags and the flags that say where the limit is kept.
type limiterFlags struct {
	*limitFlags
}

// addLimiterFlags is addLimitFlags for a command that takes real permits.
func addLimiterFlags(cmd *cobra.Command, stores time.Duration) *limiterFlags {
	return &limiterFlags{limitFlags: addLimitFlags(cmd, stores)}
}

// open returns the limiter that the flags describe. Call release when done.
func (f *limiterFlags) open() (_ pace.Acquirer, release func(), _ error) {
	limit, err := f.limit()
	if err != nil {
		return nil, nil, err
	}
	return pace.New(limit), func() {}, nil
}
