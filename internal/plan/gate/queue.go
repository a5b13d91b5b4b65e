package gate

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// queueTimeout is how long a free turn is left for a node further up the
// queue, whose agent may be dead. It only ever skips a place, never a holder.
const queueTimeout = 30 * time.Second

type turnLeftFor struct {
	timer.Key
	node string
}

// queue leaves the room to nodes that have waited longer and can use it.
func queue(f Facts, room *room, unavailable map[string]unavailable) verdict.Verdict {
	var reserved []model.Turn
	for _, turn := range waitingAhead(f, unavailable) {
		if !room.fits(turn.Node) || rolloutFull(f, turn.Rollouts) {
			continue
		}
		if !f.Clock.Lasted(turnLeftFor{node: turn.Node}, queueTimeout) {
			room.take(turn.Node)
			reserved = append(reserved, turn)
		}
	}
	v := verdict.Open()
	if room.fits(f.Self()) {
		return v
	}
	for _, turn := range reserved {
		v.Wait(verdict.Node(turn.Node), ds.ReasonQueued, fmt.Sprintf("it goes first, having waited since %s for %s", phrase.Time(turn.Since), turn.Why),
			"it is passed over if it does not take the turn within "+phrase.Duration(queueTimeout))
	}
	return v
}

func waitingAhead(f Facts, unavailable map[string]unavailable) (ahead []model.Turn) {
	own := model.Turn{Node: f.Self(), Since: f.QueuedSince}
	for _, peer := range f.Cluster.Peers {
		turn := f.TurnOf(peer.Name)
		_, out := unavailable[peer.Name]
		if turn.State == model.TurnWaiting && !out && model.QueueOrder(turn, own) < 0 {
			ahead = append(ahead, turn)
		}
	}
	slices.SortFunc(ahead, model.QueueOrder)
	return ahead
}
