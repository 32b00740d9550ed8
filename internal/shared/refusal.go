package shared

import (
	"time"

	"github.com/pace/pace/internal/core/model"
)

// refusalLife is how long another process's refund or reset may go unseen by
// callers who keep asking after a refusal.
const refusalLife = int64(100 * time.Millisecond)

// A refusal is the store's last for a key, kept to spare it the same question. The store
// decided it between asked and heard.
type refusal struct {
	key          string
	limit        *Limit
	permits      int64
	asked, heard int64
	wait         int64
	room         model.Room
}

func (l *line) rememberRefusal(v *Visit, step *Step, now int64) {
	kept := l.shard.refusalOf(l.hash)
	fresh := refusal{l.key, v.Limit, step.Permits, v.began, now, step.Wait, step.Room}
	if last := kept.Load(); last == nil || *last != fresh { // a flood is refused in the same words
		kept.Store(new(fresh))
	}
}

func (l *line) forgetRefusal() {
	kept := l.shard.refusalOf(l.hash)
	if last := kept.Load(); last != nil && last.key == l.key {
		kept.Store(nil)
	}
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
	return model.Until(r.wait, max(now-r.heard, 0)), r.room, true
}
