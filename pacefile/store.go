package pacefile

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/pace/pace/internal/shared"
)

// A process is one Limiter, as the file knows it.
type process struct{ id, maxWaiters, maxInFlight int64 }

// store is the [shared.Store] of one file. It has one key, and so one visit at a time.
type store struct {
	process
	name, path string // as given, and absolute
	clock      func() reading
	locker     locker
}

func (s *store) Post(v *shared.Visit) { go func() { v.Finish(s.update(v)) }() }

// update decides a visit under the file's lock.
func (s *store) update(v *shared.Visit) error {
	f, err := s.locker.open(s.path)
	if err == nil {
		defer release(f)
		err = s.rewrite(&file{storage: f}, v)
	}
	switch pathErr, failed := errors.AsType[*fs.PathError](err); {
	case err == nil:
		return nil
	case errors.Is(err, errLocked):
		return shared.Busy{Err: err}
	case failed:
		err = fmt.Errorf("cannot %s it: %w", pathErr.Op, pathErr.Err)
	}
	return fmt.Errorf("state file %q: %w", s.name, err)
}

func (s *store) rewrite(f *file, v *shared.Visit) error {
	saved, err := f.read(s.clock())
	if err != nil {
		return err
	}
	// Reading may have waited for the disk, so the clock is read anew.
	state, err := load(saved, s.id, v.Limit, s.clock())
	if err != nil {
		return err
	}
	decide(state, s.process, v)
	if saved, err = state.save(); err != nil {
		return err
	}
	return f.write(saved)
}
