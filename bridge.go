package pace

import (
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/spec"
)

func init() {
	bridge.Parts = func(l bridge.Limit) ([]spec.Part, error) { return l.(Limit).validParts() }
	bridge.LimitOf = func(parts []spec.Part) bridge.Limit { return limitOf(parts) }
	bridge.Refusal, bridge.Cause, bridge.ErrQueueFull = refusal, causeOf, errTooManyWaiters
	bridge.InLine = func(g bridge.Grant) bool { return g.(*Grant).inLine }
	bridge.CheckCall = checkCall
}
