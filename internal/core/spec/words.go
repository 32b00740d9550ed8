package spec

import (
	"strings"
	"time"
)

// noun is what an amount counts.
type noun uint8

const (
	plain noun = iota
	calls
	requests
	bytes
)

var nouns = vocabulary(map[noun]string{
	plain: "permit permits token tokens tok item items line lines task tasks job jobs op ops event events " +
		"message messages msg msgs packet packets login logins attempt attempts time times x",
	calls:    "call calls",
	requests: "r req reqs request requests query queries",
	bytes:    "byte bytes",
})

var timeUnits = vocabulary(map[time.Duration]string{
	time.Nanosecond:  "ns nanosecond nanoseconds",
	time.Microsecond: "us µs μs microsecond microseconds",
	time.Millisecond: "ms msec millisecond milliseconds",
	time.Second:      "s sec secs second seconds",
	time.Minute:      "m min mins minute minutes",
	time.Hour:        "h hr hrs hour hours",
	day:              "d day days",
	7 * day:          "w wk week weeks",
})

// unevenUnits have no one length; each maps to its usual days.
var unevenUnits = vocabulary(map[int]string{
	daysInMonth: "mo mon month months",
	365:         "y yr year years",
})

var settings = vocabulary(map[string]string{
	"smooth": "smooth",
	"warmup": "warmup warm-up",
	"cold":   "cold",
	"from":   "from start starting",
	"burst":  "burst",
})

var multipliers = map[string]int64{
	"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

// shorthand is a word that stands for both a noun and a period.
type shorthand struct {
	noun   noun
	period time.Duration
}

var shorthands = vocabulary(map[shorthand]string{
	{requests, time.Second}: "rps qps",
	{requests, time.Minute}: "rpm qpm",
	{requests, time.Hour}:   "rph",
	{requests, day}:         "rpd",
	{plain, time.Second}:    "tps hz",
	{plain, time.Minute}:    "tpm",
	{plain, day}:            "tpd",
})

func vocabulary[Meaning comparable](spellings map[Meaning]string) map[string]Meaning {
	meanings := map[string]Meaning{}
	for meaning, words := range spellings {
		for word := range strings.FieldsSeq(words) {
			meanings[word] = meaning
		}
	}
	return meanings
}
