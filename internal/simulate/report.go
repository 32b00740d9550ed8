package simulate

import "time"

// MaxSteps bounds the rows of a timeline.
const MaxSteps = 10_000

// Report is what became of a load under one limit.
type Report struct {
	Limit string `json:"limit"`
	Counts
	Waits    Waits   `json:"wait"`
	Busiest  Busiest `json:"busiest"`
	Timeline []Step  `json:"timeline"`

	title string
}

// Counts are numbers of calls.
type Counts struct {
	Offered int64 `json:"offered"`
	Granted int64 `json:"granted"`
	Refused int64 `json:"refused"`
}

// Step is what happened from one time until before another. If calls still wait
// when the load ends, one more step runs up to the last grant, inclusive.
type Step struct {
	From Seconds `json:"from"`
	To   Seconds `json:"to"`
	Counts
	Waiting int64 `json:"waiting"` // at its end
}

// Busiest is the first stretch of a period's length with the most grants.
type Busiest struct {
	Period  Seconds `json:"period"`
	From    Seconds `json:"from"`
	Granted int64   `json:"granted"`
}

// Offer runs a load. step is the length of the timeline's rows, and period that
// of the busiest stretch; both are above zero.
func (s Subject) Offer(load Load, step, period time.Duration) (Report, error) {
	r := Report{Limit: s.name, title: s.title(), Timeline: newTimeline(load.Duration, step)}
	overtime := Step{From: Seconds(load.Duration)}
	busiest := busiestSearch{Busiest: Busiest{Period: Seconds(period)}, behind: s.newTrial(load)}
	var waits histogram
	t := s.newTrial(load)
	for t.next() {
		arrival := &r.Timeline[t.arrived/int64(step)]
		arrival.Offered++
		switch {
		case !t.passed:
			arrival.Refused++
			continue
		case t.granted < int64(arrival.To):
			arrival.Granted++
		case t.granted < int64(load.Duration):
			r.Timeline[t.granted/int64(step)].Granted++
		default:
			overtime.To = Seconds(t.granted)
			overtime.Granted++
		}
		waits.add(t.granted - t.arrived)
		busiest.add(t.granted)
	}
	if overtime.Granted > 0 {
		r.Timeline = append(r.Timeline, overtime)
	}
	r.Waits, r.Busiest = waits.summary(), busiest.Busiest
	r.addUp()
	return r, t.err
}

func newTimeline(duration, step time.Duration) []Step {
	var steps []Step
	for from := time.Duration(0); from < duration; {
		to := from + min(step, duration-from)
		steps = append(steps, Step{From: Seconds(from), To: Seconds(to)})
		from = to
	}
	return steps
}

func (r *Report) addUp() {
	for i := range r.Timeline {
		step := &r.Timeline[i]
		r.Offered += step.Offered
		r.Granted += step.Granted
		r.Refused += step.Refused
		step.Waiting = r.Offered - r.Granted - r.Refused
	}
}

// busiestSearch slides a period along the grants. Rather than remember those in
// it, it has a second trial, a period behind, say when each one leaves.
type busiestSearch struct {
	Busiest
	behind *trial // its latest call is the oldest grant inside
	inside int64
}

func (b *busiestSearch) add(granted int64) {
	b.inside++
	for !b.behind.passed || granted-b.behind.granted >= int64(b.Period) {
		if b.behind.passed {
			b.inside--
		}
		b.behind.next()
	}
	if b.inside > b.Granted {
		b.From, b.Granted = Seconds(b.behind.granted), b.inside
	}
}
