package simulate

import "math/bits"

// Waits are percentiles of the granted calls' waits, by nearest rank. Each is the
// wait of a real call, above the true percentile by at most Max/65,536.
type Waits struct {
	P50 Seconds `json:"p50"`
	P90 Seconds `json:"p90"`
	P99 Seconds `json:"p99"`
	Max Seconds `json:"max"`
}

const cellBits = 17

// histogram has cells of equal width, which doubles when a wait is beyond them.
// Cell i ends at i<<shift, inclusive, so that waits of zero stay apart.
type histogram struct {
	cells []cell
	shift int
	count int64
}

type cell struct{ count, longest int64 }

func (h *histogram) add(wait int64) {
	if shift := bits.Len64(uint64(wait)) - cellBits; shift > h.shift {
		narrower := h.cells
		h.cells, h.shift = h.cells[:0], shift
		for i, c := range narrower { // in place: a cell only ever moves down
			if narrower[i] = (cell{}); c.count > 0 {
				h.merge(c)
			}
		}
	}
	h.merge(cell{1, wait})
	h.count++
}

func (h *histogram) merge(c cell) {
	if h.cells == nil {
		h.cells = make([]cell, 0, 1<<cellBits+1)
	}
	i := int((c.longest-1)>>h.shift) + 1
	h.cells = h.cells[:max(len(h.cells), i+1)]
	h.cells[i] = cell{h.cells[i].count + c.count, max(h.cells[i].longest, c.longest)}
}

func (h *histogram) summary() Waits {
	return Waits{h.percentile(50), h.percentile(90), h.percentile(99), h.percentile(100)}
}

func (h *histogram) percentile(percent int64) Seconds {
	rank := (h.count*percent + 99) / 100
	for _, c := range h.cells {
		if rank -= c.count; rank <= 0 {
			return Seconds(c.longest)
		}
	}
	return 0
}
