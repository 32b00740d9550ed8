package pacefile

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func bootID() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	// A container may have its uptime shifted. Older kernels have no such file.
	shift, _ := os.ReadFile("/proc/self/timens_offsets")
	return string(id) + strings.Join(strings.Fields(string(shift)), " ")
}

func uptime() (int64, error) {
	var t unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &t)
	return t.Nano(), err
}
