package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/pace/pace/internal/simulate"
)

// comparison is a table with a group of columns for each limit. Unlike a
// tabwriter it knows its widths beforehand, and so holds only one row.
type comparison struct {
	widths []int // gaps included
	row    []byte
	column int
}

// newComparison prints the headings. No cell should be wider than cellWidth.
func newComparison(out io.Writer, shared, limits, each []string, cellWidth int) *comparison {
	const gap, groupGap = 2, 4
	c := &comparison{}
	var groups, columns strings.Builder
	add := func(heading string, width int) {
		c.widths = append(c.widths, width)
		fmt.Fprintf(&columns, "%*s", width, heading)
	}
	for i, heading := range shared {
		add(heading, max(cellWidth, len(heading))+min(i, 1)*gap)
	}
	cellWidth = max(cellWidth, len("granted"))
	for _, limit := range limits {
		rest := (len(each) - 1) * (cellWidth + gap)
		add(each[0], groupGap+max(cellWidth, len(limit)-rest))
		for _, heading := range each[1:] {
			add(heading, cellWidth+gap)
		}
		fmt.Fprintf(&groups, "%*s", columns.Len()-groups.Len(), limit)
	}
	fmt.Fprintf(out, "%s\n%s\n", &groups, &columns)
	return c
}

func (c *comparison) count(n int64) {
	var digits [24]byte
	c.cell(strconv.AppendInt(digits[:0], n, 10))
}

func (c *comparison) seconds(s simulate.Seconds) {
	var digits [24]byte
	c.cell(s.AppendRounded(digits[:0]))
}

func (c *comparison) cell(text []byte) {
	for range max(c.widths[c.column]-len(text), min(c.column, 1)) {
		c.row = append(c.row, ' ')
	}
	c.row = append(c.row, text...)
	c.column++
}

// endRow returns the row, which is good until the next one begins.
func (c *comparison) endRow() []byte {
	row := append(c.row, '\n')
	c.row, c.column = row[:0], 0
	return row
}

func printCalls(out *bufio.Writer, subjects []simulate.Subject, calls int64) error {
	var limits []string
	var callers []simulate.Caller
	for _, subject := range subjects {
		limits, callers = append(limits, subject.String()), append(callers, subject.NewCaller())
	}
	table := newComparison(out, []string{"call"}, limits, []string{"granted", "waited"}, len("100000.000"))
	for call := range calls {
		table.count(call + 1)
		for _, caller := range callers {
			granted, waited, err := caller.Call()
			if err != nil {
				return err
			}
			table.seconds(granted)
			table.seconds(waited)
		}
		if _, err := out.Write(table.endRow()); err != nil {
			return err
		}
	}
	return nil
}

// printTimelines leaves any error in out.
func printTimelines(out *bufio.Writer, reports []simulate.Report, mayWait bool) {
	var limits []string
	for _, report := range reports {
		limits = append(limits, report.Limit)
	}
	each := []string{"granted", "refused"}
	if mayWait {
		each = append(each, "waiting")
	}
	// Only some limits may need a last row for what was still waiting.
	steps := slices.MaxFunc(reports, func(a, b simulate.Report) int {
		return cmp.Or(len(a.Timeline)-len(b.Timeline), cmp.Compare(endOf(a), endOf(b)))
	}).Timeline
	width := max(len(steps[len(steps)-1].To.String()), len(fmt.Sprint(reports[0].Offered)))
	table := newComparison(out, []string{"from", "to", "offered"}, limits, each, width)
	for i, step := range steps {
		table.seconds(step.From)
		table.seconds(step.To)
		table.count(step.Offered)
		for _, report := range reports {
			var own simulate.Step
			if i < len(report.Timeline) {
				own = report.Timeline[i]
			}
			table.count(own.Granted)
			table.count(own.Refused)
			if mayWait {
				table.count(own.Waiting)
			}
		}
		_, _ = out.Write(table.endRow())
	}
}

func endOf(r simulate.Report) simulate.Seconds { return r.Timeline[len(r.Timeline)-1].To }

func printSummary(out io.Writer, reports []simulate.Report) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nlimit\toffered\tgranted\trefused\twait p50\tp90\tp99\tmax\tbusiest %s s\n", reports[0].Busiest.Period.AppendExact(nil))
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%v\t%v\t%v\t%v\t%d from %v\n", r.Limit, r.Offered, r.Granted, r.Refused,
			r.Waits.P50, r.Waits.P90, r.Waits.P99, r.Waits.Max, r.Busiest.Granted, r.Busiest.From)
	}
	return table.Flush()
}
