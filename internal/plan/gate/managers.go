package gate

import (
	"maps"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// longhornKeepsManager reports whether Longhorn's own budget will hold this
// node's instance manager for good, although the storage gate is open. The
// manager then goes with the host. Longhorn is stricter than the gate in three
// ways: it protects failed replicas too, it counts no copy on a cordoned peer,
// and it never detaches a standby volume.
func (f *Facts) longhornKeepsManager() bool {
	longhorn := f.Cluster.Longhorn
	for _, volume := range longhorn.Volumes {
		if volume.Standby && slices.Contains(volume.AttachedTo, f.Self()) {
			return true
		}
		protectedHere := false
		copyOnPeer := false
		for _, r := range volume.Replicas {
			node := f.Nodes[r.Node]
			switch {
			case r.Node == f.Self() && longhorn.EvictsAll:
				return true
			case r.Node == f.Self():
				protectedHere = protectedHere || r.WasHealthy || r.Failed
			case r.WasHealthy && !r.Failed && node.Ready && !node.Unschedulable:
				copyOnPeer = copyOnPeer || longhorn.Nodes[r.Node].InstanceManagers[volume.DataEngine]
			}
		}
		if protectedHere && !copyOnPeer {
			return true
		}
	}
	return false
}

// How long stopped workloads wait for instance managers: this node's own, and
// after a site shutdown those of peers, which may never be switched on.
const (
	ownManagerTimeout  = 2 * time.Minute
	peerManagerTimeout = 45 * time.Second
)

type managersAwaited struct{ timer.Key }

// InstanceManagersUp keeps a volume from attaching too early after a boot: Longhorn
// fails each replica whose instance manager is not up at that moment, intact or not.
func InstanceManagersUp(f Facts) verdict.Verdict {
	down := map[string]bool{}
	for _, volume := range f.Cluster.Longhorn.Volumes {
		for _, r := range volume.Replicas {
			up := f.isLive(r.Node) && f.Cluster.Longhorn.Nodes[r.Node].InstanceManagers[volume.DataEngine]
			if volume.Detached && r.HoldsData() && !up {
				down[r.Node] = true
			}
		}
	}
	v := verdict.Open()
	for _, node := range slices.Sorted(maps.Keys(down)) {
		limit := f.timeoutForManagerOf(node)
		if limit > 0 && !f.Clock.Lasted(managersAwaited{}, limit) {
			v.Wait(verdict.Node(node), ds.ReasonNodeNotReady, "what was stopped starts once Longhorn's instance manager runs there",
				"wait; it starts without that after a while")
			v.Allow(limit)
		}
	}
	return v
}

func (f *Facts) timeoutForManagerOf(node string) time.Duration {
	switch {
	case node == f.Self() && !f.Cluster.Self.Unschedulable: // a cordoned node gets none
		return ownManagerTimeout
	case node != f.Self() && f.Op.StoppedWithSite:
		return peerManagerTimeout
	}
	return 0
}
