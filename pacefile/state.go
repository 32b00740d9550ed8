package pacefile

import (
	"bytes"
	"encoding/gob"
	"math"
	"slices"
	"time"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/spec"
	"github.com/pace/pace/internal/shared"
)

// record is what a file holds, as a gob. Its field names, and those of the
// types in it, are the format.
type record struct {
	Clock     reading // at the last update
	Now       int64   // the model's time then, in nanoseconds since the file was made
	Editions  []savedEdition
	Paused    int64 // until then
	Overslept int64 // by how much the last waiter woke late
	Tickets   []ticket
	Places    []places

	// Format 1 had these in place of editions; see format1.go.
	Limit, Dropped savedLimit
}

type savedLimit struct {
	Text  string
	Parts []model.SavedPart
}

// A savedEdition is a [queue.Edition]. Its Owner is the one process that has used
// it, whose SetLimit therefore replaces it, or else 0.
type savedEdition struct {
	Limit                savedLimit
	Era                  queue.Era
	Since, Lapses, Owner int64
}

// state is a record in use: Now is the present, and line stands for the editions
// and the pause.
type state struct {
	record
	line   queue.Line
	owners map[*model.Rule]int64
	rivals []queue.Era // of the editions that are not in force
}

// load reads a record, brings it up to the present and puts it under a process's
// limit. No bytes are a new file.
func load(saved []byte, process int64, limit *shared.Limit, present reading) (*state, error) {
	s := &state{record: record{Clock: present}, owners: map[*model.Rule]int64{}}
	if len(saved) > 0 {
		s.record = record{}
		if gob.NewDecoder(bytes.NewReader(saved)).Decode(&s.record) != nil || s.Now < 0 || s.Overslept < 0 || s.Overslept > model.Lateness {
			return nil, errDamaged
		}
	}
	seen := s.Now
	s.Clock, s.Now = present, model.After(seen, present.since(s.Clock))
	if s.Now-seen >= model.Lateness {
		s.Overslept = 0
	}
	rule := model.Compile(limit.Rule.Specs(), s.wall)
	editions, err := s.restoreEditions(rule, limit.Encoded)
	if err == nil {
		editions, err = s.upgrade(editions, rule, seen)
	}
	if err != nil {
		return nil, err
	}
	if len(editions) == 0 {
		editions = []queue.Edition{{Rule: rule, Era: queue.NewEra(), Since: math.MinInt64}}
		rule.Begin(&editions[0].State, model.Rested, s.Now)
	}
	s.line.Restore(editions, s.Paused)
	s.enter(rule, process, max(seen, s.Now-int64(time.Since(limit.Since))))
	return s, nil
}

func (s *state) wall(now int64) int64 { return s.Clock.Wall + now - s.Now }

// restoreEditions returns those that have not lapsed. own is the rule of the text ownText.
func (s *state) restoreEditions(own *model.Rule, ownText string) (editions []queue.Edition, err error) {
	for _, saved := range s.Editions {
		if saved.Lapses <= s.Now {
			continue
		}
		e := queue.Edition{Rule: own, Era: saved.Era, Since: saved.Since, Lapses: saved.Lapses}
		if saved.Limit.Text != ownText {
			e.Rule = nil
		}
		if err := s.restore(&e, saved.Limit); err != nil {
			return nil, err
		}
		editions, s.owners[e.Rule] = append(editions, e), saved.Owner
	}
	return editions, nil
}

// restore gives e its state, and its rule unless it has that.
func (s *state) restore(e *queue.Edition, saved savedLimit) error {
	if e.Rule == nil {
		parts, err := spec.Parse(saved.Text)
		if err != nil {
			return errDamaged
		}
		e.Rule = model.Compile(parts, s.wall)
	}
	if !e.Rule.Restore(&e.State, saved.Parts) {
		return errDamaged
	}
	return nil
}

// enter puts the line under rule. If the process had another limit to itself, it
// has called SetLimit, at the time changed.
func (s *state) enter(rule *model.Rule, process, changed int64) {
	if s.line.Rule != rule {
		s.Overslept = 0
	}
	for old, owner := range s.owners {
		if owner == process && old != rule {
			s.line.Apply(model.NewChange(old, rule), changed)
		}
	}
	s.line.MoveTo(rule, queue.NewEra(), s.Now)
	if owner, known := s.owners[rule]; known && owner != process {
		process = 0
	}
	s.owners[rule] = process
}

func (s *state) save() ([]byte, error) {
	s.Editions, s.Paused = nil, s.line.PausedUntil()
	for _, e := range s.line.Editions(s.Now) {
		limit := savedLimit{spec.Format(e.Rule.Specs()), e.Rule.Save(&e.State)}
		s.Editions = append(s.Editions, savedEdition{limit, e.Era, e.Since, e.Lapses, s.owners[e.Rule]})
	}
	// A call that is judged as of a moment ago needs the state of that moment.
	latest := &s.Editions[0]
	if s.Overslept > 0 {
		latest.Lapses = max(latest.Lapses, s.Now+model.Lateness)
	}
	for _, t := range s.Tickets {
		latest.Lapses = max(latest.Lapses, t.Lapses)
	}
	var saved bytes.Buffer
	err := gob.NewEncoder(&saved).Encode(&s.record)
	return saved.Bytes(), err
}

func hasEdition(editions []queue.Edition, rule *model.Rule) bool {
	return slices.ContainsFunc(editions, func(e queue.Edition) bool { return slices.Equal(e.Rule.Specs(), rule.Specs()) })
}
