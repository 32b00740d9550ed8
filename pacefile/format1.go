package pacefile

import (
	"math"
	"slices"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// upgrade adds to the editions what a record of format 1 holds.
//
// That has one Limit, which becomes an edition. Its Dropped has the parts of all the
// earlier limits in one list. Any limit that comes without an edition may continue
// some of them, so they are kept until they have rested. Its waiters held no permits.
func (s *state) upgrade(editions []queue.Edition, rule *model.Rule, seen int64) ([]queue.Edition, error) {
	if s.Limit.Text != "" {
		e := queue.Edition{Era: queue.NewEra(), Since: seen}
		if err := s.restore(&e, s.Limit); err != nil {
			return nil, err
		}
		if e.Lapses = e.Rule.Rested(&e.State, s.Now); e.Lapses > s.Now {
			editions = append(editions, e)
		}
		s.Limit = savedLimit{}
	}
	if s.Dropped.Text == "" {
		return editions, nil
	}
	var dropped queue.Edition
	if err := s.restore(&dropped, s.Dropped); err != nil {
		return nil, err
	}
	if dropped.Rule.Rested(&dropped.State, s.Now) == s.Now {
		s.Dropped = savedLimit{}
		return editions, nil
	}
	if hasEdition(editions, rule) {
		return editions, nil
	}

	specs, parts := dropped.Rule.Specs(), s.Dropped.Parts
	if len(editions) > 0 {
		latest := &editions[0]
		specs, parts = slices.Concat(latest.Rule.Specs(), specs), slices.Concat(latest.Rule.Save(&latest.State), parts)
	}
	all := queue.Edition{Rule: model.Compile(specs, s.wall), Era: queue.NewEra(), Since: s.Now, Lapses: math.MaxInt64}
	if err := s.restore(&all, savedLimit{Parts: parts}); err != nil {
		return nil, err
	}
	model.NewChange(all.Rule, rule).Apply(&all.State, model.Rested, s.Now)
	all.Rule = rule
	return slices.Insert(editions, 0, all), nil
}
