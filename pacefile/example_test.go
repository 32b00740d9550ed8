package pacefile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/pacefile"
)

// A daily quota that lasts over restarts, and that "pace wait --state" can share.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx, path := context.Background(), filepath.Join(dir, "alerts.pace")

	for range 3 { // as if each were a run of the program
		alerts, err := pacefile.New(path, pace.Window(2, 24*time.Hour))
		if err != nil {
			log.Fatal(err)
		}
		_, err = alerts.AcquireWithin(ctx, 1, 0)
		fmt.Println("refused:", errors.Is(err, pace.ErrRefused))
	}
	// Output:
	// refused: false
	// refused: false
	// refused: true
}
