package paceredis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A remedy is what to do about the error of a run.
type remedy uint8

const (
	giveUp     remedy = iota
	sendSource        // the server does not know the script
	sendApart         // its keys are on several servers
	sendAgain         // on another connection, as this one is broken or leads to a replica
	sendLater         // the server is about to be ready
)

// remedyFor goes by what Redis and go-redis say. A broken connection is the one case
// in which the script may have run; its marks then keep it from running twice.
func remedyFor(err error) remedy {
	if _, replied := errors.AsType[redis.Error](err); replied {
		switch {
		case says(err, "NOSCRIPT"):
			return sendSource
		case says(err, "CROSSSLOT"):
			return sendApart
		case says(err, "READONLY"):
			return sendAgain
		case says(err, "LOADING", "CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN"):
			return sendLater
		}
		return giveUp
	}
	// A server that is silent or unreachable would be so again.
	op, isOp := errors.AsType[*net.OpError](err)
	timeout, isNet := errors.AsType[net.Error](err)
	if err == nil || isOp && op.Op == "dial" || isNet && timeout.Timeout() || errors.Is(err, context.Canceled) || errors.Is(err, redis.ErrClosed) {
		return giveUp
	}
	return sendAgain
}

// says looks anywhere in an error, as older servers wrap what a script was told.
func says(err error, words ...string) bool {
	for _, word := range words {
		if strings.Contains(err.Error(), word) {
			return true
		}
	}
	return false
}

// failure tells a server that can never run the script from an outage, which a
// Fallback would otherwise hide for good.
func failure(err error, single bool) error {
	if _, replied := errors.AsType[redis.Error](err); !replied {
		return outage(err)
	}
	if _, cause, found := strings.Cut(err.Error(), "UNSUPPORTED "); found {
		return errors.New("paceredis: this server can never run the script: " + cause)
	}
	switch {
	case says(err, "NOPERM", "ACL failure", "The user executing the script"):
		return fmt.Errorf("paceredis: the user's ACL does not let it run the script: %w", err)
	case says(err, "unknown command", "Unknown Redis command", "non deterministic commands") && !says(err, "auth", "AUTH"):
		return fmt.Errorf("paceredis: this server can never run the script: %w", err)
	case single && redis.HasErrorPrefix(err, "MOVED "):
		return fmt.Errorf("paceredis: the server is part of a Cluster, which takes a redis.ClusterClient: %w", err)
	}
	return outage(err)
}
