package statefile

import (
	"bytes"
	"encoding/gob"
	"slices"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// record is what a file holds, as a gob. Its field names, and those of the
// types in it, are the format.
type record struct {
	Clock reading // at the last update
	Now   int64   // the model's time then, in nanoseconds since the file was made
	// Serial is the last number given out, as a ticket or an era. It starts from
	// the wall clock, so that a file made anew repeats none.
	Serial int64
	Era    int64 // changes when a part loses its charges, which voids their refunds
	Limit  savedLimit
	// Dropped has the parts that earlier limits had and this one lacks. Without
	// it, scripts that take turns with different limits would each start anew.
	Dropped savedLimit
	Line    []waiter // in order of ticket
}

type savedLimit struct {
	Text  string
	Parts []model.SavedPart
}

func saveLimit(rule *model.Rule, usage *model.State) savedLimit {
	return savedLimit{spec.Format(rule.Specs()), rule.Save(usage)}
}

// state is a record in use: Now is the present, and rule and usage stand for Limit.
type state struct {
	record
	rule  *model.Rule
	usage model.State
}

// load reads a record and brings it up to the present. No bytes are a new file,
// whose limit is own.
func load(saved []byte, own *model.Rule, present reading) (*state, error) {
	s := &state{rule: own}
	if len(saved) == 0 {
		s.Clock, s.Serial = present, max(present.Wall, 0)
		s.Era = s.nextSerial()
		own.Begin(&s.usage, model.Fresh, 0)
		return s, nil
	}
	if gob.NewDecoder(bytes.NewReader(saved)).Decode(&s.record) != nil || s.Now < 0 {
		return nil, errDamaged
	}
	if s.Limit.Text != spec.Format(own.Specs()) {
		parts, err := spec.Parse(s.Limit.Text)
		if err != nil {
			return nil, errDamaged
		}
		s.rule = model.Compile(parts, nil)
	}
	if !s.rule.Restore(&s.usage, s.Limit.Parts) {
		return nil, errDamaged
	}
	s.Clock, s.Now = present, model.After(s.Now, present.since(s.Clock))
	return s, nil
}

func (s *state) save() ([]byte, error) {
	s.Limit = saveLimit(s.rule, &s.usage)
	var saved bytes.Buffer
	err := gob.NewEncoder(&saved).Encode(&s.record)
	return saved.Bytes(), err
}

func (s *state) nextSerial() int64 {
	s.Serial++
	return s.Serial
}

// impose moves s to rule, keeping its usage and that of parts dropped before.
func (s *state) impose(rule *model.Rule) error {
	if slices.Equal(rule.Specs(), s.rule.Specs()) {
		return nil
	}
	var dropped []spec.Part
	if s.Dropped.Text != "" {
		var err error
		if dropped, err = spec.Parse(s.Dropped.Text); err != nil {
			return errDamaged
		}
	}
	known := model.Compile(slices.Concat(s.rule.Specs(), dropped), nil)
	if !known.Restore(&s.usage, slices.Concat(s.rule.Save(&s.usage), s.Dropped.Parts)) {
		return errDamaged
	}
	change := model.NewChange(known, rule)
	// A part that comes back has missed charges, just as a new one has.
	if change.Reshapes || len(dropped) > 0 {
		s.Era = s.nextSerial()
	}
	s.Dropped = savedLimit{}
	// A change to no limit at all clears debt, as it does in memory.
	if dropped = change.Dropped(); len(dropped) > 0 && rule.Specs()[0].Kind != spec.Unlimited {
		var usage model.State
		usage.CopyFrom(&s.usage)
		kept := model.Compile(dropped[:min(len(dropped), spec.MaxParts)], nil)
		model.NewChange(known, kept).Apply(&usage, model.Fresh, s.Now)
		s.Dropped = saveLimit(kept, &usage)
	}
	change.Apply(&s.usage, model.Fresh, s.Now)
	s.rule = rule
	return nil
}

// receipt is what settling needs to know about a grant.
type receipt struct{ permits, time, era int64 }

func (s *state) settle(grant receipt, actual int64, cancel bool) {
	switch overrun := actual - grant.permits; {
	case overrun > 0:
		s.rule.Overrun(&s.usage, overrun, s.Now)
	case grant.era == s.Era:
		s.rule.Refund(&s.usage, model.Receipt{Permits: grant.permits, Time: grant.time}, -overrun, cancel, s.Now)
	}
}
