package longhorn

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

// maxRebuildRetries is how often Longhorn reuses a failed replica.
const maxRebuildRetries = 5

// isLive reports whether both Kubernetes and Longhorn see the node as ready.
func (f *site) isLive(node string) bool {
	return f.Nodes[node].Ready && f.Cluster.Longhorn.Nodes[node].Ready
}

// isStarting reports whether the node is up, but Longhorn has yet to look at it or at its disks.
// What Longhorn says of such a node is no evidence that something cannot happen there.
func (f *site) isStarting(node string) bool {
	storageNode, known := f.Cluster.Longhorn.Nodes[node]
	return known && f.Nodes[node].Ready && storageNode.IsStarting()
}

// isGoodCopy reports whether the replica is surely a full, current copy that can serve now.
func (f *site) isGoodCopy(volume model.Volume, r model.Replica) bool {
	node := f.Cluster.Longhorn.Nodes[r.Node]
	canServe := f.isLive(r.Node) && node.HasReadyDisk(r.Disk) && node.InstanceManagers[volume.DataEngine]
	inSync := !volume.Attached || r.Running && r.Mode == "RW"
	return r.HoldsData() && !r.FailedSinceHealthy && canServe && inSync
}

// isRebuilding reports whether the replica's rebuild can still make progress.
func (f *site) isRebuilding(r model.Replica) bool {
	return r.Rebuilding && !r.Failed && f.Nodes[r.Node].Ready
}

// isAboutToRebuild reports whether the replica of an attached volume runs, but is not yet known
// to the engine. Longhorn would put a migration off, or in older versions undo it again and again.
func (f *site) isAboutToRebuild(r model.Replica) bool {
	return r.Running && r.Mode == "" && !r.Failed && f.Nodes[r.Node].Ready
}

// isDegraded counts replicas as Longhorn does. It does not wait for the volume's robustness, which trails them.
func (f *site) isDegraded(volume model.Volume) bool {
	healthy := 0
	for _, r := range volume.Replicas {
		if r.HoldsData() && (r.Node == f.Self() || f.Nodes[r.Node].Ready) {
			healthy++
		}
	}
	return healthy > 0 && healthy < volume.NumberOfReplicas
}

// awaitsRebuild reports whether Longhorn will rebuild a replica of the volume as soon as some node can take it.
func (f *site) awaitsRebuild(volume model.Volume) bool {
	return (volume.InUse() || f.Cluster.Longhorn.RebuildsDetached(volume)) && f.isDegraded(volume)
}

// copies is where a volume's data is, seen from this node.
type copies struct {
	local       bool            // this node may have a current copy
	good        []string        // peers that have a good one, and stay up
	leaving     []string        // peers that have a good one, but hold a turn
	cordoned    []string        // peers that have a good one, which Longhorn no longer protects from a drain
	unconfirmed []string        // peers that are up, and seem to have one
	away        []string        // peers that have some replica, and will be back from their turn
	rebuilding  []model.Replica // on peers that are up
}

// inDoubt lists the peers that may well have a good copy, although it does not count now.
func (c copies) inDoubt() []string {
	return slices.Concat(c.leaving, c.cordoned, c.unconfirmed, c.away)
}

func (f *site) copiesOf(volume model.Volume) (c copies) {
	for _, r := range volume.Replicas {
		good := f.isGoodCopy(volume, r)
		switch {
		case r.Node == f.Self():
			c.local = c.local || r.HoldsData()
		case good && f.Mode == rule.Restart && f.IsParked(r.Node): // it finds no room to go while this node has its turn
			c.good = rule.AppendNew(c.good, r.Node)
		case good && (f.TurnOf(r.Node).OnItsWayOut() || f.Nodes[r.Node].CordonedByAgent()):
			c.leaving = rule.AppendNew(c.leaving, r.Node)
		case good && f.Nodes[r.Node].Unschedulable:
			c.cordoned = rule.AppendNew(c.cordoned, r.Node)
		case good:
			c.good = rule.AppendNew(c.good, r.Node)
		case f.isRebuilding(r) && !volume.Detached:
			c.rebuilding = append(c.rebuilding, r)
		case f.isAwayForItsTurn(r.Node):
			c.away = rule.AppendNew(c.away, r.Node)
		case f.Nodes[r.Node].Ready && r.HoldsData() && !r.FailedSinceHealthy:
			c.unconfirmed = rule.AppendNew(c.unconfirmed, r.Node)
		}
	}
	c.unconfirmed = slices.DeleteFunc(c.unconfirmed, func(node string) bool { return slices.Contains(c.good, node) })
	return c
}

