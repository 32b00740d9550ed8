package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/pace/pace/internal/spec"
)

// callCount is a flag for a number from 1 up, spelled as a burst is in a limit.
type callCount struct{ n *int64 }

func (c callCount) Type() string   { return "count" }
func (c callCount) String() string { return strconv.FormatInt(*c.n, 10) }

func (c callCount) Set(text string) error {
	parts, err := spec.Parse("1/s smooth burst " + text)
	if err != nil || len(parts) != 1 || parts[0].Burst < 1 {
		return errors.New("expected a whole number above zero, such as 8, 5000 or 10M")
	}
	*c.n = parts[0].Burst
	return nil
}

// timeSpan is a flag for a time, spelled as a warm-up is in a limit.
type timeSpan struct {
	d     *time.Duration
	least time.Duration
}

func (t timeSpan) Type() string { return "time" }

// String is empty for the values that stand for "none", which help then leaves out.
func (t timeSpan) String() string {
	if *t.d == 0 || *t.d == forever {
		return ""
	}
	return t.d.String()
}

func (t timeSpan) Set(text string) error {
	if strings.TrimSpace(text) == "0" {
		text = "0s"
	}
	parts, err := spec.Parse("1/s burst 0 cold 3 warmup " + text)
	if err != nil || len(parts) != 1 {
		return errors.New("expected a time with its unit, such as 250ms, 10s or 2min")
	}
	if parts[0].WarmUp < t.least {
		return errors.New("expected a time above zero, such as 10s")
	}
	*t.d = parts[0].WarmUp
	return nil
}
