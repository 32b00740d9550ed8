// Package paceprom counts what limiters decide, for Prometheus.
//
// Make one [Metrics] for each limit, register it, and pass calls through [Wrap].
// Limiters that are not wrapped pay nothing. The only labels are the name given
// to [New] and a fixed set of results: keys never become labels.
package paceprom

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pace/pace"
)

// Metrics is a [prometheus.Collector] of the calls made through [Wrap] and
// [WrapPauser]. It is safe for concurrent use. Make one with [New].
type Metrics struct {
	tally    tally
	limiters []*pace.Limiter
	keyeds   []*pace.Keyed

	calls, permits, wait, fallbacks, pauses, waiters, inFlight, keys, evictions *prometheus.Desc
}

// An Option adds to what a [Metrics] reports.
type Option func(*Metrics)

// WatchLimiter reports l's waiters and places in use at each scrape. Several
// watches add up. It panics if l is nil.
func WatchLimiter(l *pace.Limiter) Option {
	if l == nil {
		panic(errors.New("paceprom: WatchLimiter needs a limiter, not nil"))
	}
	return func(m *Metrics) { m.limiters = append(m.limiters, l) }
}

// WatchKeyed reports k's waiters, places in use, keys and forced evictions at each
// scrape. Several watches add up. It panics if k is nil.
func WatchKeyed(k *pace.Keyed) Option {
	if k == nil {
		panic(errors.New("paceprom: WatchKeyed needs a limiter, not nil"))
	}
	return func(m *Metrics) { m.keyeds = append(m.keyeds, k) }
}

// New returns metrics that carry the label limiter=name. Registering them fails
// if name is not UTF-8 or is already in the registry.
func New(name string, opts ...Option) *Metrics {
	describe := func(metric, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metric, help, labels, prometheus.Labels{"limiter": name})
	}
	m := &Metrics{
		calls:     describe("pace_calls_total", "Calls for permits, by how they ended.", "result"),
		permits:   describe("pace_granted_permits_total", "Permits granted, before any settling."),
		wait:      describe("pace_wait_seconds", "How long granted calls waited."),
		fallbacks: describe("pace_fallback_grants_total", "Grants made locally because a shared limiter was unavailable."),
		pauses:    describe("pace_pauses_total", "Pauses that the limiter accepted."),
		waiters:   describe("pace_waiters", "Callers that are waiting."),
		inFlight:  describe("pace_in_flight", "Places in use under MaxInFlight."),
		keys:      describe("pace_keys", "Keys that are stored."),
		evictions: describe("pace_evictions_total", "Keys dropped before they were idle, to stay within MaxKeys."),
	}
	for _, opt := range opts {
		opt(m)
	}
	return m
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.calls, m.permits, m.wait, m.fallbacks, m.pauses, m.waiters, m.inFlight, m.keys, m.evictions} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
	}
	t := &m.tally
	grants, permits, buckets := t.grants()
	counter(m.calls, float64(grants), "granted")
	counter(m.calls, float64(t.refused.Load()), "refused")
	counter(m.calls, float64(t.tooLarge.Load()), "too_large")
	counter(m.calls, float64(t.canceled.Load()), "canceled")
	counter(m.calls, float64(t.failed.Load()), "error")
	counter(m.permits, permits)
	counter(m.fallbacks, float64(t.fallbacks.Load()))
	counter(m.pauses, float64(t.pauses.Load()))
	out <- prometheus.MustNewConstHistogram(m.wait, grants, t.seconds.load(), buckets)
	m.collectWatched(out)
}

// collectWatched leaves out what nothing is watched for, as a zero would mislead.
func (m *Metrics) collectWatched(out chan<- prometheus.Metric) {
	var waiters, inFlight, keys, evictions float64
	for _, l := range m.limiters {
		status := l.Status()
		waiters += float64(status.Waiters)
		inFlight += float64(status.InFlight)
	}
	for _, k := range m.keyeds {
		waiters += float64(k.Waiters())
		inFlight += float64(k.InFlight())
		keys += float64(k.Len())
		evictions += float64(k.Evictions())
	}
	watched := len(m.limiters)+len(m.keyeds) > 0
	if watched || m.tally.hasPlaces.Load() {
		// A limiter may be both watched and wrapped, so the two counts do not add up.
		inFlight = max(inFlight, float64(m.tally.inFlight.Load()))
		out <- prometheus.MustNewConstMetric(m.inFlight, prometheus.GaugeValue, inFlight)
	}
	if watched {
		out <- prometheus.MustNewConstMetric(m.waiters, prometheus.GaugeValue, waiters)
	}
	if len(m.keyeds) > 0 {
		out <- prometheus.MustNewConstMetric(m.keys, prometheus.GaugeValue, keys)
		out <- prometheus.MustNewConstMetric(m.evictions, prometheus.CounterValue, evictions)
	}
}
