package queue

// SwapInFlight sets how many places are in use, for an owner that keeps the count
// while the line is otherwise Plain. It returns the count before.
func (l *Line) SwapInFlight(n int) (old int) {
	old, l.inFlight = l.inFlight, n
	return old
}
