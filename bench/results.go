package main

import (
	"io"
	"path"
	"slices"

	"golang.org/x/perf/benchfmt"
)

// A race is one case of one benchmark.
type race struct {
	name       string
	contenders []*contender
}

type contender struct {
	name    string
	samples map[string][]float64 // by unit
}

// median returns 0 for a unit that was not reported.
func (c *contender) median(unit string) float64 {
	samples := slices.Sorted(slices.Values(c.samples[unit]))
	if len(samples) == 0 {
		return 0
	}
	return (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
}

// readRaces groups the output of go test, in order of first appearance.
func readRaces(output io.Reader) ([]*race, error) {
	var races []*race
	reader := benchfmt.NewReader(output, "output")
	for reader.Scan() {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		raceName, name := path.Split(withoutProcs(result.Name))
		at := slices.IndexFunc(races, func(r *race) bool { return r.name == path.Clean(raceName) })
		if at < 0 {
			at, races = len(races), append(races, &race{name: path.Clean(raceName)})
		}
		c := races[at].contender(name)
		for _, v := range result.Values {
			if v.OrigUnit != "" {
				v.Value, v.Unit = v.OrigValue, v.OrigUnit
			}
			c.samples[v.Unit] = append(c.samples[v.Unit], v.Value)
		}
	}
	return races, reader.Err()
}

func withoutProcs(name benchfmt.Name) string {
	full, parts := name.Parts()
	for _, part := range parts {
		if part[0] == '/' {
			full = slices.Concat(full, part)
		}
	}
	return string(full)
}

func (r *race) contender(name string) *contender {
	for _, c := range r.contenders {
		if c.name == name {
			return c
		}
	}
	c := &contender{name, map[string][]float64{}}
	r.contenders = append(r.contenders, c)
	return c
}
