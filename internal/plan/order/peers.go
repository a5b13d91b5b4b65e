package order

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// An Order must not wait for ever for a node that has no live agent, so the other agents end its entry.
//
// One that watches the Nodes anyway looks at all that the Order waits for. Any other reads a single Node now and then: the
// next of those after its own name, as in a ring. It reads on only past Nodes whose agents cannot do the same.
const (
	// takeUpTimeout is how long an agent has to take an Order up, after the last one that has.
	takeUpTimeout = 30 * time.Second
	// slowTimeout is how long an agent that has been given up on may still go ahead. One that returns next week does nothing.
	slowTimeout = 10 * time.Minute
	// spread keeps the agents, which all see an Order at the same moment, from reading and writing at once.
	spread   = 15 * time.Second
	maxReads = 4
)

type (
	awaitsTakeUp struct {
		rule.Condition
		uid     string
		takenUp int
	}
	awaitsPeer struct {
		rule.Condition
		uid, node string
	}
	readsNode struct {
		rule.Condition
		node string
	}
	heartbeatStands struct {
		rule.Condition
		node, bootID string // a kubelet reports a boot before the agent does
		heartbeat    int64
	}
	givenUp struct {
		rule.Condition
		uid string
	}
)

// sighting is a peer's agent, as it was last seen.
type sighting struct {
	model.Agent
	// silent is for how long this agent has itself seen no new heartbeat, while it could read the API.
	silent time.Duration
}

// stagger is this node's share of the spread.
func (o Orders) stagger() time.Duration {
	return time.Duration(rule.Hash(o.Cluster.Self.Name)%uint64(spread.Milliseconds())) * time.Millisecond
}

// abandoned returns, by node, the peers' entries that no agent will carry out, with their outcomes.
func (o Orders) abandoned(order model.Order) map[string]model.OrderEntry {
	ring := o.awaitedPeers(order)
	if len(ring) == 0 {
		return nil
	}
	late := o.takeUpIsLate(order)
	mayRead := o.Clock.Lasted(awaitsPeer{uid: order.ID(), node: ring[0].Node}, takeUpTimeout+o.stagger()) || late
	if !o.Cluster.PeersSynced && !mayRead {
		return nil
	}
	ended := map[string]model.OrderEntry{}
	for i, entry := range ring {
		peer, seen := o.sight(entry.Node)
		if !seen {
			break
		}
		if peer.Node.UID == "" {
			ended[entry.Node] = entry.End(model.OrderDropped, noSuchNode, o.serverTime())
		} else if why := o.whyGiveUp(order, entry, peer, late); why != "" {
			entry = entry.End(model.OrderFailed, plainText(why), o.serverTime())
			entry.Reason = ds.ReasonAgentDead
			ended[entry.Node] = entry
		}
		if !o.Cluster.PeersSynced && (peer.Liveness == model.AgentAlive || i+1 == maxReads) {
			break
		}
	}
	return ended
}

// awaitedPeers lists the peers' entries that have not ended, beginning after this node's name. Unless the
// Nodes are watched anyway, it leaves out those that wait for a person and not for their agent.
func (o Orders) awaitedPeers(order model.Order) []model.OrderEntry {
	var before, after []model.OrderEntry
	for _, entry := range order.Status.Entries {
		switch self := o.Cluster.Self.Name; {
		case entry.State.Ended() || !o.Cluster.PeersSynced && !awaitsAgent(order, entry):
		case entry.Node < self:
			before = append(before, entry)
		case entry.Node > self:
			after = append(after, entry)
		}
	}
	return append(after, before...)
}

func awaitsAgent(order model.Order, entry model.OrderEntry) bool {
	switch entry.State {
	case model.OrderPending, model.OrderWaiting, model.OrderSuspended:
		return !order.Suspend
	}
	return entry.State == model.OrderRunning
}

// takeUpIsLate starts anew with each agent that answers, since on a large site they take turns at writing that.
func (o Orders) takeUpIsLate(order model.Order) bool {
	status := order.Status
	takenUp := len(status.Entries) - status.Count(model.OrderPending) - status.Count(model.OrderFailed)
	return status.Count(model.OrderPending) > 0 && o.Clock.Lasted(awaitsTakeUp{uid: order.ID(), takenUp: takenUp}, takeUpTimeout+o.stagger())
}