// isAwayForItsTurn reports whether a peer is out of work, and comes back without a person.
func (f *site) isAwayForItsTurn(node string) bool {
	turn := f.TurnOf(node)
	isOut := f.Nodes[node].CordonedByAgent()
	return isOut && turn.Held() && turn.Purpose == "" && !turn.Shutdown
}

// couldRebuildOn reports whether Longhorn could build a copy on the node, now or once it has
// looked at it. It asks Kubernetes about the cordon, since Longhorn's own condition trails it.
func (f *site) couldRebuildOn(volume model.Volume, name string) bool {
	node, known := f.Cluster.Longhorn.Nodes[name]
	if f.Cluster.Longhorn.NoRebuilds || volume.StrictLocal || volume.Faulted || !known || !f.Nodes[name].Ready || f.Nodes[name].Unschedulable {
		return false
	}
	reusable := false
	for _, r := range volume.Replicas {
		switch {
		case r.Node != name:
		case r.HoldsData():
			return false
		case !r.Failed:
			return true // it has been placed, and waits to be filled
		case r.RebuildRetries < maxRebuildRetries:
			reusable = true
		}
	}
	if !node.AllowScheduling || !hasAll(node.Tags, volume.NodeTags) {
		return false
	}
	foundNoDisk := volume.Unschedulable && !f.Clock.HeldWithin(storageStarting{Of: name}, f.isStarting(name), schedulerLag)
	return slices.ContainsFunc(node.Disks, func(disk model.Disk) bool {
		usable := disk.MayTakeData() && hasAll(disk.Tags, volume.DiskTags)
		takesNew := disk.Unchecked || disk.Available >= volume.Size && !foundNoDisk
		return usable && (reusable || takesNew)
	})
}

// schedulerLag is how long Longhorn may go on saying that it finds no disk for a volume, after one has become ready.
const schedulerLag = time.Minute

type storageStarting rule.Each[string]

// rebuildTargets lists the peers on which Longhorn could build a copy.
func (f *site) rebuildTargets(volume model.Volume) (names []string) {
	for _, peer := range f.Cluster.Peers {
		if f.couldRebuildOn(volume, peer.Name) {
			names = append(names, peer.Name)
		}
	}
	return names
}

// ignoringScheduler sets aside Longhorn's word that it finds no disk for the
// volume. That word is out of date when the agent has just changed the question,
// by lifting a cordon or by asking for another replica.
func ignoringScheduler(volume model.Volume) model.Volume {
	volume.Unschedulable = false
	return volume
}

func hasAll(have, want []string) bool {
	return !slices.ContainsFunc(want, func(tag string) bool { return !slices.Contains(have, tag) })
}

// servesReplicas reports whether the volume's replicas on that node could start now.
func (f *site) servesReplicas(node string, volume model.Volume) bool {
	// A node that has booted under a cordon has no instance manager, whatever its object still says.
	n := f.Nodes[node]
	bootedCordoned := n.Unschedulable && n.CordonedByAgent() && n.Annotations[model.CordonAnnotation] != n.BootID
	return f.isLive(node) && !f.SeemsOff(node) && !bootedCordoned && f.Cluster.Longhorn.Nodes[node].InstanceManagers[volume.DataEngine]
}
