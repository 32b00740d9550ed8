package table

import (
	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// A packing says what the words of a segment stand for. If the rule has a frame, a
// word is any state in it. Otherwise it is the time of a key's only call, for
// one permit: a flood of one-time keys then costs little under every rule.
type packing struct {
	queue.Packing
	afterOnce model.State // after such a call at time zero
}

func newPacking(rule *model.Rule, era queue.Era, now int64) *packing {
	p := &packing{Packing: queue.NewPacking(rule, era, now)}
	rule.Begin(&p.afterOnce, model.Rested, 0)
	rule.Try(&p.afterOnce, 1, 0)
	return p
}

// once reports whether a new key's line can be stored as the time of its call.
func (p *packing) once(line *queue.Line) bool { return line.TookOne() && !p.Frame.Exists() }

// rest makes line that of a new key.
func (p *packing) rest(line *queue.Line, now int64) {
	line.Begin(p.Rule, model.Rested, now)
	line.Era = p.Era
}

// unpack makes line the one that word stands for.
func (p *packing) unpack(word int64, line *queue.Line, now int64) {
	if p.Frame.Exists() {
		p.rest(line, now)
		p.Frame.Unpack(word, &line.State)
	} else {
		p.rest(line, word)
		p.Rule.Try(&line.State, 1, word)
	}
}

func (p *packing) load(word, asOf int64) float64 {
	if p.Frame.Exists() {
		return p.Frame.Load(word, asOf)
	}
	return p.Rule.Load(&p.afterOnce, asOf-word)
}
