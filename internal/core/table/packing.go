package table

import (
	"sync/atomic"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A Limit is a rule that keys of a table can be under. Its address is its identity.
type Limit struct {
	newest atomic.Pointer[packing] // for shards to share
}

// NewLimit returns a limit besides the table's own.
func (t *Table) NewLimit(rule *model.Rule) *Limit {
	l := new(Limit)
	l.begin(rule, t.now())
	return l
}

func (l *Limit) begin(rule *model.Rule, now int64) {
	l.newest.Store(newPacking(l, rule, queue.NewEra(), now))
}

// Rule returns the rule in force.
func (l *Limit) Rule() *model.Rule { return l.newest.Load().Rule }

// A packing says what the words and records of keys under one limit stand for. If
// the rule has a frame, a word is any state in it. Otherwise it is the time of a
// key's only call, for one permit: a flood of one-time keys then costs little
// under every rule.
type packing struct {
	queue.Packing
	limit *Limit
	alone [1]*packing // itself, as a list that new segments share and so keep in cache
}

func newPacking(limit *Limit, rule *model.Rule, era queue.Era, now int64) *packing {
	p := &packing{Packing: queue.NewPacking(rule, era, now), limit: limit}
	p.alone[0] = p
	return p
}

// renewed returns p, or its successor if time has outrun its frame.
func (p *packing) renewed(now int64) *packing {
	if !p.Frame.Expired(now) {
		return p
	}
	newest := p.limit.newest.Load()
	if newest.Rule == p.Rule && !newest.Frame.Expired(now) {
		return newest
	}
	next := newPacking(p.limit, p.Rule, p.Era, now)
	if newest.Rule == p.Rule { // or else SetRule is on its way to this shard
		p.limit.newest.CompareAndSwap(newest, next)
	}
	return next
}

// unpack makes state the one that word stands for.
func (p *packing) unpack(word int64, state *model.State, now int64) {
	if p.Frame.Exists() {
		p.Rule.Begin(state, model.Rested, now)
		p.Frame.Unpack(word, state)
	} else {
		p.Rule.Begin(state, model.Rested, word)
		p.Rule.Try(state, 1, word)
	}
}

// pack returns a Plain e in the smallest form that it fits.
func (p *packing) pack(e *entry, now int64) contents {
	switch {
	case p.Frame.Exists():
		if word, fits := p.Frame.Pack(&e.State, now); fits {
			return contents{word: word}
		}
	case e.newcomer && e.TookOne():
		return contents{word: now}
	case e.record.has(e.State):
		return contents{wordFor(e.State), e.record}
	default:
		return contents{wordFor(e.State), newRecord(e.State)}
	}
	return contents{word: parked}
}
