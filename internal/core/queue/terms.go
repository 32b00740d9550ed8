package queue

import "github.com/pace/pace/internal/core/model"

// Terms are all that a line adds to its state while nothing holds it. Under
// them, a state that fits the Frame's word can stand for the whole line.
type Terms struct {
	Frame model.Frame
	Rule  *model.Rule
	Era   Era
}

// NewTerms returns terms whose frame, if the rule has one, starts at now.
func NewTerms(rule *model.Rule, era Era, now int64) Terms {
	return Terms{Frame: rule.Frame(now), Rule: rule, Era: era}
}

// Pack returns the word that stands for line, if there is one.
func (t *Terms) Pack(line *Line, now int64) (word int64, fits bool) {
	if line.Held(now) || line.Era != t.Era {
		return 0, false
	}
	return t.Frame.Pack(&line.State, now)
}
