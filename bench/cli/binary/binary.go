// Package binary builds the pace command for the benchmarks that run it.
package binary

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Build returns the path of a new pace binary, in a folder of its own. The
// benchmark's package must be directly under bench.
func Build(b *testing.B) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "pace.exe") // Windows needs the suffix, and others do not mind
	build := exec.Command("go", "build", "-o", path, "./cmd/pace")
	build.Dir = "../.."
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return path
}
