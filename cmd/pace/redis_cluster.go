package main

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// A command is short-lived, so it skips the exchanges that only pay off later.
func noNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func newClusterClient(o redis.ClusterOptions, seed string) *redis.ClusterClient {
	o.Addrs, o.DialerRetries = []string{seed}, 1
	o.DisableIdentity, o.DisableRoutingPolicies, o.MaintNotificationsConfig = true, true, noNotifications()
	return redis.NewClusterClient(&o)
}

// joinCluster returns a client of whichever seed first tells the Cluster's layout.
// go-redis would ask them one at a time, and wait for each that is frozen.
func joinCluster(o *redis.ClusterOptions) (redis.UniversalClient, error) {
	winner, failures := make(chan *redis.ClusterClient, 1), make(chan error, len(o.Addrs))
	var won atomic.Bool
	for _, seed := range o.Addrs {
		go func() {
			client := newClusterClient(*o, seed)
			_, err := client.MasterForKey(context.Background(), "")
			if err == nil && won.CompareAndSwap(false, true) {
				winner <- client
				return
			}
			client.Close()
			if err != nil {
				failures <- err
			}
		}()
	}
	var err error
	for range o.Addrs {
		select {
		case client := <-winner:
			return client, nil
		case err = <-failures:
		}
	}
	return nil, err
}

// newNodeClient returns a client of one server, which follows the key if that server
// turns out to be part of a Cluster.
func newNodeClient(o *redis.Options) (_ *redis.Client, release func()) {
	o.DisableIdentity, o.DialerRetries, o.MaintNotificationsConfig = true, 1, noNotifications()
	f := &follower{cluster: sync.OnceValue(func() *redis.ClusterClient {
		return newClusterClient(redis.ClusterOptions{
			Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig, Protocol: o.Protocol,
			ClientName: o.ClientName, DialTimeout: o.DialTimeout, ReadTimeout: o.ReadTimeout,
		}, o.Addr)
	})}
	client := redis.NewClient(o)
	client.AddHook(f)
	return client, func() {
		if client.Close(); f.moved.Load() {
			f.cluster().Close()
		}
	}
}

// A follower is a hook that sends commands to the Cluster once one has been redirected.
type follower struct {
	moved   atomic.Bool
	cluster func() *redis.ClusterClient
}

func (f *follower) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !f.moved.Load() {
			if err := next(ctx, cmd); !redis.HasErrorPrefix(err, "MOVED ") && !redis.HasErrorPrefix(err, "ASK ") {
				return err
			}
			f.moved.Store(true)
		}
		return f.cluster().Process(ctx, cmd)
	}
}

func (*follower) DialHook(next redis.DialHook) redis.DialHook { return next }

// The command has one key, and so sends no pipeline.
func (*follower) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