// sight returns a Node without a UID if there is no such Node. This agent's own heartbeat wakes it to look again.
func (o Orders) sight(name string) (peer sighting, seen bool) {
	node, seenAt := model.Node{Name: name}, o.Clock.Now().Up
	if !o.Cluster.PeersSynced {
		read := o.Queue.Poll(model.ReadNode{Name: name}, o.Clock.Since(readsNode{node: name}).String(), model.HeartbeatEvery)
		if read.Node == nil {
			return sighting{}, false
		}
		node, seenAt = *read.Node, read.Ended
	} else if i := slices.IndexFunc(o.Cluster.Peers, func(n model.Node) bool { return n.Name == name }); i >= 0 {
		node = o.Cluster.Peers[i]
	}
	heartbeat := node.Reported().Heartbeat
	peer.silent = max(0, seenAt-o.Clock.Since(heartbeatStands{node: name, bootID: node.BootID, heartbeat: heartbeat.UnixNano()}))
	at := o.serverTime().Add(seenAt - o.Clock.Now().Up)
	if earliest := heartbeat.Add(peer.silent); at.Before(earliest) { // the clock of the peer's API server is ahead
		at = earliest
	}
	peer.Agent = node.Agent(at)
	return peer, true
}

// whyGiveUp returns "" while the entry may yet be carried out.
func (o Orders) whyGiveUp(order model.Order, entry model.OrderEntry, peer sighting, takeUpIsLate bool) string {
	racesDeadline := order.Request.Deadline != 0 && !o.hasExpired(order) // the battery decides
	neverReported := peer.Node.Report == nil && peer.Node.ReportErr == ""
	staysDown := peer.Liveness == model.AgentDown && peer.ReadAt.Sub(peer.Node.Reported().Heartbeat) > model.LongestReboot
	switch {
	case !o.Heartbeats || racesDeadline || !awaitsAgent(order, entry):
	case entry.State == model.OrderPending && takeUpIsLate && !isRestarting(peer):
		why := peer.Sentence
		if peer.Liveness == model.AgentAlive {
			why = cmp.Or(peer.MayBeOff(), fmt.Sprintf("the agent on %s has died since its last report, or cannot read %ss; zedkube doctor on that node tells which", entry.Node, order.Kind()))
		}
		return fmt.Sprintf("no agent has taken the order up within %s; %s", phrase.Duration(takeUpTimeout), why)
	case (peer.Liveness == model.AgentDead || staysDown) && peer.silent >= model.LongestRestart, neverReported && peer.silent >= model.DeadAfter:
		return peer.Sentence
	}
	return ""
}

// isRestarting reports whether the agent or its host has gone a moment ago, and should come back by itself.
func isRestarting(agent sighting) bool {
	report := agent.Node.Reported()
	age := agent.ReadAt.Sub(report.Heartbeat)
	mayBeDown := agent.Liveness == model.AgentDown || agent.Liveness == model.AgentAlive && report.Phase == ds.Complete
	staysOut := report.Operation == ds.Shutdown || report.Purpose() != ""
	hasBooted := agent.Node.Ready && agent.Report != nil && agent.Node.BootID != report.BootID && agent.silent < model.LongestRestart
	return hasBooted || report.Stopped && age < model.LongestRestart || mayBeDown && !staysOut && age < model.LongestReboot
}

// peersVerdict says whether this decision is the first to find that a peer has given up on this agent, and whether that is recent.
func (o Orders) peersVerdict(order model.Order) (found, recent bool) {
	entry := o.entry(order)
	// An earlier CRD drops the reason. A request that is open at its first try has not failed by this agent's word.
	r := o.requestOf(order)
	isFirstTry := r != nil && r.IsOpen() && r.Retry.Asked+r.Retry.Excused == 0
	found = (entry.Reason == ds.ReasonAgentDead || entry.State == model.OrderFailed && isFirstTry) && o.Clock.Began(givenUp{uid: order.ID()})
	return found, found && o.serverTime().Sub(entry.EndedAt) < slowTimeout
}

func (o Orders) serverTime() time.Time { return cmp.Or(o.Cluster.ServerTime, o.Clock.Now().Wall) }
