package gate

import (
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// Facts is all that a gate knows. Each gate gets its own copy, and must leave
// alone the slices and maps that the copies share.
type Facts struct {
	Config  model.Config
	BootID  string
	Cluster model.Cluster
	// Nodes indexes Cluster.Self and Cluster.Peers by name.
	Nodes  map[string]model.Node
	Alerts model.Alerts
	// HeedAlerts is set until a drain has begun.
	HeedAlerts bool
	Inhibitors model.Inhibitors
	// LastAttempt tells how the last try of an action has gone.
	LastAttempt func(model.Action) model.Attempt

	Op     model.Operation
	Demand model.Demand
	// Place stands for this node when the queue is sorted. It has only the fields that InQueueOrder reads.
	Place model.Turn
	// Complete is set while Complete has been published for every request, and nothing is left to do.
	Complete bool
	// SaveErr is why the record cannot be written.
	SaveErr string
	// Reboots are the times of the last boots that ended an operation, oldest first.
	Reboots []time.Time
	// FirstSeenUptime is the uptime at which this boot was first seen.
	FirstSeenUptime time.Duration

	// Clock has the time, and the timers of conditions that must last.
	Clock  *rule.Clock
	Memory Memory
}

// Memory is what the gates keep from one decision to the next, beside their timers.
type Memory struct {
	rebuilds  map[string]rebuildSample // by replica
	pods      podHistory
	obstacles map[string]string // to a migration, by the VMI's UID
}

// IndexNodes makes Facts.Nodes.
func IndexNodes(c model.Cluster) map[string]model.Node {
	nodes := make(map[string]model.Node, len(c.Peers)+1)
	nodes[c.Self.Name] = c.Self
	for _, peer := range c.Peers {
		nodes[peer.Name] = peer
	}
	return nodes
}

// Self is this node's name.
func (f *Facts) Self() string { return f.Cluster.Self.Name }

// TurnOf returns a node's entry in the Lease, or the zero value if it has none.
func (f *Facts) TurnOf(node string) model.Turn { return f.Cluster.Lease.Turns[node] }

// isAlreadyOut reports whether the node has left the queue behind.
func (f *Facts) isAlreadyOut() bool {
	return f.TurnOf(f.Self()).Held() || f.Cluster.Self.CordonedByAgent()
}

// holdsApply is false once somebody may be acting: a requester that has been
// answered, a command that the agent started before its own restart, or the peers of a stopped site.
func (f *Facts) holdsApply() bool {
	siteIsGoingDown := f.Op.State == model.Leaving && f.Demand.StaysDown
	return f.Demand.Unanswered && f.Op.ActionUptime == 0 && !siteIsGoingDown
}

// LapsedOrComplete reports whether a wait has reached its limit. None begins again once Complete
// has been said: a restart of the agent loses the timer, and must not take Complete back for that.
func (f *Facts) LapsedOrComplete(wait rule.Condition, limit time.Duration) bool {
	return f.Clock.Lasted(wait, limit) || f.Complete
}

// NodeNames lists nodes for people.
func (f *Facts) NodeNames(names ...string) string {
	names = slices.Clone(names)
	for i, name := range names {
		if name == f.Self() {
			names[i] = "this node"
		}
	}
	return strings.Join(names, " and ")
}
