package main

import (
	"errors"
	"strings"
	"time"

	"github.com/pace/pace/internal/simulate"
)

// parseStart reads a date, with or without a time of day and an offset from UTC.
func parseStart(text string) (simulate.Start, error) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if text == "NOW" {
		now := time.Now()
		return func(*time.Location) time.Time { return now }, nil
	}
	text = strings.ReplaceAll(strings.Replace(text, " ", "T", 1), " ", "")
	for _, clock := range []string{"", "T15:04", "T15:04:05"} {
		for _, offset := range []string{"", "Z07:00", "Z0700", "Z07"} {
			layout := time.DateOnly + clock + offset
			if _, err := time.Parse(layout, text); err == nil {
				return func(zone *time.Location) time.Time {
					start, _ := time.ParseInLocation(layout, text, zone) // as above
					return start
				}, nil
			}
		}
	}
	return nil, errors.New("expected a date such as 2027-03-31, '2027-03-31 23:30', 2027-03-31T23:30:00Z or now")
}
