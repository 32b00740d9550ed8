package shared

import (
	"time"

	"github.com/pace/pace/internal/core/model"
)

// refusalLife is how long another process's refund or reset may go unseen by
// callers who keep asking after a refusal.
const refusalLife = int64(100 * time.Millisecond)

// A refusal is the store's last, kept to spare it the same question. The store
// decided it between asked and heard.
type refusal struct {
	limit        *Limit
	permits      int64
	asked, heard int64
	wait         int64
	room         model.Room
}

// recall returns the answer that the store would give, if that is surely a refusal.
// It takes only calls of the same size, as another's wait would differ.
func (r *refusal) recall(limit *Limit, permits, maxWait, now int64) (wait int64, _ model.Room, refused bool) {
	age := now - r.asked
	if r.limit != limit || r.permits != permits || age >= refusalLife || r.wait-age <= maxWait {
		return 0, model.Room{}, false
	}
	if r.room.Refill > 0 && age >= r.room.Refill { // more remains by now
		return 0, model.Room{}, false
	}
	return model.Until(r.wait, now-r.heard), r.room, true
}
