package paceredis_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pace/pace/internal/test/redistest"
)

// The examples need a server, so they are run here and have no Output comment.
func TestExamples(t *testing.T) {
	server := redistest.Start(t)
	t.Setenv("REDIS_URL", server.URL())
	equal(t, "output", outputOf(t, Example), "welcome; 1 left\nwelcome; 0 left\ncome back in 1h0m0s\n")
	equal(t, "output", outputOf(t, ExampleFallback), "granted without Redis: false\n")
	server.Freeze()
	equal(t, "output", outputOf(t, ExampleFallback), "granted without Redis: true\n")
}

func outputOf(t *testing.T, example func()) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	must(t, err)
	defer file.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = file
	example()
	output, err := os.ReadFile(file.Name())
	must(t, err)
	return string(output)
}
