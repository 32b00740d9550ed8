package pacefile

import (
	"os"

	"golang.org/x/sys/windows"
)

const errWouldWait = windows.ERROR_LOCK_VIOLATION

// lockedByte lies past the end of any state file: Windows lets nobody else read
// a locked range, not even a backup.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{Offset: maxSize} }

func lock(f *os.File, wait bool) error {
	how := uint32(windows.LOCKFILE_EXCLUSIVE_LOCK)
	if !wait {
		how |= windows.LOCKFILE_FAIL_IMMEDIATELY
	}
	return windows.LockFileEx(windows.Handle(f.Fd()), how, 0, 1, 0, lockedByte())
}

func unlock(f *os.File) error {
	return windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, lockedByte())
}
