package table

import "github.com/pace/pace/internal/core/model"

// Locked is a key's record, locked.
type Locked struct {
	State model.State
	// Full says that every place is in use.
	Full bool

	contents contents
	inFlight int
}

// Lock locks the key's record and fills in l, unless it has none.
func (f Found) Lock(l *Locked) bool {
	if f.recordAt == nil {
		return false
	}
	r := f.recordAt.Load()
	if r == nil {
		return false
	}
	r.Lock()
	// Whoever took the key before this has left its word parked, or has finished and
	// may have put another record here. Hence the word is read first.
	c := contents{f.slot.word.Load(), r}
	if c.word < recorded || f.recordAt.Load() != r {
		r.Unlock()
		return false
	}
	l.State, l.contents, l.inFlight = c.state(), c, f.inFlight(c)
	l.Full = l.inFlight > 0 && l.inFlight >= f.limit.maxInFlight
	return true
}

// Try is Line.Try on a locked record. The time must have been read after Lock.
func (f Found) Try(l *Locked, n, now int64) bool {
	if f.slot.key.Load()&refusedMark != 0 {
		if l.Full || n > f.Rule.Largest || f.Rule.Due(&l.State, n, now) > now {
			return false
		}
		if l.inFlight == 0 && f.Rule.Rested(&l.State, now) == now {
			f.slot.key.And(^uint64(refusedMark))
		}
	}
	if l.Full || !f.Rule.Try(&l.State, n, now) {
		f.slot.key.Or(refusedMark)
		return false
	}
	return true
}

// Unlock ends what Lock began.
func (f Found) Unlock(l *Locked) {
	if !l.contents.has(l.State) {
		// The word goes first, as the new record can be locked once it is there.
		grown := f.record(contents{}, l.State, l.inFlight)
		f.slot.word.Store(grown.word)
		f.recordAt.Store(grown.record)
	}
	l.contents.unlock()
}

// Occupy takes a place of a locked record. The table must have a bound on them.
func (t *Table) Occupy(key uint64, l *Locked) { t.addInFlight(key, l, +1) }

// Release frees a place of a key, and reports false if that takes Revisit.
func (t *Table) Release(key uint64, limit *Limit) bool {
	var l Locked
	if !t.Find(key, limit).Lock(&l) {
		return false
	}
	if l.inFlight > 0 { // a copy of a Grant can release it again
		t.addInFlight(key, &l, -1)
	}
	l.contents.unlock()
	return true
}

func (t *Table) addInFlight(key uint64, l *Locked, n int) {
	l.inFlight += n
	*l.contents.inFlight() = uint64(l.inFlight)
	t.shards[t.shardOf(key)].inFlight.Add(int64(n))
}
