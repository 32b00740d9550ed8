package table

import (
	"sync/atomic"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A Limit is a rule that keys of a table can be under. Its address is its identity.
type Limit struct {
	newest      atomic.Pointer[packing] // for shards to share
	maxInFlight int                     // the table's
}

// NewLimit returns a limit besides the table's own.
func (t *Table) NewLimit(rule *model.Rule) *Limit {
	l := &Limit{maxInFlight: t.own.maxInFlight}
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
	if limit.maxInFlight > 0 {
		p.Frame = model.Frame{} // a word cannot count the places in use
	}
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

// pack returns the smallest form for a Plain e with so many places in use.
func (p *packing) pack(e *entry, inFlight int, now int64) contents {
	if p.Frame.Exists() {
		if word, fits := p.Frame.Pack(&e.State, now); fits {
			return contents{word: word}
		}
		return contents{word: parked}
	}
	if e.newcomer && e.TookOne() && inFlight == 0 {
		return contents{word: now}
	}
	return p.record(e.source, e.State, inFlight)
}

// record returns a record of state: the old one, if state is still in it.
func (p *packing) record(old contents, state model.State, inFlight int) contents {
	if !old.has(state) {
		old = p.newRecord(state)
	}
	if p.limit.maxInFlight > 0 {
		*old.inFlight() = uint64(inFlight)
	}
	return old
}

// inFlight returns how many places a key that is no entry has in use.
func (p *packing) inFlight(c contents) int {
	if p.limit.maxInFlight == 0 || c.record == nil {
		return 0
	}
	return int(*c.inFlight())
}
