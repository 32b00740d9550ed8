package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/pace/pace"
	"github.com/pace/pace/pacefile"
	"github.com/pace/pace/paceredis"
)

// limiterFlags are limitFlags and the flags that say where the limit is kept.
type limiterFlags struct {
	*limitFlags
	stateFile, redisURL, redisKey string
}

// addLimiterFlags is addLimitFlags for a command that takes real permits.
func addLimiterFlags(cmd *cobra.Command, stores time.Duration) *limiterFlags {
	f := &limiterFlags{limitFlags: addLimitFlags(cmd, stores)}
	cmd.Flags().Func("state", "share the limit with all who name this `FILE`", into(&f.stateFile, parseName))
	flag{"redis", "", "share the limit through the Redis at this `URL` (or $" + redisURLVariable + ")", nil}.addTo(cmd, into(&f.redisURL, asText))
	flag{"key", "", "the limit's `NAME` in Redis; a password can be in $" + redisPasswordVariable, nil}.addTo(cmd, into(&f.redisKey, parseName))
	return f
}

// shared reports whether the flags ask for a limit that outlives this process.
// An empty value counts: an unset shell variable must not lift a shared limit.
func (f *limiterFlags) shared() bool { return f.given("state") || f.inRedis() }

func (f *limiterFlags) inRedis() bool { return f.given("redis") || f.given("key") }

// open returns the limiter that the flags describe. Call release when done.
func (f *limiterFlags) open() (_ pace.Acquirer, release func(), _ error) {
	limit, err := f.limit()
	switch {
	case err != nil:
		return nil, nil, err
	case !f.shared():
		return pace.New(limit), func() {}, nil
	case f.inRedis():
		return f.openRedis(limit)
	}
	limiter, err := pacefile.New(f.stateFile, limit)
	return limiter, func() {}, err
}

func (f *limiterFlags) openRedis(limit pace.Limit) (_ pace.Acquirer, release func(), _ error) {
	source, address := "--redis", f.redisURL
	if !f.given("redis") {
		source, address = "$"+redisURLVariable, os.Getenv(redisURLVariable)
	}
	switch {
	case f.given("state"):
		return nil, nil, errors.New("a limit is kept in one place: give --state, or --redis and --key, not both")
	case f.redisKey == "":
		return nil, nil, errors.New("give the limit a name in Redis, as in --key api")
	case address == "":
		return nil, nil, fmt.Errorf("--key needs a server: give its URL in --redis or $%s", redisURLVariable)
	}
	client, release, err := newRedisClient(address, os.Getenv(redisPasswordVariable))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", source, err)
	}
	return paceredis.New(client, f.redisKey, limit, paceredis.Timeout(redisTimeout)).For(""), release, nil
}
