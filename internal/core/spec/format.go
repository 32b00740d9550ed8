package spec

import (
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// String returns the text that ParseRate reads back as r.
func (r Rate) String() string {
	if r.Infinite() {
		return "unlimited"
	}
	return formatNumber(r.Permits) + "/" + formatPeriod(r.Period)
}

// Format returns the text that Parse reads back as parts.
func Format(parts []Part) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
	}
	return strings.Join(texts, ", ")
}

func (p Part) String() string {
	text := formatNumber(p.Rate.Permits)
	switch {
	case p.Kind == Window, p.Kind == Calendar:
		text = strconv.FormatInt(p.Burst, 10)
	case p.Rate.Infinite():
		text = "unlimited"
	}
	if p.PerCall {
		text += " calls"
	}
	if p.Kind == Calendar {
		text += "/calendar " + p.Unit.String()
		if p.Zone != (Zone{}) {
			text += " in " + p.Zone.String()
		}
	} else if !p.Rate.Infinite() {
		text += "/" + formatPeriod(p.Rate.Period)
	}
	if p.Kind == Smooth {
		text += " smooth"
	}
	if p.Kind == WarmUp {
		text += " warmup " + formatDuration(p.WarmUp)
		if p.HasStartRate() {
			text += " from " + p.StartRate.String()
		} else if p.ColdFactor != DefaultColdFactor {
			text += " cold " + formatNumber(p.ColdFactor)
		}
	}
	if p.HasBurst {
		text += " burst " + strconv.FormatInt(p.Burst, 10)
	}
	return text
}

func formatNumber(f float64) string {
	if f >= 1e-6 && f < 1e15 {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return strconv.FormatFloat(f, 'g', -1, 64)
}

func formatPeriod(d time.Duration) string {
	count, unit := largestUnit(d)
	if count == 1 {
		return unit
	}
	return formatDuration(d)
}

func formatDuration(d time.Duration) string {
	count, unit := largestUnit(d)
	return strconv.FormatInt(count, 10) + unit
}

// largestUnit writes d exactly, in as few digits as it can.
func largestUnit(d time.Duration) (count int64, unit string) {
	if d == 0 {
		return 0, "s"
	}
	for _, unit := range []string{"day", "h", "min", "s", "ms", "us"} {
		if size := timeUnits[unit]; d%size == 0 {
			return int64(d / size), unit
		}
	}
	return int64(d), "ns"
}
