package queue

import "github.com/pace/pace/internal/core/model"

// A Packing is all that a line adds to its state while it is Plain. Under
// it, a state that fits the Frame's word can stand for the whole line.
type Packing struct {
	Frame model.Frame
	Rule  *model.Rule
	Era   Era
}

// NewPacking returns a packing whose frame, if the rule has one, starts at now.
func NewPacking(rule *model.Rule, era Era, now int64) Packing {
	return Packing{Frame: rule.Frame(now), Rule: rule, Era: era}
}

// Pack returns the word that stands for line, if there is one.
func (p *Packing) Pack(line *Line, now int64) (word int64, fits bool) {
	if !line.Plain(now) || line.Era != p.Era {
		return 0, false
	}
	return p.Frame.Pack(&line.State, now)
}
