package gate

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// maxRebuildRetries is how often Longhorn reuses a failed replica.
const maxRebuildRetries = 5

// isLive reports whether both Kubernetes and Longhorn see the node as ready.
func (f *Facts) isLive(node string) bool {
	return f.Nodes[node].Ready && f.Cluster.Longhorn.Nodes[node].Ready
}

// IsGoodCopy reports whether the replica is surely a full, current copy that can serve now.
func (f *Facts) IsGoodCopy(volume model.Volume, r model.Replica) bool {
	node := f.Cluster.Longhorn.Nodes[r.Node]
	diskReady := slices.ContainsFunc(node.Disks, func(disk model.Disk) bool { return disk.UUID == r.Disk && disk.Ready })
	canServe := f.isLive(r.Node) && diskReady && node.InstanceManagers[volume.DataEngine]
	inSync := !volume.Attached || r.Running && r.Mode == "RW"
	return r.HoldsData() && !r.FailedSinceHealthy && canServe && inSync
}

// isRebuilding reports whether the replica's rebuild can still make progress.
func (f *Facts) isRebuilding(r model.Replica) bool {
	return r.Rebuilding && !r.Failed && f.isLive(r.Node)
}

// isAboutToRebuild reports whether the replica of an attached volume runs, but is not yet known
// to the engine. Longhorn would put a migration off, or in older versions undo it again and again.
func (f *Facts) isAboutToRebuild(r model.Replica) bool {
	return r.Running && r.Mode == "" && !r.Failed && f.isLive(r.Node)
}

// isDegraded counts replicas as Longhorn does. It does not wait for the volume's robustness, which trails them.
func (f *Facts) isDegraded(volume model.Volume) bool {
	healthy := 0
	for _, r := range volume.Replicas {
		if r.HoldsData() && (r.Node == f.Self() || f.isLive(r.Node)) {
			healthy++
		}
	}
	return healthy > 0 && healthy < volume.NumberOfReplicas
}

// copies is where a volume's data is, seen from this node.
type copies struct {
	local       bool            // this node may have a current copy
	good        []string        // peers that have a good one, and stay up
	leaving     []string        // peers that have a good one, but hold a turn
	cordoned    []string        // peers that have a good one, which Longhorn no longer protects from a drain
	unconfirmed []string        // live peers that seem to have one
	rebuilding  []model.Replica // on live peers
}

func (f *Facts) copiesOf(volume model.Volume) (c copies) {
	for _, r := range volume.Replicas {
		good := f.IsGoodCopy(volume, r)
		switch {
		case r.Node == f.Self():
			c.local = c.local || r.HoldsData()
		case good && (f.TurnOf(r.Node).OnItsWayOut() || f.Nodes[r.Node].CordonedByAgent()):
			c.leaving = appendNew(c.leaving, r.Node)
		case good && f.Nodes[r.Node].Unschedulable:
			c.cordoned = appendNew(c.cordoned, r.Node)
		case good:
			c.good = appendNew(c.good, r.Node)
		case f.isRebuilding(r) && !volume.Detached:
			c.rebuilding = append(c.rebuilding, r)
		case f.isLive(r.Node) && r.HoldsData() && !r.FailedSinceHealthy:
			c.unconfirmed = appendNew(c.unconfirmed, r.Node)
		}
	}
	c.unconfirmed = slices.DeleteFunc(c.unconfirmed, func(node string) bool { return slices.Contains(c.good, node) })
	return c
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// couldRebuildOn reports whether Longhorn could build a copy on the node. It asks
// Kubernetes about the cordon, since Longhorn's own condition trails it.
func (f *Facts) couldRebuildOn(volume model.Volume, name string) bool {
	if f.Cluster.Longhorn.NoRebuilds || volume.StrictLocal || volume.Faulted || !f.isLive(name) || f.Nodes[name].Unschedulable {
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
	node := f.Cluster.Longhorn.Nodes[name]
	if !node.AllowScheduling || !hasAll(node.Tags, volume.NodeTags) {
		return false
	}
	return slices.ContainsFunc(node.Disks, func(disk model.Disk) bool {
		usable := disk.Ready && disk.Schedulable && hasAll(disk.Tags, volume.DiskTags)
		takesNew := disk.Available >= volume.Size && !volume.Unschedulable
		return usable && (reusable || takesNew)
	})
}

// rebuildTargets lists the peers on which Longhorn could build a copy.
func (f *Facts) rebuildTargets(volume model.Volume) (names []string) {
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
