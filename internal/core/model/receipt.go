package model

// Receipt is what a refund needs to know about a grant.
type Receipt struct{ Permits, Time int64 }

// Receipt describes the grant of n permits that was just charged to s.
func (r *Rule) Receipt(_ *State, n, now int64) Receipt { return Receipt{n, now} }

// Receipt is Rule.Receipt on the word that Try has just returned.
func (f *Frame) Receipt(_, n, now int64) Receipt { return Receipt{n, now} }
