package bridge

// Traits is a set of what a grant's issuer must hear of. A pace.Grant embeds it
// under an unexported name, which lets adapters read it on every call. Passing the
// Grant to a function variable would move it to the heap.
type Traits uint8

const (
	// InFlight is a grant that holds a place, and so must hear of its work's end.
	InFlight Traits = 1 << iota
	// Learns is a grant whose limiter decides its own pauses from Throttled.
	Learns
)

func (t Traits) has(trait Traits) bool { return t&trait != 0 }

// Has reports whether a *pace.Grant has a trait.
func Has(grant interface{ has(Traits) bool }, trait Traits) bool { return grant.has(trait) }

// OnDone has done called when a grant that is in flight frees its place.
var OnDone func(grant Grant, done func())
