package gate

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// arrivalTimeout is how long a node that needs nothing but its turn waits for the rest of its Order to join the queue.
const arrivalTimeout = 5 * time.Second

type needsOnlyTurn struct{ rule.Condition }

// lighterArrivals waits a moment for the peers of this node's Order that would go before it, and are not in the queue yet.
// Otherwise the first turn would go to whichever agent is quickest to read the Order, or to see a window open.
func lighterArrivals(f Facts, mode Mode) rule.Verdict {
	v := rule.Open()
	i := slices.IndexFunc(f.Cluster.Orders, func(order model.Order) bool { return order.UID == f.Place.OrderUID })
	if i < 0 || mode.StopsEverything() || f.isAlreadyOut() || f.Clock.Lasted(needsOnlyTurn{}, arrivalTimeout) {
		return v
	}
	memory := VMMemory(f.Cluster.KubeVirt)
	for _, peer := range f.Cluster.Peers {
		entry := f.Cluster.Orders[i].Status.Entry(peer.Name)
		turn := f.TurnOf(peer.Name)
		hasYetToGo := entry.Node != "" && !entry.State.Ended() && !entry.State.Begun()
		hasArrived := turn.State == model.TurnWaiting || turn.Held()
		if peer.Ready && hasYetToGo && !hasArrived && memory[peer.Name] < f.Place.VMMemory {
			v.Wait(rule.Node(peer.Name), ds.ReasonQueued, lessToMigrate, "it is passed over if it does not join the queue within "+phrase.Duration(arrivalTimeout))
		}
	}
	return v
}
