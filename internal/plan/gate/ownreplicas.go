package gate

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type managerStarting struct{ timer.Key }

// OwnReplicas is closed until this node's replicas are as useful as before it
// went, unless that cannot happen. It returns the Memory for its next call.
func OwnReplicas(f Facts) (Memory, verdict.Verdict) {
	v := verdict.Open()
	node, known := f.Cluster.Longhorn.Nodes[f.Self()]
	if !known || f.Cluster.Self.Unschedulable {
		return Memory{}, v
	}
	waits := newRebuildWaits(&f)
	managerDown := f.Op.HadInstanceManager && !node.RunsInstanceManager()
	for _, volume := range f.Cluster.Longhorn.Volumes {
		v.Add(ownReplica(&f, waits, volume))
		hasReplicaHere := slices.ContainsFunc(volume.Replicas, func(r model.Replica) bool { return r.Node == f.Self() })
		if hasReplicaHere && !node.InstanceManagers[volume.DataEngine] {
			managerDown = true
		}
	}
	if managerDown && !f.Clock.Lasted(managerStarting{}, f.Config.RebuildStartTimeout) {
		v.Wait(verdict.Node(f.Self()), ds.ReasonNodeNotReady, "Longhorn's instance manager is starting", "wait; if it stays so, see its pod")
		v.Allow(f.Config.RebuildStartTimeout)
	}
	return Memory{rebuilds: waits.samples}, v
}

func ownReplica(f *Facts, waits rebuildWaits, volume model.Volume) verdict.Verdict {
	if !volume.Attached || !f.isDegraded(volume) {
		return verdict.Open()
	}
	expected := f.couldRebuildOn(ignoringScheduler(volume), f.Self())
	// Longhorn rebuilds one replica of a volume at a time, so this node's may be next after a peer's.
	running := slices.IndexFunc(volume.Replicas, f.isRebuilding)
	switch {
	case running >= 0 && (expected || volume.Replicas[running].Node == f.Self()):
		return waits.inProgress(volume, volume.Replicas[running])
	case expected:
		return waits.due(volume, []string{f.Self()})
	}
	return verdict.Open()
}
