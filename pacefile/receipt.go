package pacefile

import (
	"encoding/binary"

	"github.com/pace/pace/internal/core/queue"
	"github.com/pace/pace/internal/core/spec"
)

// flatReceipt is a [queue.Receipt] in a fixed size, to pass through the line as text.
type flatReceipt struct {
	Permits, Time int64
	Lasts         float64
	Era           queue.Era
	Lacked        [spec.MaxParts]float64
}

// receipt describes the grant of n permits that was just made.
func (s *state) receipt(n, now int64) string {
	grant := s.line.Receipt(n, now)
	flat := flatReceipt{Permits: grant.Permits, Time: grant.Time, Lasts: grant.Lasts, Era: grant.Era}
	for i := range s.line.Rule.Meters() {
		flat.Lacked[i] = grant.Lack(i)
	}
	text, _ := binary.Append(nil, binary.LittleEndian, &flat) // fails only for a type of no fixed size
	return string(text)
}

func readReceipt(text string) (grant queue.Receipt) {
	var flat flatReceipt
	_, _ = binary.Decode([]byte(text), binary.LittleEndian, &flat) // this process wrote it
	grant.Permits, grant.Time, grant.Lasts, grant.Era = flat.Permits, flat.Time, flat.Lasts, flat.Era
	for i, lacked := range flat.Lacked {
		if lacked != 0 {
			grant.SetLack(i, lacked)
		}
	}
	return grant
}
