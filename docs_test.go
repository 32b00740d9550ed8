package pace_test

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pace/pace"
)

// filesEnding returns the text of the module's files with a suffix, by path.
func filesEnding(t *testing.T, suffix string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, suffix) {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	}))
	return files
}

func withoutLayout(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestGoInTheDocsIsCopiedFromCodeThatCompiles(t *testing.T) {
	var code strings.Builder
	for _, text := range filesEnding(t, ".go") {
		code.WriteString(withoutLayout(text))
	}
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	for path, text := range filesEnding(t, ".md") {
		for _, block := range blocks.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code.String(), withoutLayout(block[1])) {
				t.Errorf("%s: no Go file holds this block:\n%s", path, block[1])
			}
		}
	}
}

func TestLinksInTheDocsLeadToFiles(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^):#]*[./][^):#]*)[)#]`)
	for path, text := range filesEnding(t, ".md") {
		for _, link := range links.FindAllStringSubmatch(text, -1) {
			// A module zip leaves out bench, which is a module of its own.
			target := filepath.Join(filepath.Dir(path), link[1])
			if _, err := os.Stat(target); err != nil && !strings.HasPrefix(target, "bench") {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestArchitecturePageMatchesTheImports(t *testing.T) {
	const module = "github.com/pace/pace"
	page, err := os.ReadFile("docs/architecture.md")
	must(t, err)
	rows := regexp.MustCompile("(?m)^\\| `([a-z/]+)` \\|.*\\|(.*)\\|").FindAllStringSubmatch(string(page), -1)
	equal(t, "the page lists packages", len(rows) > 0, true)
	for _, row := range rows {
		directory := row[1]
		if directory == "pace" {
			directory = "."
		}
		found, err := build.ImportDir(directory, 0)
		must(t, err)
		var imported []string
		for _, name := range found.Imports {
			if strings.HasPrefix(name, module) {
				imported = append(imported, "`"+filepath.Base(name)+"`")
			}
		}
		listed := strings.Fields(strings.ReplaceAll(row[2], ",", ""))
		slices.Sort(imported)
		slices.Sort(listed)
		equal(t, row[1]+" imports", strings.Join(imported, " "), strings.Join(listed, " "))
	}
}

// The docs show this test.
func TestAnHourPassesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := pace.New(pace.Window(1, time.Hour))
		limiter.TryAcquire(1)
		if grant, err := limiter.Acquire(t.Context(), 1); err != nil || grant.Waited != time.Hour {
			t.Fatal(grant.Waited, err)
		}
	})
}
