package storetest

import (
	"time"
	_ "time/tzdata" // for systems that have no zone files
)

// midday returns the present, in a zone where no day is about to end.
func (s *scene) midday() time.Time {
	for _, name := range []string{"America/Los_Angeles", "Asia/Kathmandu"} {
		zone, err := time.LoadLocation(name)
		s.must(err)
		if now := time.Now().In(zone); now.Hour() < 23 {
			return now
		}
	}
	panic("it is nearly midnight in both")
}

func midnight(after time.Time, days int) time.Time {
	return time.Date(after.Year(), after.Month(), after.Day()+days, 0, 0, 0, 0, after.Location())
}

var calendars = []behaviour{
	{"a Calendar refuses until its next unit starts", func(s *scene) {
		now := s.midday()
		for unit, next := range map[string]time.Time{
			"day":   midnight(now, 1),
			"week":  midnight(now, 7-(int(now.Weekday())+6)%7),
			"month": time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, now.Location()),
		} {
			here, there := s.pair("10/calendar " + unit + " in " + now.Location().String())
			s.leftOf(unit+": Refill", s.take(here, 7).Refill, next.Sub(s.began))
			s.refusedFor(there, 4, next.Sub(s.began))
			s.take(there, 3)
			s.leftOf(unit+": until it is whole", s.usage(here)[0].UntilFull, next.Sub(s.began))
		}
	}},
	{"a Calendar is settled and pays an overrun in full", func(s *scene) {
		now := s.midday()
		l := s.fresh("10/calendar day in " + now.Location().String())
		s.settle(s.take(l, 10), 4)
		s.cancel(s.take(l, 6))
		s.settle(s.take(l, 6), 31)
		s.refusedFor(l, 5, midnight(now, 3).Sub(s.began))
		s.refusedFor(l, 6, midnight(now, 4).Sub(s.began))
	}},
	{"a Calendar is a part like any other", func(s *scene) {
		now := s.midday()
		daily := " calls/calendar day in " + now.Location().String()
		l := s.fresh("2" + daily + ", 100/min")
		s.take(l, 10)
		s.take(l, 10)
		first, second := s.queue(l, 1), s.queue(l, 1)
		s.refusedFor(l, 1, midnight(now, 2).Sub(s.began))
		s.setLimit(l, "100/min, 3"+daily)
		first.passes()
		s.keepWaiting(second)
	}},
}
