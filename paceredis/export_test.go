package paceredis

// The script, and the same without its quick way, for tests to run behind a
// clock of their own.
var (
	Source        = source
	GeneralSource = join("wire") + join(general...)
)
