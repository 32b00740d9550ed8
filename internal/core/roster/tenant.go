package roster

// tenant is one key's score, and its calls in order of arrival.
type tenant[T any] struct {
	key           string
	weight, score float64
	rank          rank // of its first call

	first, last *Call[T]
	calls       int // in line or out
	paying      int // in line, and for 1 permit or more
	callsOut    int
	permitsOut  float64

	positions [orders]int // in each heap, counted from 1; 0 if it is not there
}

// rank orders the calls of different tenants.
type rank struct {
	score float64
	turn  uint64
}

func (a rank) before(b rank) bool { return a.score < b.score || a.score == b.score && a.turn < b.turn }

func (t *tenant[T]) insert(c, prev, next *Call[T]) {
	t.link(prev, c)
	t.link(c, next)
	t.paying += min(c.Permits, 1)
}

func (t *tenant[T]) remove(c *Call[T]) {
	t.link(c.prev, c.next)
	c.prev, c.next = nil, nil
	t.paying -= min(c.Permits, 1)
}

// link makes two calls neighbours. Nil stands for an end of the line.
func (t *tenant[T]) link(prev, next *Call[T]) {
	if prev == nil {
		t.first = next
	} else {
		prev.next = next
	}
	if next == nil {
		t.last = prev
	} else {
		next.prev = prev
	}
}

// setOut keeps the permits that are out apart from the score, which a huge call
// that is then refused would round away.
func (t *tenant[T]) setOut(c *Call[T], out bool) {
	permits := float64(max(c.Permits, 1))
	if c.out = out; out {
		t.callsOut++
		t.permitsOut += permits
	} else if t.callsOut--; t.callsOut > 0 {
		t.permitsOut -= permits
	} else {
		t.permitsOut = 0
	}
}
