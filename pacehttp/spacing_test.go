package pacehttp

import (
	"strconv"
	"testing"
	"time"

	"github.com/pace/pace"
)

func TestSpacersAreBounded(t *testing.T) {
	var s spacing
	limiter := pace.New(pace.Unlimited())
	for i := range 10 * maxSpacers {
		s.prolong(route{limiter, strconv.Itoa(i)}, &advice{stop: true, policy: policy{quota: 1, window: time.Second}}, time.Minute)
	}
	if len(s.spacers) != maxSpacers || s.count.Load() != maxSpacers {
		t.Errorf("%d spacers, counted as %d", len(s.spacers), s.count.Load())
	}
}
