// Command bench runs the benchmarks and prints each of pace's results as a ratio
// to the best peer's. From the repository's root:
//
//	go run -C bench . [-bench regexp] [-rounds n] [-time d] [directory...]
//
// A benchmark is named Work/case/contender. The contender is "pace" or
// "pace-variant", "floor" for the least that the work could cost, or a peer.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

func main() {
	log.SetFlags(0)
	pattern := flag.String("bench", ".", "run only the benchmarks that match")
	rounds := flag.Int("rounds", 3, "take the median of this many runs")
	benchTime := flag.String("time", "300ms", "how long to time each contender in a run")
	flag.Parse()

	directories := flag.Args()
	if len(directories) == 0 {
		files, _ := filepath.Glob("*/*_test.go") // the pattern is valid
		for _, file := range files {
			directories = append(directories, filepath.Dir(file))
		}
	}
	for _, directory := range slices.Compact(directories) {
		// Whole rounds, rather than -count, spread a noisy minute over all contenders.
		var output bytes.Buffer
		for round := range *rounds {
			log.Printf("%s: round %d of %d", directory, round+1, *rounds)
			run := exec.Command("go", "test", "-run=^$", "-bench="+*pattern, "-benchtime="+*benchTime, "-timeout=1h", "./"+directory)
			run.Stdout, run.Stderr = &output, os.Stderr
			if err := run.Run(); err != nil {
				log.Fatalf("%s%s: %v", &output, directory, err)
			}
		}
		races, err := readRaces(&output)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(table(races))
	}
}
