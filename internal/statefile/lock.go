package statefile

import (
	"context"
	"errors"
	"os"
	"time"
)

// openLocked opens or creates a file and takes its lock, which the system frees
// if this process dies. Call release when done.
func openLocked(ctx context.Context, path string, patience time.Duration) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err = lock(f, false); errors.Is(err, errWouldWait) {
		// A wait for a lock cannot be cancelled, only left to end by itself.
		locked, abandoned := make(chan error), make(chan struct{})
		defer close(abandoned)
		go func() {
			select {
			case locked <- lock(f, true):
			case <-abandoned:
				release(f)
			}
		}()
		select {
		case err = <-locked:
		case <-time.After(patience):
			return nil, errLocked
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err != nil {
		f.Close()
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return f, nil
}

// release unlocks before it closes: Windows may be slow to do so by itself, and
// elsewhere a child that is just being started shares the lock.
func release(f *os.File) {
	_ = unlock(f) // closing frees it too
	f.Close()
}
