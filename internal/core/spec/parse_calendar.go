package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	aUnit = "minute, hour, day, week or month, as in 10k/calendar month"
	aZone = "a zone such as America/Los_Angeles, UTC, UTC+05:30 or Local"
)

// calendar reads what follows the word "calendar": a unit, and perhaps a zone.
func (s *scanner) calendar() (unit Unit, zone Zone, err error) {
	s.accept("-", "_")
	s.accept("1")
	if unit = unitOf(s.peek()); unit == 0 {
		return 0, zone, s.expected(aUnit)
	}
	s.next()
	if !s.atOtherWords() {
		return unit, zone, nil
	}
	s.accept("in", "tz", "zone", "timezone")
	s.accept("=", ":")
	bracketed := s.accept("(")
	if zone, err = s.zone(); err == nil && bracketed && !s.accept(")") {
		err = s.expected(`")"`)
	}
	return unit, zone, err
}

// atOtherWords reports whether the part goes on with something that is no setting.
func (s *scanner) atOtherWords() bool {
	ahead := *s
	return !s.atEndOfPart() && ahead.settingName() == ""
}

// unitOf returns the Unit that word names, or 0.
func unitOf(word string) Unit {
	switch {
	case word == "m": // a minute or a month
		return 0
	case unevenUnits[word] == daysInMonth:
		return Month
	}
	for unit := Minute; unit < Month; unit++ {
		if timeUnits[word] == units[unit].usual {
			return unit
		}
	}
	return 0
}

var (
	// A zone is one word, but for the spaces that people put around an offset's sign.
	zoneWord = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?i:(?:utc|gmt) *[-+−] *)?[^\s\pZ\x{FEFF},;()]+`)
	})
	offsetPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?i:utc|gmt)? *([-+−]) *(\d\d?)(?::?([0-5]\d)(?::([0-5]\d))?)?$`)
	})
	letters = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z]+`) })
)

// zone reads from the text itself, as a zone's name is many tokens.
func (s *scanner) zone() (Zone, error) {
	name := zoneWord().FindString(s.text[s.offset():])
	if name == "" {
		return Zone{}, s.expected(aZone)
	}
	for end := s.offset() + len(name); s.offset() < end; {
		s.next()
	}
	return parseZone(name)
}

func parseZone(name string) (Zone, error) {
	switch lower := strings.ToLower(name); {
	case lower == "local":
		return ZoneOf(time.Local)
	case slices.Contains([]string{"utc", "gmt", "z"}, lower):
		return Zone{}, nil
	}
	if fields := offsetPattern().FindStringSubmatch(name); fields != nil {
		offset := 0
		for _, digits := range fields[2:] {
			count, _ := strconv.Atoi(digits) // 0 if it was left out
			offset = offset*60 + count
		}
		if fields[1] != "+" {
			offset = -offset
		}
		return offsetZone(offset)
	}
	capitalised := letters().ReplaceAllStringFunc(name, func(word string) string {
		return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
	})
	for _, spelling := range []string{name, capitalised} {
		if zone, found := namedZone(spelling); found {
			return ZoneOf(zone.location)
		}
	}
	if _, found := namedZone("Europe/Paris"); !found {
		return Zone{}, fmt.Errorf("unknown time zone %.60q: this system has no zone files; install them, or import time/tzdata", name)
	}
	return Zone{}, fmt.Errorf("unknown time zone %.60q; expected %s", name, aZone)
}

// asCalendar makes the part of a rate that was written with a calendar's unit.
func (w writtenRate) asCalendar() (Part, error) {
	if w.Infinite() {
		return w.bare()
	}
	permits, whole := wholeNumber(w.exact)
	if !whole {
		return Part{}, errors.New("a calendar quota needs a whole number of permits that fits an int, as in 10k/calendar month")
	}
	return NewCalendar(permits, w.unit, w.zone), nil
}
