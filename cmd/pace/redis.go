package main

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"sync"
	"time"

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

const (
	// silence is how long one exchange with a server may take. So a dead server fails a
	// command within a second, while a far one has the many exchanges that connecting takes.
	silence = 900 * time.Millisecond
	// redisTimeout bounds all of those together.
	redisTimeout = 15 * time.Second
)

// newRedisClient returns a client for one server, for Sentinel if the URL has a
// master_name, or for a Cluster if it has an addr. A password in the URL goes before
// the one given.
func newRedisClient(address, password string) (_ redis.UniversalClient, release func(), _ error) {
	silenceRedis()
	address = strings.TrimSpace(address)
	u, err := url.Parse(address)
	if err != nil || !namesServer(u) {
		return nil, nil, errRedisURL
	}
	dial := silence
	if u.Scheme == "rediss" {
		dial *= 2 // the handshake takes up to two more exchanges
	}
	var client redis.UniversalClient
	switch query := u.Query(); {
	case query.Has("master_name"):
		o, err := redis.ParseFailoverURL(address)
		if err != nil {
			return nil, nil, errRedisOptions
		}
		o.Password, o.DialTimeout, o.ReadTimeout = cmp.Or(o.Password, password), cmp.Or(o.DialTimeout, dial), cmp.Or(o.ReadTimeout, silence)
		o.DisableIdentity, o.DialerRetries = true, 1
		client = redis.NewFailoverClient(o)
	case query.Has("addr"):
		o, err := redis.ParseClusterURL(address)
		if err != nil {
			return nil, nil, errRedisOptions
		}
		o.Password, o.DialTimeout, o.ReadTimeout = cmp.Or(o.Password, password), cmp.Or(o.DialTimeout, dial), cmp.Or(o.ReadTimeout, silence)
		if client, err = joinCluster(o); err != nil {
			return nil, nil, err
		}
	default:
		o, err := redis.ParseURL(address)
		if err != nil {
			return nil, nil, errRedisOptions
		}
		o.Password, o.DialTimeout, o.ReadTimeout = cmp.Or(o.Password, password), cmp.Or(o.DialTimeout, dial), cmp.Or(o.ReadTimeout, silence)
		client, release = newNodeClient(o)
		return client, release, nil
	}
	return client, func() { client.Close() }, nil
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
