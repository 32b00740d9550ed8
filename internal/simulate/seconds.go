package simulate

import (
	"bytes"
	"strconv"
	"time"
)

// Seconds is a time of 0 or more nanoseconds that is shown in seconds: as text to
// the millisecond, and in JSON exactly.
type Seconds time.Duration

// AppendRounded appends s to the nearest millisecond, as in 1.375 or 0.500.
func (s Seconds) AppendRounded(text []byte) []byte {
	return appendDecimal(text, (uint64(s)+500_000)/1e6, 1e3)
}

// AppendExact appends s with no needless zeros, as in 0.5 or 2.
func (s Seconds) AppendExact(text []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimRight(appendDecimal(text, uint64(s), 1e9), "0"), []byte("."))
}

func (s Seconds) String() string { return string(s.AppendRounded(nil)) }

// MarshalJSON implements json.Marshaler.
func (s Seconds) MarshalJSON() ([]byte, error) { return s.AppendExact(nil), nil }

// appendDecimal appends n/one. A float64 would lose nanoseconds after 104 days.
func appendDecimal(text []byte, n, one uint64) []byte {
	text = strconv.AppendUint(text, n/one, 10)
	point := len(text)
	text = strconv.AppendUint(text, one+n%one, 10) // the leading 1 keeps the zeros
	text[point] = '.'
	return text
}
