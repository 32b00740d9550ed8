package model

import "github.com/pace/pace/internal/core/spec"

// nearMeters is how many meters a Receipt holds without allocating: one
// for calls and one for permits, or one for a second and one for a day.
const nearMeters = 2

// Receipt is what a refund needs to know about a grant.
type Receipt struct {
	Permits, Time int64
	// Lasts is the nanoseconds after which every meter had regained the grant, at the
	// rates of that time. Without it a cut in rate would make old grants refundable
	// again. Zero sets no bound.
	Lasts float64
	// Lacked and then More hold the permits that each meter lacked just after the
	// grant. A zero counts as the grant's own permits, which is the least that it
	// can have been.
	Lacked [nearMeters]float64
	More   *[spec.MaxParts - nearMeters]float64
}

// Meters returns how many lacks r's receipts hold.
func (r *Rule) Meters() int { return r.meters }

// Lack returns what the i-th meter lacked.
func (g *Receipt) Lack(i int) float64 {
	switch {
	case i < nearMeters:
		return g.Lacked[i]
	case g.More == nil:
		return 0
	}
	return g.More[i-nearMeters]
}

// SetLack records what the i-th meter lacked.
func (g *Receipt) SetLack(i int, permits float64) {
	if i < nearMeters {
		g.Lacked[i] = permits
		return
	}
	if g.More == nil {
		g.More = new([spec.MaxParts - nearMeters]float64)
	}
	g.More[i-nearMeters] = permits
}

// Receipt describes the grant of n permits that was just charged to s.
func (r *Rule) Receipt(s *State, n, now int64) (grant Receipt) {
	r.Record(&grant, s, n, now)
	return grant
}

// Record is Receipt into a zero one, which spares a copy.
func (r *Rule) Record(grant *Receipt, s *State, n, now int64) {
	grant.Permits, grant.Time = n, now
	for i := range r.parts {
		if p := &r.parts[i]; p.meter != nil {
			lack, permit := p.meter.lack(*s, now).Float(), float64(p.meter.perPermit)
			grant.SetLack(int(p.rank), lack/permit)
			if lasts := max(lack, float64(p.cost(n))*permit) / float64(p.meter.perNano); lasts > grant.Lasts {
				grant.Lasts = lasts
			}
		}
	}
}

// Record is Rule.Record on the word that Try has just returned.
func (f *Frame) Record(grant *Receipt, word, n, now int64) {
	lack := float64(word + f.capacity - (now-f.base)*f.perNano)
	grant.Permits, grant.Time = n, now
	grant.Lacked[0], grant.Lasts = lack/float64(max(f.perPermit, 1)), lack/float64(max(f.perNano, 1))
}
