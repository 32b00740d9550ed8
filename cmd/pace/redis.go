package main

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// Other users can see a command line, but not the environment.
const (
	redisURLVariable      = "PACE_REDIS_URL"
	redisPasswordVariable = "PACE_REDIS_PASSWORD"
)

// The errors of the URL parsers quote their input, password and all, so these
// stand in for them.
var (
	errRedisURL = errors.New("expected redis://HOST:PORT/DB, rediss:// for TLS, or unix:///PATH; " +
		"percent-encode a password in it, or put the password in $" + redisPasswordVariable)
	errRedisOptions = errors.New("the URL's database number or one of its options is not valid")
)

// silenceRedis keeps go-redis's own log, which quotes servers, off stderr.
var silenceRedis = sync.OnceFunc(logging.Disable)

// newRedisClient returns a client, not yet connected, for one server, for
// Sentinel if the URL has a master_name, or for a Cluster if it has an addr.
// A password in the URL goes before the one given.
func newRedisClient(address, password string) (redis.UniversalClient, error) {
	silenceRedis()
	address = strings.TrimSpace(address)
	u, err := url.Parse(address)
	if err != nil || !namesServer(u) {
		return nil, errRedisURL
	}
	switch query := u.Query(); {
	case query.Has("master_name"):
		if options, err := redis.ParseFailoverURL(address); err == nil {
			options.Password = cmp.Or(options.Password, password)
			return redis.NewFailoverClient(options), nil
		}
	case query.Has("addr"):
		if options, err := redis.ParseClusterURL(address); err == nil {
			options.Password = cmp.Or(options.Password, password)
			return redis.NewClusterClient(options), nil
		}
	default:
		if options, err := redis.ParseURL(address); err == nil {
			options.Password = cmp.Or(options.Password, password)
			return redis.NewClient(options), nil
		}
	}
	return nil, errRedisOptions
}

// namesServer is false also where a bare /, ? or # in a password has ended the
// host early, which would make the start of the password a port to connect to.
func namesServer(u *url.URL) bool {
	if strings.Contains(u.RawQuery+u.Fragment, "@") {
		return false
	}
	if u.Scheme == "unix" {
		return u.Host == "" && u.Path != ""
	}
	return (u.Scheme == "redis" || u.Scheme == "rediss") && u.Hostname() != "" && !strings.Contains(u.Path, "@")
}
