package gate

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type ownStorageStarting struct{ rule.Condition }

// OwnReplicas is closed until this node's replicas are as useful as before it
// went, unless that cannot happen. It returns the Memory for its next call.
func OwnReplicas(f Facts) (Memory, rule.Verdict) {
	v := rule.Open()
	if _, known := f.Cluster.Longhorn.Nodes[f.Self()]; !known || f.Cluster.Self.Unschedulable {
		return Memory{}, v
	}
	waits := newRebuildWaits(&f)
	for _, volume := range f.Cluster.Longhorn.Volumes {
		v.Add(ownReplica(&f, waits, volume))
	}
	if missing := f.whatOwnStorageLacks(); missing != "" && f.Op.StorageDown {
		v.Add(f.waitAtMost(ownStorageStarting{}, f.Config.RebuildStartTimeout, rule.Node(f.Self()), ds.ReasonNodeNotReady, missing, "see Longhorn's pods on this node"))
	}
	return Memory{rebuilds: waits.samples}, v
}

// whatOwnStorageLacks says why this node cannot serve its replicas yet, or "".
func (f *Facts) whatOwnStorageLacks() string {
	node := f.Cluster.Longhorn.Nodes[f.Self()]
	hasReplicas := false
	managerDown := f.Op.HadInstanceManager && !node.RunsInstanceManager()
	for _, volume := range f.Cluster.Longhorn.Volumes {
		if volume.HasReplicaOn(f.Self()) {
			hasReplicas = true
			managerDown = managerDown || !node.InstanceManagers[volume.DataEngine]
		}
	}
	switch {
	case managerDown:
		return "Longhorn's instance manager has not started"
	case hasReplicas && node.IsStarting():
		return "Longhorn has not looked at its disks yet"
	}
	return ""
}

func ownReplica(f *Facts, waits rebuildWaits, volume model.Volume) rule.Verdict {
	if volume.Faulted {
		return awaitSalvage(f, volume)
	}
	if !f.awaitsRebuild(volume) {
		return rule.Open()
	}
	expected := f.couldRebuildOn(ignoringScheduler(volume), f.Self())
	// Longhorn rebuilds one replica of a volume at a time, so this node's may be next after a peer's.
	running := slices.IndexFunc(volume.Replicas, f.isRebuilding)
	switch {
	case running >= 0 && !volume.Detached && (expected || volume.Replicas[running].Node == f.Self()):
		return waits.inProgress(volume, volume.Replicas[running])
	case expected:
		return waits.due(volume, []string{f.Self()})
	}
	return rule.Open()
}
