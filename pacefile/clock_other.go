//go:build !linux && !darwin && !windows

package pacefile

import "errors"

func bootID() string { return "" }

func uptime() (int64, error) { return 0, errors.ErrUnsupported }
