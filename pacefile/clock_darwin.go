package pacefile

import "golang.org/x/sys/unix"

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // empty on an error
	return id
}

// uptime reads the clock that on macOS, unlike on Linux, runs on through sleep.
func uptime() (int64, error) {
	var t unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, &t)
	return t.Nano(), err
}
