package model

import "github.com/pace/pace/internal/core/spec"

// A kind is the arithmetic of one part: a meter, a window or a calendar. It knows
// where in a State its words are. A method that returns a State may have had to
// make a longer one. Permits are the part's own, so a call is one for PerCall.
type kind interface {
	// begin sets up its words, which are zero.
	begin(s State, start Start, now int64)
	// try is charge if due would return now.
	try(s State, n, now int64) (_ State, ok bool)
	// due returns the first time, not before from, at which n permits pass once
	// ahead others have, if those can be taken one by one. It only reads.
	due(s State, ahead, n, from int64) int64
	// charge takes permits, whether or not they are there.
	charge(s State, c charge) State
	// refund gives back up to n permits of a grant.
	refund(s State, n int64, grant granted, now int64) State
	// room returns how many calls for one permit would pass, and the time until
	// one more would, or 0 if no more ever will.
	room(s State, now int64) (calls, refill int64)
	// whole returns when room stops growing, and rested when the part equals a new
	// key's. Neither is before now. They only read.
	whole(s State, now int64) int64
	rested(s State, now int64) int64
	// forgiven is the part's share of Rule.Forgiven. It only reads.
	forgiven(s State, now int64) float64

	save(s State) SavedPart
	restore(s State, saved *SavedPart) (_ State, ok bool)
}

// charge says what is taken, and when.
type charge struct {
	permits int64
	now     int64
	until   int64 // they may be spent up to this time, which is now but for a lease
	guest   bool  // another limit granted them, so what does not fit is not owed
}

// granted is one part's view of a Receipt.
type granted struct {
	permits, time int64
	lacked        float64
}

// A counter is a kind that counts permits against a quota: a window or a calendar.
// Any counter can continue any other.
type counter interface {
	kind
	// horizon returns the earliest time of a grant that counts at now.
	horizon(now int64) int64
	// recall returns what it remembers at now of the grants from horizon on. It
	// uses the memory of grants.
	recall(s State, horizon, now int64, grants []entry) history
	// inherit makes a part that has just begun count a history.
	inherit(s State, h history, now int64) State
}

// history is what one counter hands to another.
type history struct {
	grants []entry // oldest first
	since  int64   // grants before this time are not among them
	owed   int64   // of overruns that have not fitted yet
}

// entry holds the permits granted after the entry before it, up to its time.
type entry struct{ time, permits int64 }

func counts(k spec.Kind) bool { return k == spec.Window || k == spec.Calendar }
