package paceredis

import "github.com/pace/pace/internal/core/bridge"

func init() { bridge.Identify(func(k Key) any { return k.key.Identity() }) }
