package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// queuePatience is how long a free turn is left for a node further up the
// queue, whose agent may be dead. It only ever skips a place, never a holder.
const queuePatience = 30 * time.Second

// absence is why a peer counts as away.
type absence struct {
	reason          ds.Reason
	message, remedy string
}

// checkTurn names the peers that leave no room for this node. It applies for
// the whole drain, since a peer may die at any time.
func (d *decider) checkTurn() {
	away := d.away()
	room := d.newRoom()
	for name := range away {
		room.take(name)
	}
	full, short := room.lacks(d.self.Name)
	for _, name := range slices.Sorted(maps.Keys(away)) {
		a := away[name]
		if full {
			d.wait(aboutNode(name), a.reason, a.message, a.remedy)
		} else if i := slices.IndexFunc(short, func(g *group) bool { return g.members[name] }); i >= 0 {
			d.wait(aboutNode(name), ds.ReasonQuorumAtRisk, fmt.Sprintf("%s has no other member to spare, and %s", short[i].name, a.message), a.remedy)
		}
	}
	d.warnOfSmallGroups(room)
	if d.blocked(d.checkRolloutLimits) || full || len(short) > 0 {
		return
	}
	if !d.hasTurn() && !d.self.CordonedByAgent() {
		d.checkQueue(room, away)
	}
}

// away returns the other nodes that count against the limit.
func (d *decider) away() map[string]absence {
	away := map[string]absence{}
	for _, peer := range d.Cluster.Peers {
		switch {
		case !peer.Ready:
			away[peer.Name] = absence{ds.ReasonPeerNotReady, "it is not Ready", "bring it back, or delete its Node if it is gone for good"}
		case peer.CordonedByAgent():
			away[peer.Name] = absence{ds.ReasonTurnHeld, "its agent has cordoned it", releaseRemedy(peer.Name) + " --uncordon"}
		}
	}
	for _, lock := range d.Cluster.Kured {
		left := lock.Created.Add(lock.TTL).Sub(d.now.Wall)
		if lock.TTL > 0 {
			d.wakeIn(left)
		}
		if lock.Node != d.self.Name && (lock.TTL == 0 || left > 0) {
			away[cmp.Or(lock.Node, "unknown")] = absence{ds.ReasonKuredLock, "it holds kured's lock", "wait, or remove the lock from kured's DaemonSet"}
		}
	}
	for _, name := range turnNames(d.Cluster.Lease) {
		turn := d.Cluster.Lease.Turns[name]
		peer, exists := d.peers[name]
		if name == d.self.Name {
			continue
		}
		if !exists {
			d.setTurn(SetTurn{Node: name, IfDeleted: true})
		}
		if turn.Held() {
			away[name] = absenceOf(turn, exists && !peer.Ready)
		}
	}
	return away
}

func absenceOf(t Turn, down bool) absence {
	if t.State == TurnUnknown {
		return absence{ds.ReasonTurnUnknown, "its entry in the Lease cannot be read", releaseRemedy(t.Node)}
	}
	message := fmt.Sprintf("it has held the turn since %s, for %s", stamp(t.Since), t.Why)
	switch {
	case down:
		message += "; it is down"
	case len(t.Halted) > 0:
		message += "; its new driver does not become ready"
	case t.State == TurnReturning:
		message += "; it is going back to work and rebuilding its replicas"
	}
	return absence{ds.ReasonTurnHeld, message, releaseRemedy(t.Node)}
}

func releaseRemedy(node string) string {
	return "wait; if that node or its agent is dead: zedkube release " + node
}

// checkQueue leaves the room to nodes that have waited longer and can use it.
func (d *decider) checkQueue(room *room, away map[string]absence) {
	own := Turn{Node: d.self.Name, Since: d.rec.Op.StartedAt}
	var ahead []Turn
	for _, peer := range d.Cluster.Peers {
		_, gone := away[peer.Name]
		if turn := d.Cluster.Lease.Turns[peer.Name]; turn.State == TurnWaiting && !gone && QueueOrder(turn, own) < 0 {
			ahead = append(ahead, turn)
		}
	}
	slices.SortFunc(ahead, QueueOrder)
	var reserved []Turn
	for _, turn := range ahead {
		if room.fits(turn.Node) && !d.rolloutFull(turn.Rollouts) && !d.lasted("queue/"+turn.Node, queuePatience) {
			room.take(turn.Node)
			reserved = append(reserved, turn)
		}
	}
	if room.fits(d.self.Name) {
		return
	}
	for _, turn := range reserved {
		d.wait(aboutNode(turn.Node), ds.ReasonQueued, fmt.Sprintf("it goes first, having waited since %s for %s", stamp(turn.Since), turn.Why),
			"it is passed over if it does not take the turn within "+short(queuePatience))
	}
}
