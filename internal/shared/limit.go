package shared

import (
	"sync"
	"time"

	"github.com/pace/pace"
	"github.com/pace/pace/internal/core/bridge"
	"github.com/pace/pace/internal/core/model"
)

// A Limit is a pace.Limit as visits carry it. It is immutable.
type Limit struct {
	Value pace.Limit
	Rule  *model.Rule
	// Encoded is the store's own form of it.
	Encoded string
	// Since is when it became the process's own limit, in place of any before.
	// It is zero for a limit of Under, which replaces none.
	Since time.Time

	countsCalls bool // some part is PerCall
}

func (c *Client) compile(limit pace.Limit, since time.Time) (*Limit, error) {
	parts, err := bridge.Parts(limit)
	if err != nil {
		return nil, err
	}
	compiled := &Limit{Value: limit, Rule: model.Compile(parts, nil), Since: since}
	compiled.Encoded = c.Encode(compiled.Rule)
	for _, part := range parts {
		compiled.countsCalls = compiled.countsCalls || part.PerCall
	}
	return compiled, nil
}

// maxKnownLimits is above the plans and overrides that one process has in use.
// Past it they are compiled anew.
const maxKnownLimits = 1 << 14

// knownLimits spares Under from compiling a limit for each request.
type knownLimits struct {
	mu     sync.RWMutex
	limits map[pace.Limit]*Limit
}

func (c *Client) known(limit pace.Limit) (*Limit, error) {
	known := &c.limits
	known.mu.RLock()
	compiled := known.limits[limit]
	known.mu.RUnlock()
	if compiled != nil {
		return compiled, nil
	}
	compiled, err := c.compile(limit, time.Time{})
	if err != nil {
		return nil, err
	}
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.limits == nil || len(known.limits) >= maxKnownLimits {
		known.limits = map[pace.Limit]*Limit{}
	}
	known.limits[limit] = compiled
	return compiled, nil
}
