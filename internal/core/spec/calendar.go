package spec

import (
	"fmt"
	"time"
)

// Unit is the period of a Calendar. The zero Unit is invalid.
type Unit uint8

// The units of a Calendar.
const (
	Minute Unit = iota + 1
	Hour
	Day
	Week
	Month
)

// daysInMonth is the length of a month where one number must stand for them all.
const daysInMonth = 30

var units = [...]struct {
	name  string
	usual time.Duration
}{
	Minute: {"minute", time.Minute},
	Hour:   {"hour", time.Hour},
	Day:    {"day", day},
	Week:   {"week", 7 * day},
	Month:  {"month", daysInMonth * day},
}

func (u Unit) valid() bool { return u >= Minute && u <= Month }

func (u Unit) String() string {
	if !u.valid() {
		return fmt.Sprintf("Unit(%d)", uint8(u))
	}
	return units[u].name
}

// NewCalendar returns the part that admits permits in each unit of the zone's
// calendar. Its Rate counts a day as 24 hours and a month as 30 days, so it is
// for describing the part and never for deciding.
func NewCalendar(permits int64, unit Unit, zone Zone) Part {
	part := Part{Kind: Calendar, Burst: permits, Rate: Rate{Permits: float64(permits)}, Unit: unit, Zone: zone}
	if unit.valid() {
		part.Rate.Period = units[unit].usual
	}
	return part
}
