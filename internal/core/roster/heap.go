package roster

import containerheap "container/heap"

type order uint8

const (
	byRank order = iota
	byCalls
	byScore
	orders
)

// heap holds tenants in one order. Its exported methods are for container/heap.
type heap[T any] struct {
	order   order
	tenants []*tenant[T]
}

func (h *heap[T]) first() *tenant[T] {
	if len(h.tenants) == 0 {
		return nil
	}
	return h.tenants[0]
}

// keep adds, moves or removes t.
func (h *heap[T]) keep(t *tenant[T], belongs bool) {
	switch i := t.positions[h.order] - 1; {
	case i >= 0 && belongs:
		containerheap.Fix(h, i)
	case i >= 0:
		containerheap.Remove(h, i)
	case belongs:
		containerheap.Push(h, t)
	}
}

func (h *heap[T]) Len() int { return len(h.tenants) }

func (h *heap[T]) Less(i, j int) bool {
	switch a, b := h.tenants[i], h.tenants[j]; h.order {
	case byRank:
		return a.rank.before(b.rank)
	case byCalls:
		return a.calls > b.calls
	default:
		return a.score < b.score
	}
}

func (h *heap[T]) Swap(i, j int) {
	a, b := h.tenants[i], h.tenants[j]
	h.tenants[i], b.positions[h.order] = b, i+1
	h.tenants[j], a.positions[h.order] = a, j+1
}

func (h *heap[T]) Push(x any) {
	t := x.(*tenant[T])
	h.tenants = append(h.tenants, t)
	t.positions[h.order] = len(h.tenants)
}

func (h *heap[T]) Pop() any {
	last := len(h.tenants) - 1
	t := h.tenants[last]
	h.tenants[last], t.positions[h.order] = nil, 0
	h.tenants = h.tenants[:last]
	return t
}
