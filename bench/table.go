package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

const timeUnit = "ns/op"

func (c *contender) ours() bool { return c.name == "pace" || strings.HasPrefix(c.name, "pace-") }

// rivals returns the fastest peer and the floor, either of which may be nil.
func (r *race) rivals() (best, floor *contender) {
	for _, c := range r.contenders {
		switch {
		case c.ours() || c.median(timeUnit) == 0:
		case c.name == "floor":
			floor = c
		case best == nil || c.median(timeUnit) < best.median(timeUnit):
			best = c
		}
	}
	return best, floor
}

func table(races []*race) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, r := range races {
		fmt.Fprintln(columns, r.name)
		best, floor := r.rivals()
		for _, c := range r.contenders {
			var time, speed, cost string
			if nanos := c.median(timeUnit); nanos > 0 {
				time = fmt.Sprintf("%.1f ns", nanos)
				if c.ours() && best != nil {
					speed = fmt.Sprintf("%.2fx as fast as %s", best.median(timeUnit)/nanos, best.name)
				}
				if c.ours() && floor != nil {
					cost = fmt.Sprintf("%.2fx the floor", nanos/floor.median(timeUnit))
				}
			}
			fmt.Fprintf(columns, "  %s\t%s\t%s\t%s\t%s\n", c.name, time, speed, cost, c.otherMetrics())
		}
	}
	_ = columns.Flush() // a Builder cannot fail
	return text.String()
}

func (c *contender) otherMetrics() string {
	var metrics []string
	for _, unit := range slices.Sorted(maps.Keys(c.samples)) {
		if unit != timeUnit && unit != "B/op" {
			metrics = append(metrics, fmt.Sprintf("%.5g %s", c.median(unit), unit))
		}
	}
	return strings.Join(metrics, ", ")
}
