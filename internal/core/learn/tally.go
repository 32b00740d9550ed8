package learn

// tally counts accepted permits, by the times at which their calls were sent.
type tally struct {
	begun bool
	first float64

	since, permits float64 // from the last episode on, fading past the horizon

	spanBegan, inSpan, inLastSpan float64 // in spans of one horizon, through episodes
}

func (t *tally) begin(now float64) {
	if !t.begun {
		*t = tally{begun: true, first: now, since: now, spanBegan: now}
	}
}

func (t *tally) restart(now float64) { t.since, t.permits = now, 0 }

func (t *tally) advance(now float64) {
	t.begin(now)
	if age := now - t.since; age > horizon {
		t.since, t.permits = now-age/2, t.permits/2
	}
	if now-t.spanBegan > horizon {
		t.spanBegan, t.inSpan, t.inLastSpan = now, 0, t.inSpan
	}
}

func (t *tally) add(permits float64) {
	t.permits += permits
	t.inSpan += permits
}

// rate returns the recent rate, if nothing more is accepted up to end.
func (t *tally) rate(end float64) float64 {
	const instant = 1e-9
	return t.permits / max(end-t.since, instant)
}

// sustained returns a rate that was lately accepted over a whole horizon, or over
// the time since the first call if that is shorter, but at least a second.
func (t *tally) sustained(end float64) float64 {
	return max(t.inSpan, t.inLastSpan) / min(max(end-t.first, 1), horizon)
}
