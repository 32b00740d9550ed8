package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/pace/pace/internal/simulate"
)

func printReportsJSON(out io.Writer, reports []simulate.Report) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string][]simulate.Report{"limits": reports})
}

// printCallsJSON writes each call as it is made, which encoding/json cannot.
func printCallsJSON(out *bufio.Writer, subjects []simulate.Subject, calls int64) error {
	before := `{"limits": [`
	for _, subject := range subjects {
		name, err := json.Marshal(subject.String())
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n  {\"limit\": %s, \"calls\": [\n", before, name)
		caller := subject.NewCaller()
		var line []byte
		for call := int64(1); call <= calls; call++ {
			granted, waited, err := caller.Call()
			if err != nil {
				return err
			}
			line = strconv.AppendInt(append(line[:0], `    {"call": `...), call, 10)
			line = granted.AppendExact(append(line, `, "granted": `...))
			line = append(waited.AppendExact(append(line, `, "waited": `...)), '}')
			if call < calls {
				line = append(line, ',')
			}
			line = append(line, '\n')
			if _, err := out.Write(line); err != nil {
				return err
			}
		}
		before = "  ]},"
	}
	_, err := out.WriteString("  ]}\n]}\n")
	return err
}
