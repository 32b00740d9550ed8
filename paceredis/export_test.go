package paceredis

// The script, and the same without its quick way, for tests to run behind a
// clock of their own.
var (
	Source        = source
	GeneralSource = join("wire", "rule", "meter", "window", "edition", "line", "store", "verbs")
)

const (
	MaxCarriers = maxCarriers
	MaxBacklog  = maxBacklog
)
