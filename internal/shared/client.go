package shared

import (
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/model"
)

// DefaultMaxWaiters is as in memory.
const DefaultMaxWaiters = 1 << 20

// Config is how a Client reaches its store.
type Config struct {
	Store Store
	// Encode gives a Limit its Encoded form.
	Encode     func(*model.Rule) string
	MaxWaiters int64
	// CountsPlaces says that the store has a bound on calls in flight.
	CountsPlaces bool
	// Timeout, unless it is 0, bounds how long a call waits for a visit to take it.
	Timeout time.Duration
	// Unanswered words the error of a call whose time ran out before the store answered.
	Unanswered func(cause error) error
}

// A Client is the lines of one process on one set of keys.
type Client struct {
	Config
	epoch  time.Time
	seed   maphash.Seed
	limits knownLimits
	// ticketed counts the lines that have a ticket, and so visit by themselves.
	ticketed atomic.Int64
	shards   [shardCount]shard
}

// A View is a Client's keys under one limit.
type View struct {
	client *Client
	limit  atomic.Pointer[Limit]
	under  bool
}

// New returns a new process's view of a store. It fails if limit is invalid.
func New(config Config, limit pace.Limit) (*View, error) {
	view := &View{client: &Client{Config: config, epoch: time.Now(), seed: maphash.MakeSeed()}}
	return view, view.SetLimit(limit)
}

// Under returns a view of the same keys that judges them by limit.
func (v *View) Under(limit pace.Limit) (*View, error) {
	under := &View{client: v.client, under: true}
	return under, under.SetLimit(limit)
}

// Limit returns the view's limit.
func (v *View) Limit() pace.Limit { return v.limit.Load().Value }

// SetLimit changes the view's limit, for those who wait under it too.
func (v *View) SetLimit(limit pace.Limit) error {
	old := v.limit.Load()
	if old != nil && old.Value == limit {
		return nil
	}
	var compiled *Limit
	var err error
	if v.under {
		compiled, err = v.client.known(limit)
	} else {
		compiled, err = v.client.compile(limit, time.Now())
	}
	if err != nil {
		return err
	}
	if v.limit.Store(compiled); old != nil {
		v.client.eachLine(func(l *line) {
			if l.view == v && !l.idle() {
				l.change()
			}
		})
	}
	return nil
}

func (c *Client) now() int64 { return int64(time.Since(c.epoch)) }

func (c *Client) shardOf(key string) (_ *shard, hash uint64) {
	hash = maphash.String(c.seed, key)
	return &c.shards[hash%shardCount], hash / shardCount
}

// lock returns the line of a key, locked.
func (c *Client) lock(key string, view *View) *line {
	s, hash := c.shardOf(key)
	return s.lock(c, key, hash, view)
}

// eachLine calls change on every line in turn, locked.
func (c *Client) eachLine(change func(*line)) {
	var lines []*line
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		for _, l := range s.lines {
			lines = append(lines, l)
		}
		s.mu.Unlock()
	}
	for _, l := range lines {
		l.shard.mu.Lock()
		change(l)
		l.unlock()
	}
}
