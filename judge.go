package pace

import (
	"context"
	"hash/maphash"
	"sync"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/table"
)

// keyspace is what a Keyed shares with all that its Under returns.
type keyspace struct {
	swapper
	table  *table.Table
	seed   maphash.Seed
	judges judgeCache
	bounds bounds
	wall   model.Wall // made once, for all rules

	changing sync.Mutex // for SetLimit on what Under returned
}

// A judge is the store of a keyspace's lines for calls under one limit.
type judge struct {
	*keyspace
	limit *table.Limit
}

func (j *judge) isOwn() bool { return j.limit == j.table.Own() }

func (j *judge) settle(_ context.Context, key uint64, receipt queue.Receipt, actual int, cancel bool) error {
	settle(j, key, receipt, actual, cancel)
	return nil
}

func (j *judge) release(key uint64) {
	if !j.table.Release(key, j.limit) {
		release(j, key)
	}
}

func (j *judge) open(key uint64) (*queue.Line, int64) { return j.table.Open(key, j.limit) }

func (j *judge) revisit(key uint64) (*queue.Line, int64) { return j.table.Revisit(key, j.limit) }

func (j *judge) close(key uint64, _ *queue.Line, now int64) {
	j.table.Close(key, now)
	j.table.Tend(now)
}

// A caller is the store for a call that may wait, made through what Under returned.
// Many such values share a judge, and the SetLimit of one must find its own waiters.
type caller struct {
	*judge
	id uint32
}

func (c *caller) open(key uint64) (*queue.Line, int64) {
	line, now := c.judge.open(key)
	c.table.Claim(key, c.id)
	return line, now
}
