// Package bridge lets the rest of the module use what package pace does not
// export. Package pace fills it in as it starts. It cannot name pace's types, so
// each is given by an interface that it has.
package bridge

import (
	"context"
	"encoding"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/spec"
)

// Limit is a pace.Limit.
type Limit = encoding.TextMarshaler

// Grant is a *pace.Grant.
type Grant interface {
	Settle(ctx context.Context, actual int) error
}

// Described is a pace.Settler from which NewGrant fills in what the grant tells of its limit.
type Described interface {
	Description() (room model.Room, piece int64, among int)
}

var (
	// Parts returns a limit's parts, or the error of its Validate.
	Parts func(Limit) ([]spec.Part, error)
	// LimitOf is the inverse of Parts.
	LimitOf func([]spec.Part) Limit
	// Refusal returns a *pace.RefusedError.
	Refusal func(retryAfter int64, room model.Room, cause error) error
	// Cause returns a refusal's Cause, given whether it lacked a place and what else ended it.
	Cause func(noPlace bool, cause error) error
	// ErrQueueFull is the Cause of a refusal at MaxWaiters.
	ErrQueueFull error
	// InLine reports whether others waited beside the call that got a grant.
	InLine func(Grant) bool
	// CheckCall returns the error of a call that is wrong or already over.
	CheckCall func(ctx context.Context, n int) error
)
