package spec

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// A Zone is a time zone that has a text, and that == compares by that text,
// however often it was loaded. The zero Zone is UTC.
type Zone struct{ location *time.Location }

// zones holds the one Location of each name and of each offset. It cannot
// outgrow the zone database and the seconds of a day on either side of UTC.
var zones sync.Map

// Location returns the rules of z.
func (z Zone) Location() *time.Location {
	if z.location == nil {
		return time.UTC
	}
	return z.location
}

// String returns the text of z: UTC, Europe/Paris, UTC+05:30 or Local.
func (z Zone) String() string {
	if z.location == nil {
		return "UTC"
	}
	if name := z.location.String(); !strings.HasPrefix(name, "/") {
		return name
	}
	return "Local" // TZ names a file
}

// ZoneOf returns the Zone with the rules of location, where nil is UTC. It
// fails for rules that no text could bring back.
func ZoneOf(location *time.Location) (Zone, error) {
	if location == nil {
		return Zone{}, nil
	}
	name := location.String()
	offset, fixed := fixedOffset(location)
	// The name of a time.FixedZone means nothing: "CET" may have no summer.
	if fixed && (offset == 0 || !strings.HasPrefix(name, "Etc/")) {
		return offsetZone(offset)
	}
	if location == time.Local && (name == "Local" || strings.HasPrefix(name, "/")) {
		return Zone{location}, nil
	}
	if zone, found := namedZone(name); found && agree(zone.location, location) {
		return zone, nil
	}
	if fixed {
		return offsetZone(offset)
	}
	return Zone{}, fmt.Errorf("the zone %.100q is not the zone database's; use time.LoadLocation or time.FixedZone", name)
}

// fixedOffset returns the seconds east of UTC of a zone that has never changed.
func fixedOffset(location *time.Location) (offset int, fixed bool) {
	at := time.Unix(0, 0).In(location)
	start, end := at.ZoneBounds()
	_, offset = at.Zone()
	return offset, start.IsZero() && end.IsZero()
}

// agree tells a zone from other rules under its name. It looks at a winter and
// a summer that are past, which an update of the database leaves alone.
func agree(a, b *time.Location) bool {
	const january2020, july2020 = 1579046400, 1594771200
	offset := func(location *time.Location, unix int64) int {
		_, seconds := time.Unix(unix, 0).In(location).Zone()
		return seconds
	}
	return offset(a, january2020) == offset(b, january2020) && offset(a, july2020) == offset(b, july2020)
}

func offsetZone(offset int) (Zone, error) {
	const secondsInDay = 24 * 60 * 60
	switch {
	case offset == 0:
		return Zone{}, nil
	case offset <= -secondsInDay || offset >= secondsInDay:
		return Zone{}, fmt.Errorf("a zone must be less than a day from UTC, as UTC+05:30 is, not %d seconds", offset)
	}
	if location, found := zones.Load(offset); found {
		return Zone{location.(*time.Location)}, nil
	}
	sign, size := '+', offset
	if offset < 0 {
		sign, size = '-', -offset
	}
	name := fmt.Sprintf("UTC%c%02d:%02d", sign, size/3600, size/60%60)
	if size%60 != 0 {
		name += fmt.Sprintf(":%02d", size%60)
	}
	return keep(offset, time.FixedZone(name, offset)), nil
}

// zoneName leaves a zone one spelling, where its file has many: Asia//Tokyo.
var zoneName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z][\w+-]*(?:/[\w+-]+)*$`)
})

func namedZone(name string) (zone Zone, found bool) {
	if location, found := zones.Load(name); found {
		return Zone{location.(*time.Location)}, true
	}
	if name == "Local" || !zoneName().MatchString(name) {
		return Zone{}, false
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return Zone{}, false
	}
	return keep(name, location), true
}

func keep[Key string | int](key Key, location *time.Location) Zone {
	first, _ := zones.LoadOrStore(key, location)
	return Zone{first.(*time.Location)}
}
