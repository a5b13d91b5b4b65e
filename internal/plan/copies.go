package plan

import (
	"slices"
	"strings"

	. "github.com/zedkube/zedkube/internal/model"
)

// maxRebuildRetries is how often Longhorn reuses a failed replica.
const maxRebuildRetries = 5

// good reports whether the replica is surely a full, current copy that can serve now.
func (d *decider) good(v Volume, r Replica) bool {
	node := d.Cluster.Longhorn.Nodes[r.Node]
	diskReady := slices.ContainsFunc(node.Disks, func(disk Disk) bool { return disk.UUID == r.Disk && disk.Ready })
	return r.HoldsData() && !r.FailedSinceHealthy && d.live(r.Node) && diskReady && node.InstanceManagers[v.DataEngine] &&
		(!v.Attached || r.Running && r.Mode == "RW")
}

func (d *decider) node(name string) Node {
	if name == d.self.Name {
		return d.self
	}
	return d.peers[name]
}

func (d *decider) live(name string) bool {
	return d.node(name).Ready && d.Cluster.Longhorn.Nodes[name].Ready
}

// census is where a volume's data is, seen from this node.
type census struct {
	local bool     // this node may have a current copy
	peers []string // other nodes that have a good one, and stay up
	// leaving have a good one but hold a turn; unsure are up and seem to have one.
	leaving, unsure []string
	rebuilding      []Replica // on live peers
}

func (d *decider) census(v Volume) (c census) {
	note := func(list *[]string, node string) {
		if !slices.Contains(*list, node) {
			*list = append(*list, node)
		}
	}
	for _, r := range v.Replicas {
		turn := d.Cluster.Lease.Turns[r.Node]
		switch {
		case r.Node == d.self.Name:
			c.local = c.local || r.HoldsData()
		case d.good(v, r) && turn.Held() && turn.State != TurnReturning:
			note(&c.leaving, r.Node)
		case d.good(v, r):
			note(&c.peers, r.Node)
		case !d.live(r.Node):
		case r.Rebuilding && !r.Failed && !v.Detached:
			c.rebuilding = append(c.rebuilding, r)
		case r.HoldsData() && !r.FailedSinceHealthy:
			note(&c.unsure, r.Node)
		}
	}
	c.unsure = slices.DeleteFunc(c.unsure, func(node string) bool { return slices.Contains(c.peers, node) })
	return c
}

// couldTake reports whether Longhorn could build a copy on the node. It asks
// Kubernetes about the cordon, since Longhorn's own condition trails it.
func (d *decider) couldTake(v Volume, name string, trustScheduler bool) bool {
	node := d.Cluster.Longhorn.Nodes[name]
	if d.Cluster.Longhorn.NoRebuilds || v.StrictLocal || v.Faulted || !d.live(name) || d.node(name).Unschedulable {
		return false
	}
	reusable := false
	for _, r := range v.Replicas {
		switch {
		case r.Node != name:
		case r.HoldsData():
			return false
		case !r.Failed:
			return true // placed, and waiting to be filled
		case r.RebuildRetries < maxRebuildRetries:
			reusable = true
		}
	}
	if !node.AllowScheduling || !hasAll(node.Tags, v.NodeTags) {
		return false
	}
	return slices.ContainsFunc(node.Disks, func(disk Disk) bool {
		return disk.Ready && disk.Schedulable && hasAll(disk.Tags, v.DiskTags) &&
			(reusable || disk.Available >= v.Size && (!trustScheduler || !v.Unschedulable))
	})
}

// takers returns up to that many peers on which Longhorn could build a copy.
func (d *decider) takers(v Volume, most int, trustScheduler bool) (names []string) {
	for _, peer := range d.Cluster.Peers {
		if len(names) < most && d.couldTake(v, peer.Name, trustScheduler) {
			names = append(names, peer.Name)
		}
	}
	return names
}

// managerIsKept reports whether Longhorn's own policy will hold this node's
// instance manager for good, although the gate is open: it also counts failed
// replicas here, and no copy on a cordoned peer, and a standby volume never
// detaches. The manager then goes with the host.
func (d *decider) managerIsKept() bool {
	lh := d.Cluster.Longhorn
	here := func(r Replica) bool { return r.Node == d.self.Name && (lh.EvictsAll || r.WasHealthy || r.Failed) }
	return slices.ContainsFunc(lh.Volumes, func(v Volume) bool {
		protects := func(r Replica) bool {
			peer := d.peers[r.Node]
			return r.WasHealthy && !r.Failed && peer.Ready && !peer.Unschedulable && lh.Nodes[r.Node].InstanceManagers[v.DataEngine]
		}
		return v.Standby && slices.Contains(v.AttachedTo, d.self.Name) ||
			slices.ContainsFunc(v.Replicas, here) && (lh.EvictsAll || !slices.ContainsFunc(v.Replicas, protects))
	})
}

// degraded counts replicas as Longhorn does, and does not wait for robustness, which trails them.
func (d *decider) degraded(v Volume) bool {
	have := 0
	for _, r := range v.Replicas {
		if r.HoldsData() && (r.Node == d.self.Name || d.live(r.Node)) {
			have++
		}
	}
	return have > 0 && have < v.NumberOfReplicas
}

func hasAll(have, want []string) bool {
	return !slices.ContainsFunc(want, func(tag string) bool { return !slices.Contains(have, tag) })
}

func (d *decider) nodeNames(names []string) string {
	names = slices.Clone(names)
	for i, name := range names {
		if name == d.self.Name {
			names[i] = "this node"
		}
	}
	return strings.Join(names, " and ")
}
