package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// unavailable is why a peer counts against turns.maxUnavailable.
type unavailable struct {
	reason          ds.Reason
	message, remedy string
}

// turnCheck is what the gate of the turns finds.
type turnCheck struct {
	verdict rule.Verdict
	orphans []string // entries in the Lease whose Nodes are gone
	// leftForOthers is set if a turn is free, and only the queue stands in the way.
	leftForOthers bool
}

// turn names the peers that leave no room for this node. It applies for the
// whole drain, since a peer may die at any time.
func turn(f Facts, mode Mode) turnCheck {
	switch mode {
	case Alone:
		return turnCheck{verdict: missingMembers(f)}
	case SiteShutdown:
		return turnCheck{verdict: peersCanStop(f)}
	}
	peers := unavailablePeers(f)
	room := newRoom(f)
	for name := range peers {
		room.take(name)
	}
	v := rule.All(roomFor(f.Self(), room, peers), missingMembers(f), smallGroups(f.Self(), room), rolloutLimits(f))
	leftForOthers := false
	if v.IsOpen() && !f.isAlreadyOut() {
		v.Add(queue(f, room, peers))
		leftForOthers = !v.IsOpen()
	}
	orphans := orphanTurns(f)
	for _, name := range orphans {
		if f.TurnOf(name).Held() { // the watch may only be late in showing its Node
			v.InProgress(rule.Node(name), ds.ReasonTurnHeld, "its Node has been deleted, and its turn is being freed")
		}
	}
	return turnCheck{verdict: v, orphans: orphans, leftForOthers: leftForOthers}
}

func roomFor(node string, room *room, peers map[string]unavailable) rule.Verdict {
	v := rule.Open()
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		peer := peers[name]
		group := room.exhaustedGroupOf(node, name)
		switch {
		case room.free < 1:
			v.Wait(rule.Node(name), peer.reason, peer.message, peer.remedy)
		case group != "":
			v.Wait(rule.Node(name), ds.ReasonQuorumAtRisk, group+" has no other member to spare, and "+peer.message, peer.remedy)
		}
	}
	return v
}

func unavailablePeers(f Facts) map[string]unavailable {
	peers := map[string]unavailable{}
	for _, peer := range f.Cluster.Peers {
		switch {
		case !peer.Ready:
			peers[peer.Name] = unavailable{ds.ReasonPeerNotReady, "it is not Ready", "bring it back; " + ifGoneForGood(f.Config, peer)}
		case peer.CordonedByAgent():
			peers[peer.Name] = unavailable{ds.ReasonTurnHeld, "its agent has cordoned it", releaseRemedy(peer.Name) + " --uncordon"}
		}
	}
	for _, lock := range f.Cluster.Kured {
		if lock.Node != f.Self() && !expired(lock, f.Clock) {
			peers[cmp.Or(lock.Node, "unknown")] = unavailable{ds.ReasonKuredLock, "it holds kured's lock", "wait, or remove the lock from kured's DaemonSet"}
		}
	}
	for name, turn := range f.Cluster.Lease.Turns {
		if node, exists := f.Nodes[name]; exists && name != f.Self() && turn.Held() {
			peers[name] = describeHolder(f, turn, node)
		}
	}
	return peers
}

func expired(lock model.KuredLock, clock *rule.Clock) bool {
	if lock.TTL == 0 {
		return false
	}
	left := lock.Created.Add(lock.TTL).Sub(clock.Now().Wall)
	clock.WakeIn(left)
	return left <= 0
}

// longestBoot is how long a node that holds a turn may be down before it counts as dead.
const longestBoot = 15 * time.Minute

type holderDown struct {
	rule.Condition
	node string
}

func describeHolder(f Facts, turn model.Turn, node model.Node) unavailable {
	if turn.Purpose == model.Maintenance {
		return unavailable{ds.ReasonPeerInMaintenance, "it has been in maintenance since " + phrase.Time(turn.Since), "zedkube maintenance end --node " + turn.Node}
	}
	if turn.State == model.TurnUnknown {
		return unavailable{ds.ReasonTurnUnknown, "its entry in the Lease cannot be read", releaseRemedy(turn.Node)}
	}
	message := fmt.Sprintf("it has held the turn since %s, for %s", phrase.Time(turn.Since), turn.Why)
	switch {
	case !node.Ready && !turn.Shutdown && f.Clock.Lasted(holderDown{node: node.Name}, longestBoot):
		return unavailable{ds.ReasonPeerNotReady, message + "; it has not come back", "bring it back; " + ifGoneForGood(f.Config, node)}
	case !node.Ready && turn.Shutdown:
		return unavailable{ds.ReasonTurnHeld, message + "; it has been shut down", "switch it on; " + ifGoneForGood(f.Config, node)}
	case !node.Ready:
		message += "; it is down"
	case len(turn.Halted) > 0:
		message += "; its new driver does not become ready"
	case turn.State == model.TurnReturning:
		message += "; it is going back to work and rebuilding its replicas"
	case turn.Operation == ds.Drain:
		message += "; a drain keeps the turn until that node has booted, or it is cancelled there"
	}
	return unavailable{ds.ReasonTurnHeld, message, releaseRemedy(turn.Node)}
}

func releaseRemedy(node string) string {
	return "wait; if that node or its agent is dead: zedkube release " + node
}

func orphanTurns(f Facts) (names []string) {
	for name := range f.Cluster.Lease.Turns {
		if _, exists := f.Nodes[name]; !exists {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
