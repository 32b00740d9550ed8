package shared

import (
	"context"

	"github.com/pace/pace/internal/core/model"
	"github.com/pace/pace/internal/core/queue"
)

// holding is the [pace.Settler] of a grant.
type holding struct {
	key      Key
	permits  int64
	receipt  string
	room     model.Room
	piece    int64
	among    int  // how many waited with it, in all processes
	inFlight bool // the line's lock guards it once the grant is made
}

func (h *holding) Description() (model.Room, int64, int) { return h.room, h.piece, h.among }

func (h *holding) Settle(ctx context.Context, actual int) error {
	step := Step{Receipt: h.receipt}
	switch overrun := int64(actual) - h.permits; {
	case overrun > 0:
		step.Verb, step.Permits = Overrun, overrun
	case overrun < 0:
		step.Verb, step.Permits = Refund, -overrun
	default:
		return nil
	}
	return h.key.run(ctx, &errand{Step: step, frees: h})
}

func (h *holding) Cancel(ctx context.Context) error {
	if h.permits == 0 {
		return nil
	}
	return h.key.run(ctx, &errand{Step: refundOf(queue.DemandOf(h.permits), h.receipt), frees: h})
}

func refundOf(unused queue.Demand, receipt string) Step {
	return Step{Verb: Refund, Demand: unused, Receipt: receipt}
}

// inFlight is a holding that has a place.
type inFlight struct{ *holding }

func (h inFlight) Done() {
	l := h.key.lock()
	if !l.free(h.holding) {
		l.unlock()
		return
	}
	l.flush()
}
