package pacefile

import (
	"errors"
	"os"
	"sync"
	"time"
)

// lockWait is how long one visit waits for the lock, and so the least that a caller does.
const lockWait = time.Second

var errLocked = errors.New("another process keeps the state file locked")

// A locker takes a file's lock, which the system frees if this process dies.
//
// A wait for a lock cannot be cancelled, only left to end by itself. So the next
// visit takes over such a wait, rather than block one more thread.
type locker struct {
	mu      sync.Mutex
	pending chan locked // unbuffered; nil unless a goroutine waits for the lock
	wanted  bool        // a visit listens on pending
}

type locked struct {
	file *os.File
	err  error
}

// open opens or creates a file and locks it. Call release when done.
func (l *locker) open(path string) (*os.File, error) {
	pending := l.resume()
	if pending == nil {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		if err = lock(f, false); !errors.Is(err, errWouldWait) {
			return locked{f, err}.result()
		}
		pending = l.await(f)
	}
	timeout := time.NewTimer(lockWait)
	defer timeout.Stop()
	select {
	case outcome := <-pending:
		return outcome.result()
	case <-timeout.C:
	}
	if l.giveUp() {
		return nil, errLocked
	}
	return (<-pending).result()
}

func (o locked) result() (*os.File, error) {
	if o.err != nil {
		o.file.Close()
		return nil, &os.PathError{Op: "lock", Path: o.file.Name(), Err: o.err}
	}
	return o.file, nil
}

// resume takes over an earlier visit's wait, if it still goes on.
func (l *locker) resume() chan locked {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wanted = l.pending != nil
	return l.pending
}

func (l *locker) await(f *os.File) chan locked {
	pending := make(chan locked)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending, l.wanted = pending, true
	go func() {
		err := lock(f, true)
		l.mu.Lock()
		wanted := l.wanted
		l.pending, l.wanted = nil, false
		l.mu.Unlock()
		if wanted {
			pending <- locked{f, err}
		} else {
			release(f)
		}
	}()
	return pending
}

// giveUp stops listening, unless the lock has just come.
func (l *locker) giveUp() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wanted = false
	return l.pending != nil
}

// release unlocks before it closes: Windows may be slow to do so by itself, and
// elsewhere a child that is just being started shares the lock.
func release(f *os.File) {
	_ = unlock(f) // closing frees it too
	f.Close()
}
