package table

import (
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// terms say what the words of a segment stand for. If the rule has a frame, a
// word is any state in it. Otherwise it is the time of a key's only call, for
// one permit: a flood of one-time keys then costs little under every rule.
type terms struct {
	queue.Terms
	afterOnce model.State // after such a call at time zero
}

func newTerms(rule *model.Rule, era queue.Era, now int64) *terms {
	t := &terms{Terms: queue.NewTerms(rule, era, now)}
	rule.Begin(&t.afterOnce, model.Rested, 0)
	rule.Try(&t.afterOnce, 1, 0)
	return t
}

// once reports whether a new key's line can be stored as the time of its call.
func (t *terms) once(line *queue.Line) bool { return line.TookOne() && !t.Frame.Exists() }

// rest makes line that of a new key.
func (t *terms) rest(line *queue.Line, now int64) {
	line.Begin(t.Rule, model.Rested, now)
	line.Era = t.Era
}

// unpack makes line the one that word stands for.
func (t *terms) unpack(word int64, line *queue.Line, now int64) {
	if t.Frame.Exists() {
		t.rest(line, now)
		t.Frame.Unpack(word, &line.State)
	} else {
		t.rest(line, word)
		t.Rule.Try(&line.State, 1, word)
	}
}

func (t *terms) load(word, asOf int64) float64 {
	if t.Frame.Exists() {
		return t.Frame.Load(word, asOf)
	}
	return t.Rule.Load(&t.afterOnce, asOf-word)
}
