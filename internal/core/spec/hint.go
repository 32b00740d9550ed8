package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// maxMended is the longest text that an error repeats with its mistake mended.
const maxMended = 120

// A mistake is an error in a text, with the whole texts that may have been meant.
type mistake struct {
	problem string
	meant   []string
}

func (m *mistake) Error() string { return m.problem }

// hinted adds to err what to write in place of text. It offers only what parse
// has read, so every hint works as it is typed.
func hinted[T any](err error, text string, parse func(string) (T, error)) error {
	slip, known := errors.AsType[*mistake](err)
	if !known || len(text) > maxMended {
		return err
	}
	var hints []string
	for _, meant := range slip.meant {
		if hint, works := mend(meant, parse); works && !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	if len(hints) == 0 {
		return err
	}
	return errors.New(err.Error() + "; try " + strings.Join(hints, " or "))
}

// mend takes the first reading of each mistake that is left in text, and returns
// the result in quotes.
func mend[T any](text string, parse func(string) (T, error)) (hint string, works bool) {
	const mostMistakes = 4
	for range mostMistakes {
		_, err := parse(text)
		slip, known := errors.AsType[*mistake](err)
		switch {
		case err == nil:
			return strconv.Quote(strings.TrimSpace(text)), true
		case known:
			text = slip.meant[0]
		case errors.Is(err, errBytesNeedKind), errors.Is(err, errNotWhole):
			text += " smooth"
		}
	}
	return "", false
}

type respelling struct {
	theirs *regexp.Regexp
	ours   string
}

var respellings = sync.OnceValue(func() (all []respelling) {
	for _, pair := range [][2]string{
		// ulule/limiter: 5-S, 10-M, 1000-H, 2000-D
		{`(\d)\s*-\s*m\b`, "$1/min"},
		{`(\d)\s*-\s*([shd])\b`, "$1/$2"},
		// nginx, whose limit with no burst lets one call pass at a time
		{`\blimit_req(_zone\s+\S+)?|\bzone=\S+|\brate=|;\s*$`, ""},
		{`(r/[sm])\s+nodelay\s*$`, "$1 burst 1"},
		{`\bnodelay\b|\bdelay=\d+`, ""},
		// iptables
		{`--limit-burst\b`, "burst"},
		{`--limit\b`, ""},
		// redis_rate: 10 req/s (burst 20)
		{`\((burst [^)]*)\)`, " $1"},
		// Python's limits
		{`\|`, ", "},
	} {
		all = append(all, respelling{regexp.MustCompile(`(?i)` + pair[0]), pair[1]})
	}
	return all
})

// Respell returns the limit that text means, here or in another tool.
func Respell(text string) (limit string, found bool) {
	parts, err := parse(fromOtherTools(text))
	return Format(parts), err == nil
}

func fromOtherTools(text string) string {
	if len(text) > maxText {
		return text
	}
	for _, r := range respellings() {
		text = r.theirs.ReplaceAllString(text, r.ours)
	}
	return text
}

func otherTools(ours string) error {
	return fmt.Errorf("that is another tool's spelling; write %q", ours)
}
